"""The rows of a family's table: what each says, and how they are found and ordered."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from f3nb.notebook.patterns import is_pattern
from f3nb.notebook.releasing import History, is_in_use
from f3nb.notebook.state import State
from f3nb.notebook.survey import Member
from f3nb.release import records


@dataclass(frozen=True, eq=False)
class Row:
    member: Member
    cost: int | None
    # A release's state or "draft", and the words for it.
    state: str
    state_words: str
    # Apart from which member it repeats.
    notes: list[str]
    history: History
    can_queue: bool

    @property
    def name(self) -> str:
        return self.member.config.name

    @property
    def remarks(self) -> str:
        other, rho = self.member.repeats, self.member.correlation
        return " ".join([f"= {other}" if rho is None else f"≈ {other} ({rho:.3f})"] * bool(other) + self.notes)

    def matches(self, word: str) -> bool:
        """A member's name does not find those that repeat it."""
        if is_pattern(word):
            return fnmatch.fnmatchcase(self.name.lower(), f"*{word}*")
        return word in " ".join([self.name, self.state_words, *self.notes]).lower()


# What each column sorts by at the first click.
_ORDERS: Mapping[str, Callable[[Row], Any]] = {
    "name": lambda row: _natural(row.name),
    "null": lambda row: None if row.member.null_share is None else -row.member.null_share,
    "power": lambda row: -row.member.power.strength if row.member.power else None,
    "cost": lambda row: None if row.cost is None else -row.cost,
    "state": lambda row: row.state_words,
    "remarks": lambda row: _natural(row.remarks) or None,
}


def rows_of(state: State, members: Mapping[str, Member]) -> Iterator[Row]:
    live = state.releasing.live()
    for name, history in state.releasing.histories(members).items():
        member, config = members[name], members[name].config
        release, is_draft = history.of(config), state.drafts.holds(config)
        standing = release.state if release else "draft"
        words = "draft, differs from live" if history.live and not release else standing.replace("_", " ")
        notes = [member.problem, "Constant." if member.is_constant else ""]
        notes += [f"Live as {twin}." for twin in live.twins(config)[:1]]
        if not is_draft:
            notes.append("Defined again since." if name in state.drafts else "Dropped since.")
        if release and standing in (records.REJECTED, records.LIVE, records.SHADOW):
            notes.append(release.reason)
        elif (owner := live.owner_of(name)) not in ("", config.owner):
            notes.append(f"The live version belongs to {owner}.")
        can_queue = is_draft and not is_in_use(release)
        yield Row(member, member.added_cost(live.users), standing, words, [*filter(None, notes)], history, can_queue)


def ordered(rows: Sequence[Row], column: str, *, reverse: bool) -> list[Row]:
    """Those that have nothing in the column come last either way."""
    key = _ORDERS[column]
    known = sorted((row for row in rows if key(row) is not None), key=key, reverse=reverse)
    return [*known, *(row for row in rows if key(row) is None)]


def _natural(text: str) -> list[str]:
    """Sorts spend_2d before spend_10d."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.findall(r"\d+|\D+", text.lower())]
