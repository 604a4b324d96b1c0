"""Keys and windows. Sources and filters have no values, because the index has done their work."""

from __future__ import annotations

from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import Node, conditions, key_pairs, known_column, time_column
from f3nb.kernels.families import arithmetic, bounds, delayed, sessions
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.plan.lowering.rules import Values, lowers
from f3nb.plan.resources import Keying, KeyPart, Series
from f3nb.plan.tape import Tape


@lowers("events", "table", "filter")
def _nothing(*_: object) -> Values:
    return ()


@lowers("by")
def _by(tape: Tape, by: Node, _: Values, *pairs: Values) -> Values:
    """The key's code, and the ordering that visits each key's rows together."""
    keying, parts = keying_of(tape, by), list(pairs[1::2])
    for position, (_key, asked) in enumerate(key_pairs(by)):
        if asked.type == types.NUMBER:  # Without the fraction that marks a narrow float.
            parts[position] = parts[position][0], tape.add(arithmetic.truncate, parts[position][1])
    ordering = tape.ordering(tuple(value for part in parts for value in part)) if time_column(by) else 0
    code = tape.integer(0)
    for position, part in enumerate(parts or [(tape.zero, tape.zero)]):
        code = tape.add(bounds.find, code, *part, resource=tape.resource(KeyPart(keying, position)))
    return code, ordering


@lowers("window")
def _window(tape: Tape, window: Node, events: Values) -> Values:
    selecting = _Selecting(tape, window, *events)
    return selecting.between(selecting.start(window.param("size"), window.param("closed")), selecting.end())


@lowers("row")
def _row(tape: Tape, row: Node, table: Values) -> Values:
    if not time_column(row):
        return table[0], tape.zero, tape.zero
    selecting = _Selecting(tape, row, *table)
    return selecting.between(selecting.start(row.param("max_age"), "both"), selecting.end())


@lowers("window_since")
def _since(tape: Tape, window: Node, events: Values, since: Values) -> Values:
    selecting = _Selecting(tape, window, *events)
    start = tape.add(bounds.edge_since, *since, tape.integer(-_leaves_out_start(window.param("closed"))))
    return selecting.between(tape.add(bounds.no_later, start, end := selecting.end()), end)


@lowers("session")
def _session(tape: Tape, window: Node, events: Values) -> Values:
    selecting, gap = _Selecting(tape, window, *events), tape.integer(parse_duration(window.params["session"]))
    unfiltered = tape.resource(Series(keying_of(tape, window.input("events")), ()))
    seen = tape.add(delayed.delayed_place, selecting.key, selecting.bound(selecting.horizon(), unfiltered))
    op = sessions.delayed_session_start if known_column(window) else sessions.session_start
    return selecting.between(tape.add(op, seen, tape.time, gap, resource=unfiltered), selecting.end())


@lowers("ahead")
def _ahead(tape: Tape, window: Node, events: Values) -> Values:
    selecting, closed = _Selecting(tape, window, *events), window.param("closed")
    offset, size = parse_duration(window.param("offset")), parse_duration(window.param("size"))
    start, end = -offset - _leaves_out_start(closed), -offset - size - (closed in ("right", "both"))
    return selecting.between(selecting.edge(start), selecting.edge(end), horizon=tape.integer(LATEST))


@lowers("earlier")
def _earlier(tape: Tape, window: Node, events: Values) -> Values:
    selecting, within = _Selecting(tape, window, *events), window.param("within")
    own = tape.add(bounds.own_place, selecting.key, selecting.known, tape.row, resource=selecting.times)
    start = selecting.start(within, "both")
    if not known_column(window):
        return selecting.key, selecting.bound(start), own
    end = selecting.edge(-parse_duration(within) - 1) if within else tape.integer(LATEST)
    return tape.add(delayed.delayed_place, selecting.key, own), start, end


def _leaves_out_start(closed: str) -> bool:
    return closed in ("right", "none")


class _Selecting:
    """Lowers one selection. An edge is a time, and a window holds what is at or after one and before another."""

    def __init__(self, tape: Tape, selection: Node, key: int, ordering: int) -> None:
        self._tape, self._selection, self._ordering = tape, selection, ordering
        self.key, self.times = key, series(tape, selection)
        self.known = tape.known if selection.asker and known_column(selection.asker) else tape.time

    def edge(self, back: int, clock: int | None = None) -> int:
        tape = self._tape
        return tape.add(bounds.edge, tape.time if clock is None else clock, tape.integer(back), ordering=self._ordering)

    def start(self, size: str | None, closed: str) -> int:
        if size is None:
            return self._tape.integer(EARLIEST)
        offset = parse_duration(self._selection.params.get("offset", 0))
        return self.edge(offset + parse_duration(size) - _leaves_out_start(closed))

    def end(self) -> int:
        return self.edge(self._selection.operator.lead(self._selection) - 1)

    def horizon(self) -> int:
        """The edge before which a row must have become known."""
        return self.edge(-1, self.known)

    def bound(self, edge: int, times: int | None = None) -> int:
        resource = self.times if times is None else times
        if edge == self._tape.integer(EARLIEST):
            return self._tape.add(bounds.history_start, self.key, resource=resource, ordering=self._ordering)
        return self._tape.add(bounds.bound, self.key, edge, resource=resource, ordering=self._ordering)

    def between(self, start: int, end: int, horizon: int | None = None) -> Values:
        tape, last = self._tape, self._selection.params.get("last")
        if not known_column(self._selection):
            stop, first = self.bound(end), self.bound(start)
            return self.key, tape.add(bounds.keep_last, first, stop, tape.integer(last)) if last else first, stop
        place = tape.add(delayed.delayed_place, self.key, self.bound(self.horizon() if horizon is None else horizon))
        if not last:
            return place, start, end
        oldest = tape.add(delayed.delayed_keep_last, place, start, end, tape.integer(last), resource=self.times)
        return tape.add(delayed.cut_place, place, oldest), tape.add(delayed.cut_start, start, oldest), end


def series(tape: Tape, selection: Node, value: Node | None = None, half_life: int = 0) -> int:
    """The resource that holds the times of a selection's rows, and this value of each."""
    by = selection.operands[0]
    key = by.id, value.id if value else None, half_life, _level(tape, by)
    if key not in tape.series:
        tape.series[key] = tape.resource(Series(keying_of(tape, by), conditions(by), value, half_life))
    return tape.series[key]


def keying_of(tape: Tape, by: Node) -> Keying:
    assert by.source is not None
    return Keying(by.source, tuple(column for column, _ in key_pairs(by)), _level(tape, by))


def _level(tape: Tape, by: Node) -> int:
    return tape.current.depth if by.asker and tape.current else 0
