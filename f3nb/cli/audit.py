"""`f3nb audit`."""

from __future__ import annotations

import argparse

from f3nb.cli.options import Commands, add_data_flags, add_registry_command, data_paths, open_registry, read_options
from f3nb.cli.printing import complain, printable
from f3nb.data import open_dataset
from f3nb.errors import F3Error
from f3nb.phrases import counted


def add_commands(commands: Commands) -> None:
    parser = add_registry_command(commands, "audit", _audit, "recompute a server's log offline, and look for drift")
    parser.add_argument("log", metavar="LOG", help="the folder or URL that f3nb serve --log writes to")
    add_data_flags(parser)
    parser.add_argument("--since", metavar="WHEN", help="only requests from this time on, or in the last 1d or so")
    parser.add_argument("--until", metavar="WHEN", help="only those up to this time, or up to 6h or so before the last")
    for flag, metavar, default, what in [
        ("--max-mismatch", "SHARE", 0.0, "more of a feature's rows differ"),
        ("--max-drift", "SCORE", 0.1, "a cause of drift scores higher"),
    ]:
        summary = f"exit with 1 if {what}, from 0 to 1 (default: {default:g})"
        parser.add_argument(flag, type=float, default=default, metavar=metavar, help=summary)


def _audit(options: argparse.Namespace) -> int:
    from f3nb.auditing import audit

    for flag, value in [("--max-mismatch", options.max_mismatch), ("--max-drift", options.max_drift)]:
        if not 0 <= value <= 1:
            raise F3Error(f"{flag} must be from 0 to 1, as in 0.01 for 1%, not {value:g}.")
    registry = open_registry(options)
    data = {name: open_dataset(path, **read_options(options)) for name, path in data_paths(options).items()}
    found = audit(options.log, registry, data, since=options.since, until=options.until)
    for line in repr(found).split("\n"):
        print(printable(line))
    shares = found.mismatches.groupby(["feature", "release"])["share"].sum()
    counts = [
        (int((shares > options.max_mismatch).sum()), "feature", "past --max-mismatch"),
        (int((found.causes["score"] > options.max_drift).sum()), "cause", "past --max-drift"),
        (len(found.skipped), "feature", "not recomputed"),
    ]
    problems = [f"{counted(count, noun)} {what}." for count, noun, what in counts if count]
    complain(problems)
    return int(bool(problems))
