"""Regular expressions, in RE2's syntax as Arrow runs it."""

from __future__ import annotations

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from f3nb.errors import DefinitionError, brief

# What can hide a bracket: quoted text, an escape or a class. Then the start of a group, and the end of one.
_TOKEN = re.compile(
    r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^]])*\]|(?P<opens>\((?:\?P?<\w+>|\?)?)|(?P<closes>\))",
    re.DOTALL,
)


class Capture(NamedTuple):
    # With no group but the one wanted, since Arrow takes only named groups.
    pattern: str
    # Arrow gives a group that took no part in the match as empty text, so only this tells the two apart.
    can_be_empty: bool


def require_pattern(pattern: str) -> None:
    try:
        _matches_empty(pattern)
    except pa.ArrowInvalid as error:
        reason = str(error).removeprefix("Invalid regular expression: ")[:100]
        raise DefinitionError(
            f"{brief(pattern)} is not a regular expression ({reason}). Use RE2's syntax, which has no lookarounds or "
            "backreferences, or literal=True for plain text."
        ) from None


def quoted(text: str) -> str:
    """The pattern that matches just this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text) or "(?:)"


def closed(pattern: str) -> str:
    """Fit to stand in brackets. Quoted text may run to the end, where it would take in the closing one."""
    last = ["", *[token[0] for token in _TOKEN.finditer(pattern)]][-1]
    return pattern + (r"\E" if last.startswith(r"\Q") and not last.endswith(r"\E") else "")


def capture(pattern: str, index: int) -> Capture:
    """Group 0 is the whole match."""
    groups, spans = 0, {}
    starts: list[tuple[int, int]] = []

    def rename(token: re.Match[str]) -> str:
        nonlocal groups
        if token["closes"]:
            number, start = starts.pop()
            spans[number] = slice(start, token.start())
        elif token["opens"]:
            captures = token["opens"] != "(?"
            groups += captures
            starts.append((groups if captures else -1, token.end()))
            if captures:
                return "(?P<wanted>" if groups == index else "(?:"
        return token[0]

    renamed = _TOKEN.sub(rename, closed(pattern))
    if index > groups:
        raise DefinitionError(
            f"{brief(pattern)} has no group {index}. Put brackets around the part to extract, or give group_index=0 "
            "for the whole match."
        )
    if not index:
        return Capture(f"(?P<wanted>{renamed})", True)
    # The edge of a word is empty too, though empty text has none.
    group = _TOKEN.sub(lambda token: "(?:)" if token[0] == r"\b" else token[0], pattern[spans[index]])
    return Capture(renamed, _matches_empty(group))


def _matches_empty(pattern: str) -> bool:
    return bool(pc.match_substring_regex(pa.array([""]), pattern)[0].as_py())
