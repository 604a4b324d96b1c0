"""What may follow each magic on its line. The same parsers write the `?` help."""

from __future__ import annotations

import argparse
import io
import itertools
import json
import os
import re
import shlex
from collections.abc import Mapping
from typing import NoReturn

from f3nb.errors import F3Error
from f3nb.notebook.requests import MOST_ROWS

_WORD = r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s"'\\])+"""
_TYPED_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S)+""")
_EXPECT = re.compile(rf"((?:{_WORD}\s+)+?)--expect(?:=|\s+){_WORD}")


class Line(argparse.ArgumentParser):
    def __init__(self, magic: str, description: str) -> None:
        super().__init__(prog=magic, description=description, add_help=False, allow_abbrev=False)
        # Python 3.14 would colour the help, and `?` shows it as plain text.
        self.color = False

    def read(self, line: str) -> argparse.Namespace:
        rest = io.StringIO(line)
        words = shlex.shlex(rest, posix=True)
        words.whitespace_split, words.commenters = True, ""
        if os.name == "nt":
            words.escape = ""
        found = []
        try:
            # The line is asked, since a word that began with a quote may begin with # and be no comment.
            while not line[rest.tell() :].lstrip().startswith("#") and (word := words.get_token()) != words.eof:
                found.append(word or "")
        except ValueError as error:
            self.error(str(error))
        return self.parse_args(found)

    def read_as_typed(self, line: str) -> argparse.Namespace:
        """For Python or a search: quotes and all between them stay, and only what begins with -- is a flag."""
        words = itertools.takewhile(lambda word: not word.startswith("#"), _TYPED_WORD.findall(line))
        # With a space in front, argparse takes no word for a flag.
        return self.parse_args([f" {word}" if re.match("-[^-]", word) else word for word in words])

    def error(self, message: str) -> NoReturn:
        usage = " ".join(self.format_usage().split()[1:])
        raise F3Error(f"{message[0].upper()}{message[1:]}. Write: {usage}")


def with_expectations(cell: str, expect: Mapping[str, float]) -> str:
    """A feature's cell with the values in place of --expect's variable, which may be gone or hold others by now."""
    line, newline, body = cell.partition("\n")
    if found := _EXPECT.match(line):
        line = f"{found[1]}--expect '{json.dumps(dict(expect))}'{line[found.end() :]}"
    return line + newline + body


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


FEATURE = Line(
    "%%f3feature",
    "Defines a feature and shows its card. The body is Python and sees the notebook's variables. Its last expression "
    "is the feature, and a leading string its description. Only NAME is bound afterwards. A dict of expressions is a "
    "family, with a feature NAME_key for each.",
)
FEATURE.add_argument("name", metavar="NAME")
FEATURE.add_argument("--owner", default="", help="who answers for it")
FEATURE.add_argument("--expect", metavar="VAR", help='a variable or a quoted dict, such as {"min": 0, "max": 1}')

_NAMES = "names, families or patterns such as spend_*"

DROP = Line("%f3drop", "Removes drafts from the notebook's plan. Variables and releases stay as they are.")
DROP.add_argument("names", nargs="+", metavar="NAME", help=_NAMES)

SAMPLE = Line(
    "%f3sample", "Chooses the requests that features are tried on. Without it, rows of a feature's own source serve."
)
SAMPLE.add_argument("frame", nargs="*", metavar="FRAME", help="a variable, an expression or a path (none: show it)")
SAMPLE.add_argument("--reset", action="store_true", help="go back to rows of each feature's own source")
SAMPLE.add_argument("--time", default="ts", metavar="COLUMN", help="the requests' time (default: ts)")
SAMPLE.add_argument("--label", metavar="COLUMN", help="what a model would predict")
SAMPLE.add_argument(
    "--rows",
    type=_positive,
    default=MOST_ROWS,
    metavar="N",
    help=f"use at most N, evenly spread (default: {MOST_ROWS})",
)

TEST = Line("%f3test", "Shows values and checks on the sample.")
TEST.add_argument("names", nargs="*", metavar="NAME", help=f"{_NAMES} (default: every draft)")
TEST.add_argument("--row", type=int, metavar="N", help="explain this row of the sample, counting from 0")

PLAN = Line("%f3plan", "Shows the shared plan: what is shared, what costs most, the instructions and the buffer.")
PLAN.add_argument("names", nargs="*", metavar="NAME", help=f"{_NAMES} (default: the live features and the drafts)")
PLAN.add_argument("--find", default="", metavar="TEXT", help="search for a feature, a source or the start of an ID")

SEARCH = Line("%f3search", "Shows what f3.search found, gain against cost. Picked rows become drafts or a cell.")
SEARCH.add_argument("search", nargs="?", metavar="SEARCH", help="a variable that holds one (default: the latest)")
SEARCH.add_argument("--draft", nargs="+", metavar="ROW", help="make drafts of these: numbers, names or patterns")
SEARCH.add_argument("--cell", nargs="+", metavar="ROW", help="write a cell that defines these")

REGISTRY = Line("%f3registry", "Chooses the registry that features are released to, or says which one is in use.")
REGISTRY.add_argument(
    "location", nargs="?", metavar="LOCATION", help="a SQLite path or a database URL (at first: $F3NB_REGISTRY)"
)
REGISTRY.add_argument("--no-worker", action="store_true", help="leave the queue to workers that run elsewhere")

QUEUE = Line(
    "%f3queue",
    "Submits drafts for release, each with a copy of the sample's columns that it reads. A worker in the background "
    "checks each one and makes it live. Running this again changes nothing.",
)
QUEUE.add_argument("names", nargs="+", metavar="NAME", help=_NAMES)
QUEUE.add_argument("--priority", type=int, default=0, metavar="N", help="higher goes first (default: 0)")
QUEUE.add_argument("--shadow", action="store_true", help="beside the live version: servers log it and never return it")
QUEUE.add_argument("--wait", action="store_true", help="return when each release has its verdict")
QUEUE.add_argument("--force", action="store_true", help="queue a version again, or in place of a colleague's")

BOARD = Line("%f3board", "Shows both lanes of the queue and the latest releases, and keeps itself up to date.")

CATALOG = Line(
    "%f3catalog",
    "Finds live features by name, description, owner, source, column or model. Each word must match, in any case.",
)
CATALOG.add_argument("words", nargs="*", metavar="TEXT", help="such as spend_*, clicks.price or owner:ads")
CATALOG.add_argument("--lineage", action="store_true", help="begin with their columns and models")

MONITOR = Line(
    "%f3monitor",
    "Audits a server's log against the notebook's sources, and shows drift, mismatches and shadows by their cause.",
)
MONITOR.add_argument("log", metavar="LOG", help="the folder or URL of f3nb serve --log")
MONITOR.add_argument("--since", metavar="WHEN", help="a time, or a duration before the last logged request, such as 1d")
MONITOR.add_argument(
    "--until", metavar="WHEN", help="likewise, the last request that counts, if the sources are behind"
)

ROLLBACK = Line(
    "%f3rollback",
    "Makes a feature's previous release live again, at once. No other feature changes. "
    "Running this again changes nothing.",
)
ROLLBACK.add_argument("name", metavar="NAME", help="a name, a family or a pattern")
ROLLBACK.add_argument("--to", type=int, metavar="RELEASE", help="this release instead of the previous one")
ROLLBACK.add_argument("--force", action="store_true", help="go back even if this was done before")

for _changing in (QUEUE, ROLLBACK):
    _changing.add_argument("--expected", type=int, metavar="RELEASE", help="only while this release is live (0: none)")
    _changing.add_argument("--expected-queued", type=int, metavar="RELEASE", help="only if no other waits (0: none)")

EDIT = Line("%f3edit", "Puts the text that defined a feature's live release back in a cell, without running it.")
EDIT.add_argument("name", metavar="NAME", help="a name, or a family or pattern of features from one cell")
EDIT.add_argument("--release", type=int, metavar="RELEASE", help="this release instead of the live one")

EXPORT = Line("%f3export", "Writes the live features as JSON files, for f3.load, f3nb serve and f3nb backfill.")
EXPORT.add_argument("folder", metavar="FOLDER")

WRITE = Line("%f3write", "Writes features as a Python file of definitions, for git and f3nb check, diff and apply.")
WRITE.add_argument("file", metavar="FILE")
WRITE.add_argument("names", nargs="*", metavar="NAME", help=f"{_NAMES} (default: every draft)")
WRITE.add_argument("--force", action="store_true", help="replace a file that was written or edited by hand")

ALL = (
    FEATURE, DROP, SAMPLE, TEST, PLAN, SEARCH, REGISTRY, QUEUE, BOARD, CATALOG, MONITOR, ROLLBACK, EDIT, EXPORT, WRITE,
)  # fmt: skip
