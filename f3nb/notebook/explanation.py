"""Why one row has its value: what each window and lookup held, and where the derived values of those rows came from."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from f3nb.data import open_dataset
from f3nb.data.values import NO_TIME
from f3nb.errors import F3Error
from f3nb.ir import types, wording
from f3nb.ir.entry import LEAVES, READERS, ROWS, Family
from f3nb.ir.node import Node, conditions, key_pairs, source_name, time_column, time_columns
from f3nb.ir.text import Names, spell
from f3nb.notebook import lists, source_rows
from f3nb.notebook.sample_run import Trial, to_frame
from f3nb.notebook.selected_rows import Moment, Rows, Selector

# How many events a window lists unless more are asked for. Many windows list fewer each, to keep notebooks small.
MOST_EVENTS, _FEWEST_EVENTS, _EVENTS_IN_ALL = 200, 50, 600
MOST_NODES = 200
# The same for a window at an event, and how many of those are listed before any is asked for.
_EVENTS_AT_EVENT, _MOST_UNASKED = 5, 12


@dataclass
class Selection:
    """What a window or a lookup held: `total` rows. `rows` has the newest, among some that were not yet known."""

    node: Node
    # Tells it from the same selection at other events.
    path: str
    total: int
    total_unknown: int
    rows: pd.DataFrame
    # For each of `rows`, its position in the source and whether it was known.
    positions: Rows
    is_known: Sequence[bool]
    session_began: pd.Timestamp | None
    # What it computes for each row, if any of that is derived.
    derived: Sequence[Node]
    # For one of its rows, where those came from.
    opened: Event | None = None


class Event(NamedTuple):
    position: int
    label: pd.Index
    steps: Steps


class Steps(NamedTuple):
    """What was computed for a request, or at an event."""

    selections: list[Selection]
    values: list[tuple[Node, object]]
    # How many nodes lie too far from the result to be explained.
    left_out: int


class Explanation(NamedTuple):
    request: pd.DataFrame
    steps: Steps
    names: Names


@dataclass(frozen=True)
class Choices:
    """By the paths of selections: how many rows to list, and the position of the row to open."""

    listed: Mapping[str, int] = field(default_factory=dict)
    opened: Mapping[str, int] = field(default_factory=dict)


def explain(trial: Trial, row: int, choices: Choices | None = None) -> Explanation:
    if not 0 <= row < len(trial.values):
        raise F3Error(f"The sample has no row {row}. Choose one from 0 to {len(trial.values) - 1}.")
    steps = _Explainer(trial, choices or Choices()).of_request(row)
    return Explanation(trial.requests.rows([row], trial.fields), steps, trial.names)


class _Explainer:
    def __init__(self, trial: Trial, choices: Choices) -> None:
        self._trial, self._choices, self._values = trial, choices, trial.source_values()
        self._selector = Selector(self._values)
        self._tables = source_rows.read_by(trial.config.nodes, trial.sources)
        self._order = {node: place for place, node in enumerate(trial.config.nodes)}

    def of_request(self, row: int) -> Steps:
        trial, requests = self._trial, self._trial.requests
        every = [node for node in trial.config.nodes if node.per_request]
        request, valued = requests.frame.iloc[[row]], _valued(every)
        values = dict(zip(valued, trial.at_request(valued, request), strict=True))
        is_timed = any(time_column(node) for node in every if node.family is Family.SELECTION)
        now = int(open_dataset(request).times(requests.time)[0]) if is_timed else 0
        windows = sum(node.type == types.WINDOW for node in every[-MOST_NODES:])
        usual = min(max(_EVENTS_IN_ALL // max(windows, 1), _FEWEST_EVENTS), MOST_EVENTS)
        steps = self._steps(every, Moment(now, now, values), "", usual)
        self._open_rows(steps.selections)
        return steps

    def _open_rows(self, selections: Iterable[Selection]) -> None:
        """Each one's chosen row, or else its newest while there is room. Those nearest the request come first."""
        waiting, room = deque(selections), _MOST_UNASKED
        while waiting:
            selection = waiting.popleft()
            held = selection.positions[selection.is_known].tolist()
            if not held or not selection.derived:
                continue
            nodes, chosen = self._at_event(selection.derived), self._choices.opened.get(selection.path, -1)
            if chosen not in held:
                needed = max(sum(node.family is Family.SELECTION for node in nodes), 1)
                if needed > room:
                    continue
                chosen, room = held[0], room - needed
            selection.opened = self._event(selection, chosen, nodes)
            waiting += selection.opened.steps.selections

    def _event(self, selection: Selection, position: int, nodes: Sequence[Node]) -> Event:
        source, valued = selection.node.source, _valued(nodes)
        assert source is not None
        found = self._values.at(source, valued, np.array([position]))
        known, happened = (int(clock[position]) for clock in self._values.clocks(source))
        cells = [cell for values in found for cell in lists.cells(values)]
        moment = Moment(happened, known, dict(zip(valued, cells, strict=True)), position)
        steps = self._steps(nodes, moment, f"{selection.path}/{position}/", _EVENTS_AT_EVENT)
        return Event(position, self._trial.sources[source_name(source)].dataset.index[[position]], steps)

    def _steps(self, every: Sequence[Node], moment: Moment, path: str, usual: int) -> Steps:
        nodes = every[-MOST_NODES:]
        selections = [
            self._selection(node, nodes, moment, path + node.id, usual)
            for node in nodes
            if node.family is Family.SELECTION
        ]
        values = [(node, moment.values[node]) for node in nodes if node.family not in ROWS]
        return Steps(selections, values, len(every) - len(nodes))

    def _selection(self, node: Node, beside: Sequence[Node], moment: Moment, path: str, usual: int) -> Selection:
        assert node.source is not None
        by, most = node.operands[0], self._choices.listed.get(path, usual)
        held, unknown, began = self._selector.select(node, moment)
        positions = self._selector.newest_first(node.source, np.append(held[:most], unknown[:most]))
        readers = [each for each in beside if each.family in READERS and each.operands[0] == node]
        arguments = [value for reader in readers for value in reader.operands[1:] if value.family not in LEAVES]
        read = self._same_event([*by.operands[1::2], *conditions(by), *arguments])
        derived = [it for it in read if it.is_derived or it.id in self._trial.names]
        computed = [it for it in read if it in derived or it in arguments]
        return Selection(
            node,
            path,
            len(held),
            len(unknown),
            self._frame(node.source, positions, computed),
            positions,
            np.isin(positions, held[:most]).tolist(),
            None if began is None else pd.Timestamp(began, tz="UTC"),
            computed if derived else [],
        )

    def _frame(self, source: Node, positions: Rows, computed: Sequence[Node]) -> pd.DataFrame:
        name, names = source_name(source), self._trial.names
        frame = to_frame(self._tables[name].take(positions))
        times = list(dict.fromkeys(time_columns(source)))
        frame = frame[[*times, *frame.columns.difference(times, sort=False)]]
        # A column that is read in two ways is two nodes.
        columns = {(names.get(node.id), spell(node)): node for node in computed}.values()
        is_ever_known = self._values.clocks(source).known[positions] != NO_TIME
        # `where` would take lists through Python objects and floats.
        known_rows = np.where(is_ever_known, np.arange(len(positions)), -1)
        for node, values in zip(columns, self._values.at(source, list(columns), positions), strict=True):
            heading = names.get(node.id) or f"{wording.label(node, names)} {node.id[:8]}"
            shown = values.array.take(known_rows, allow_fill=True) if node.depth else values
            frame.insert(frame.shape[1], heading, shown, allow_duplicates=True)
        return frame.set_axis(self._trial.sources[name].dataset.index[positions])

    def _same_event(self, values: Iterable[Node], *, with_selections: bool = False) -> list[Node]:
        """These values of an event and those that they are computed from, inputs first.

        With selections, also what its derived values select by. Without, it stops at each column, named or derived.
        """
        found, waiting = set[Node](), list(values)
        while waiting:
            node = waiting.pop()
            if node in found or node.family in LEAVES:
                continue
            found.add(node)
            if not with_selections and (node.is_derived or node.id in self._trial.names):
                continue
            if node.family is Family.SELECTION:
                waiting += _asked(node)
            else:
                waiting += node.operands[:1] if node.is_derived else node.operands
        return sorted(found, key=self._order.__getitem__)

    def _at_event(self, derived: Sequence[Node]) -> list[Node]:
        return self._same_event(derived, with_selections=True)


def _asked(selection: Node) -> list[Node]:
    """The values of the request, or of the asking event, that choose a selection's rows."""
    return [*[value for _, value in key_pairs(selection.operands[0])], *selection.operands[1:]]


def _valued(every: Sequence[Node]) -> list[Node]:
    """Those that are explained and have a value, and what chooses the rows of the others."""
    nodes = every[-MOST_NODES:]
    asked = [value for node in nodes if node.family is Family.SELECTION for value in _asked(node)]
    return list(dict.fromkeys([*[node for node in nodes if node.family not in ROWS], *asked]))
