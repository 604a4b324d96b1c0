"""`f3nb lab` and `f3nb demo`: the two ways in."""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from f3nb.cli.options import Commands
from f3nb.data.sources.locations import is_url
from f3nb.errors import F3Error, require

QUICKSTART = "01_quickstart.ipynb"
# The notebooks that run anywhere. pyproject.toml puts the same ones in a wheel.
TUTORIALS = (QUICKSTART, "02_ads_ranking.ipynb", "03_releases.ipynb", "05_raw_tables.ipynb", "06_monitoring.ipynb")


def add_commands(commands: Commands) -> None:
    lab = commands.add_parser(
        "lab",
        help="open the tutorial notebooks in JupyterLab",
        description="Copies the tutorial notebooks here, keeping any that exist, and opens the quickstart.",
        # No argument can hold a NUL, so every flag counts as positional and reaches JupyterLab as it was typed.
        prefix_chars="\0",
        add_help=False,
    )
    lab.add_argument("flags", nargs="*", metavar="FLAG", help="passed on to JupyterLab, as in --port 9000 --no-browser")
    lab.set_defaults(run=lambda options: lab.print_help() if {"-h", "--help"} & {*options.flags} else _lab(options))

    demo = commands.add_parser("demo", help="build, release, export and reload eight features on real flights")
    demo.add_argument("--folder", type=Path, help="keep the registry and the export here (default: keep nothing)")
    demo.set_defaults(run=_demo)


def _lab(options: argparse.Namespace) -> None:
    jupyterlab = require("jupyterlab.labapp", "lab")
    _copy_notebooks(Path.cwd())
    chosen = any(flag.startswith("--LabApp.default_url") for flag in options.flags)
    jupyterlab.main(argv=options.flags if chosen else [f"--LabApp.default_url=/lab/tree/{QUICKSTART}", *options.flags])


def _copy_notebooks(folder: Path) -> None:
    package = Path(__file__).parents[1]
    # A wheel holds them inside the package, a checkout beside it.
    shipped = package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    for name in TUTORIALS:
        if not (folder / name).exists():
            try:
                shutil.copyfile(shipped / name, folder / name)
            except OSError as error:
                raise F3Error(
                    f"Cannot copy the notebooks to {folder} ({error.strerror}). Use another folder."
                ) from None
            print(f"Copied {name}", flush=True)


def _demo(options: argparse.Namespace) -> None:
    from f3nb.demo import tour

    if options.folder is None:
        with tempfile.TemporaryDirectory(prefix="f3nb-demo-", ignore_cleanup_errors=True) as scratch:
            tour.run(Path(scratch))
        return
    if is_url(options.folder):
        raise F3Error("The demo keeps a registry in --folder, so give a local path.")
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise F3Error(f"Cannot make the folder {options.folder} ({error.strerror}). Give another --folder.") from None
    tour.run(options.folder)
    print(f"\nThe registry and the export are in {options.folder}.")
