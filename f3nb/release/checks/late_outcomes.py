"""Finds the columns of a feature that look filled in after their row counts as known.

The sign is a later time in the same row. That alone proves nothing, since a due date is later too, so names and the
rows in which the time is set must also tie it to the column.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.data import Dataset, Lists, Numbers, Texts
from f3nb.data.values import NO_TIME, Mask, Times
from f3nb.errors import DataError
from f3nb.ir import probes, types
from f3nb.ir.config import Config
from f3nb.ir.entry import READERS, ROWS, Family
from f3nb.ir.node import Node, conditions, known_column, source_name, time_column, time_columns
from f3nb.ir.text import spell
from f3nb.release.checks.measuring import Trial
from f3nb.release.checks.outcome_names import is_planned, may_be_time, subject, tells_of_outcome
from f3nb.release.checks.remembering import remembered

# Clocks differ a little, so a few times are later for no reason.
_LEAST_LATE_SHARE: Final = 0.1
# With fewer rows that have a time, or that lack it, a column can match them by chance.
_FEWEST_ROWS: Final = 5
_MOST_MISMATCHES: Final = 0.1
_MOST_CATEGORIES: Final = 50


class _Suspect(NamedTuple):
    column: Node
    # The column with the time at which it seems to be filled in. It may be the column itself.
    time: str
    # The columns that show this, besides those that the feature reads.
    evidence: tuple[str, ...]


def evidence(config: Config, data: Mapping[str, Dataset]) -> dict[str, set[str]]:
    """By source, the columns that a sample must hold for the check to find what it would in all of the data."""
    found: dict[str, set[str]] = {}
    for suspect in _suspects(config, _leads(config.nodes), data):
        found.setdefault(source_name(suspect.column), set()).update(suspect.evidence)
    return found


def late_outcomes(trial: Trial) -> dict[str, float]:
    """A warning for each later time, with the share of its values that the feature sees too soon."""
    leads = _leads(trial.config.nodes)
    found: dict[tuple[str, str], tuple[str, float]] = {}
    for column, time, _ in _suspects(trial.config, leads, trial.sample.data):
        name, is_timed = source_name(column), bool(time_column(column))
        if is_timed:
            share = _late_share(trial.sample.data[name], column, time, leads[column.id])
        else:
            rows = [node for node in trial.config.nodes if node.type == types.ROW and node.source == column.source]
            share = max(trial.rig.means([probes.finds_later_time(row, time, leads[row.id]) for row in rows]))
        if share > _LEAST_LATE_SHARE:
            found.setdefault((name, time), (_warning(column, time, share), share))
    return dict(found.values())


def _warning(column: Node, time: str, share: float) -> str:
    if time_column(column):
        when = "their row counts as known"
        fix = f"with known_at={time!r}, under a second name if its other columns count at once"
    else:
        when, fix = "the lookup that finds them", f"with a time and known_at={time!r}"
    return (
        f"{spell(column)} looks filled in later: {share:.0%} of the times in {time!r} are after {when}, so a backfill "
        f"sees what production could not. Declare {source_name(column)!r} {fix}."
    )


def _leads(nodes: Sequence[Node]) -> dict[str, int]:
    """For each value and selection, the least time that has passed since the row or event at which it is needed."""
    leads = {nodes[-1].id: 0}

    def need(values: Sequence[Node], lead: int) -> None:
        for value in values:
            leads[value.id] = min(leads.get(value.id, lead), lead)

    for node in reversed(nodes):
        if node.family in READERS:
            selection, by, own = node.operands[0], node.operands[0].operands[0], leads[node.id]
            need([selection, *selection.operands[1:], *by.operands[2::2]], own)
            need([*node.operands[1:], *by.operands[1::2], *conditions(by)], own + selection.operator.lead(selection))
        elif node.family not in (Family.SOURCE, *ROWS):
            need(node.operands, leads[node.id])
    return leads


def _suspects(config: Config, leads: Mapping[str, int], data: Mapping[str, Dataset]) -> Iterator[_Suspect]:
    """Those in a table without time are late only if they are looked up too soon, which is not known here."""
    for column in config.nodes:
        if column.family is Family.COLUMN and (rows := data.get(source_name(column))):
            for time in _candidate_times(rows, column):
                if _holds_times(rows, time) and (columns := _evidence(rows, column, time, leads[column.id])):
                    yield _Suspect(column, time, columns)


@remembered
def _holds_times(rows: Dataset, name: str) -> bool:
    try:
        rows.optional_times(name)
    except DataError:
        return False
    return True


@remembered
def _evidence(rows: Dataset, column: Node, time: str, lead: int) -> tuple[str, ...]:
    # The feature's own columns have been checked, and another that cannot be read shows nothing.
    with contextlib.suppress(DataError):
        if not time_column(column) or _late_share(rows, column, time, lead) > _LEAST_LATE_SHARE:
            return _tie(rows, column, time)
    return ()


@remembered
def _candidate_times(rows: Dataset, column: Node) -> Sequence[str]:
    """Chosen by name, so that no column of a wide file is loaded in vain."""
    own = column.params["name"]
    declared = {rows.resolve(name) for name in time_columns(column) if rows.has(name)}
    if not rows.has(own) or (own := rows.resolve(own)) in declared:
        return []
    if column.type == types.DATETIME:
        names = [own]
    else:
        names = [name for name in (rows.leaves() if "." in own else rows.names) if name != own and may_be_time(name)]
    return [name for name in names if name not in declared and not is_planned(name)]


@remembered
def _late_share(rows: Dataset, column: Node, time: str, lead: int) -> float:
    """Of the rows that have this time and are ever known, how many can be read before it."""
    later, seen = rows.optional_times(time), _happened(rows, column)
    counts = later != NO_TIME
    is_late = later - lead > seen
    if known_at := known_column(column):
        known = rows.optional_times(known_at)
        counts, is_late = counts & (known != NO_TIME), is_late & (later > known)
    return float(is_late[counts].mean()) if counts.any() else 0.0


def _happened(rows: Dataset, column: Node) -> Times:
    return rows.times(str(time_column(column)))


def _tie(rows: Dataset, column: Node, time: str) -> tuple[str, ...]:
    """The columns which show that this is when the column gets its value. None do if it is not."""
    later, topic = rows.optional_times(time), subject(time)
    is_set = later != NO_TIME
    # A time that only some rows get looks like an outcome's, unless it always comes after the same term.
    delays = (later - (_happened(rows, column) if time_column(column) else 0))[is_set]
    is_outcome = tells_of_outcome(time) or bool(not is_set.all() and (delays != delays[:1]).any())
    if column.type == types.DATETIME:
        if is_outcome:
            return (time,)
        twins = [name for name in rows.names if topic and name != time and subject(name) == topic]
        return next(((time, name) for name in twins if _Values(rows, name, rows.type_of(name)).are_marks), ())
    name = column.params["name"]
    values = _Values(rows, name, column.type)
    if topic and subject(name) == topic and (is_outcome or values.are_marks):
        return (time,)
    is_related = any(topic & subject(each) for each in [name, *values.words]) or (is_outcome and values.are_flags)
    return (time,) if is_related and values.tell(is_set) else ()


class _Values:
    """Of a column that may hold an outcome. Lists count by their lengths, so an empty one is blank."""

    def __init__(self, rows: Dataset, name: str, type_: str | None) -> None:
        values = rows.column(name, types.ListOf(types.FLOAT) if type_ == types.EMPTY_LISTS else type_ or types.FLOAT)
        if isinstance(values, Lists):
            values = Numbers(np.diff(values.offsets).astype(np.float64), None)
        is_text = isinstance(values, Texts)
        cells = values.strings.to_pandas() if isinstance(values, Texts) else pd.Series(values.high)
        codes, distinct = pd.factorize(cells)
        is_blank = (codes < 0) | cells.isin([""] if is_text else [0]).to_numpy()
        are_few = len(distinct) <= min(_MOST_CATEGORIES, len(cells) / _FEWEST_ROWS)
        self.words: list[str] = list(distinct) if is_text and are_few else []
        self.are_flags = not is_text and not isinstance(type_, types.ListOf) and bool(distinct.isin([0, 1]).all())
        # Whether they mark the rows to which something happened, as a flag or a mostly empty amount does.
        self.are_marks = self.are_flags or bool(is_blank.mean() > 0.5)
        self._groups: NDArray[np.intp] = codes + 1 if are_few else np.where(codes < 0, 0, 2 - is_blank)

    def tell(self, is_set: Mask) -> bool:
        """Whether they say, with few exceptions, which rows have the time."""
        groups = self._groups
        with_time, without = (np.bincount(groups[rows], minlength=groups.max() + 1) for rows in (is_set, ~is_set))
        rarer = min(with_time.sum(), without.sum())
        return bool(rarer >= _FEWEST_ROWS and np.minimum(with_time, without).sum() <= _MOST_MISMATCHES * rarer)
