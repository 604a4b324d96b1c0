"""`f3nb prune`."""

from __future__ import annotations

import argparse
import json

from f3nb.cli.options import Commands, add_registry_command, open_registry
from f3nb.phrases import counted

_KEPT_FOR = {
    "default": "the default sample",
    "models": "models",
    "unfinished": "unfinished releases",
    "shadow": "shadows",
    "live": "live releases (--aggressive deletes this)",
    "recent": "what was stored in the last hour and not used since (--aggressive deletes this)",
}


def add_commands(commands: Commands) -> None:
    parser = add_registry_command(commands, "prune", _prune, "delete the samples and model files that nothing needs")
    parser.add_argument("--dry-run", action="store_true", help="say what would go, and delete nothing")
    also = "also delete the samples of live releases, and those stored in the last hour"
    parser.add_argument("--aggressive", action="store_true", help=also)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _prune(options: argparse.Namespace) -> None:
    from f3nb.release.registry import prune

    pruned = prune(open_registry(options), dry_run=options.dry_run, aggressive=options.aggressive)
    if options.json:
        print(json.dumps({"dry_run": options.dry_run, **vars(pruned)}, indent=2))
        return
    delete, free, keep = ("Would delete", "free", "Would keep") if options.dry_run else ("Deleted", "freed", "Kept")
    samples = counted(len(pruned.samples), "sample")
    print(f"{delete} {samples} and {free} {_size(pruned.freed_bytes)}." if pruned.freed_bytes else "Nothing to prune.")
    for reason, size in pruned.kept_bytes.items():
        print(f"{keep} {_size(size)} for {_KEPT_FOR[reason]}.")


def _size(count: int) -> str:
    for unit, size in [("GB", 10**9), ("MB", 10**6), ("kB", 10**3)]:
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count} bytes"
