"""Patterns such as spend_*, which stand for several features."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Collection

from f3nb.errors import F3Error, did_you_mean

_WILD = re.compile(r"[*?\[]")


def is_pattern(word: str) -> bool:
    return bool(_WILD.search(word))


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """At least one, since a pattern that matches nothing is a typing mistake."""
    if found := [name for name in names if fnmatch.fnmatchcase(name, pattern)]:
        return found
    raise F3Error(f"No feature matches {pattern!r}. {did_you_mean(_WILD.sub('', pattern), names)}")
