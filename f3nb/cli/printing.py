"""Releases and other people's text, in a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from f3nb.release import Registry, Release


def print_releases(releases: Sequence[Release]) -> None:
    rows = [[str(r.id), r.feature, r.lane, str(r.priority), _state(r), r.author, r.reason] for r in releases]
    print_table(["RELEASE", "FEATURE", "LANE", "PRIORITY", "STATE", "AUTHOR", "REASON"], rows)


def _state(release: Release) -> str:
    from f3nb.release.records import UNFINISHED

    return f"{release.state} as shadow" if release.shadow and release.state in UNFINISHED else release.state


def print_table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [titles, *rows] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for *cells, last in lines:
        print(printable("  ".join([*map(str.ljust, cells, widths), last])).rstrip())


def complain(problems: Iterable[object]) -> None:
    sys.stdout.flush()  # So that a log of both streams has them in order.
    for problem in problems:
        print(f"f3nb: {printable(str(problem))}", file=sys.stderr)


def say_if_unattended(registry: Registry, releases: Sequence[Release]) -> None:
    from f3nb.release.records import UNFINISHED
    from f3nb.release.registry import unattended_lanes
    from f3nb.release.workers.worker import no_worker_hint

    if lanes := unattended_lanes(registry) & {release.lane for release in releases if release.state in UNFINISHED}:
        print(no_worker_hint(lanes, registry.location), file=sys.stderr)


def printable(text: str) -> str:
    """Reasons quote other people's data, which must not steer the terminal, nor be more than it can show."""
    text = text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
    encoding = sys.stdout.encoding or "utf-8"
    text = text if "→".encode(encoding, "ignore") else text.replace("→", "->")
    return text.encode(encoding, "replace").decode(encoding)
