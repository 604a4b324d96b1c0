"""What the names of columns suggest: whether one is a time, of a plan or of an outcome, and of which."""

from __future__ import annotations

import re
from typing import Final

_WORD: Final = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_TIME_WORDS: Final = frozenset({"at", "on", "date", "datetime", "dt", "time", "timestamp", "ts", "when", "utc"})
# These say nothing of what a column is about.
_FILLERS: Final = _TIME_WORDS | {"is", "has", "was", "did", "got", "flag", "known", "logged", "recorded"}
_PLANNED: Final = re.compile(
    r"due|deadline|eta|until|till|thru|through|valid|next|end|ends|start|starts|effective|maturity|renews|renewal"
    r"|(expir|sched|plann|expect|estimat|promis|target|forecast|predict).*"
)
_OUTCOME: Final = re.compile(
    r"..+[^e]ed|paid|repaid|sent|sold|won|lost|seen|done|bought|known|outcome|label|result|verdict|decision"
)
_ENDING: Final = re.compile(r"(?<=...)(ation|ing|ed|es|e|s)$")


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def may_be_time(name: str) -> bool:
    return not _TIME_WORDS.isdisjoint(words(name)) or tells_of_outcome(name)


def is_planned(name: str) -> bool:
    """Such a time lies ahead of its row, and is known with it."""
    return any(map(_PLANNED.fullmatch, words(name)))


def tells_of_outcome(name: str) -> bool:
    """As a past tense does."""
    return any(map(_OUTCOME.fullmatch, words(name)))


def subject(name: str) -> frozenset[str]:
    """The same for `is_returned`, `returns` and `return_time`."""
    stems = [_ENDING.sub("", word) for word in words(name) if word not in _FILLERS]
    return frozenset(re.sub(r"(.)\1$", r"\1", stem) for stem in stems)
