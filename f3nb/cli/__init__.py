"""The `f3nb` command. Each module adds its subcommands, and imports what they need only when they run."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from f3nb.cli import audit, backfill, erase, ingest, learn, prune, releases, serve, state, warm
from f3nb.errors import F3Error


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="f3nb", description="Release ML features alone, run them together.")
    parser.add_argument("--version", action="version", version=f"f3nb {version('f3nb')}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (learn, releases, prune, erase, backfill, serve, ingest, state, audit, warm):
        module.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    try:
        code = int(options.run(options) or 0)
        print(end="", flush=True)
        return code
    except F3Error as error:
        print(f"f3nb: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
