"""Puts the features that have moved down to as few causes as account for them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Set
from typing import Final, NamedTuple

from f3nb.auditing import blame
from f3nb.auditing.calls import Period
from f3nb.auditing.changes import UNEXPLAINED, VOLUME, Change
from f3nb.auditing.inputs import Inputs
from f3nb.auditing.moves import EARLIER, SAMPLE, Move, Moves
from f3nb.auditing.offline import Offline
from f3nb.auditing.picked import Picked
from f3nb.ir.reads import reads_of
from f3nb.phrases import counted
from f3nb.plan import link
from f3nb.release.lineage import Input
from f3nb.traffic.shifts import THRESHOLD

# Where no input is seen to change, features must move further. Samples are seldom just like the traffic, so against
# one they must move further still, and so must most that read the input.
_UNEXPLAINED_SCORES: Final = {EARLIER: 2 * THRESHOLD, SAMPLE: 4 * THRESHOLD}
_LEAST_FITS: Final = {EARLIER: 0.0, SAMPLE: 0.5}
_SERVER_DIFFERS: Final = "No change in the offline data accounts for it. If they mismatch, the server's rows differ."
_CALLS_DIFFER: Final = "Calls may ask for other keys than before, or those keys' rows have changed."


class Cause(NamedTuple):
    # A source, a column or a field of the request.
    input: str
    change: Change
    # Worst first.
    moves: list[Move]

    @property
    def score(self) -> float:
        return max([self.change.score, *(move.shift.score for move in self.moves[:1])])


def causes_of(found: Moves, offline: Offline, picked: Picked, period: Period) -> list[Cause]:
    """Worst first."""
    moves = found.by_name
    configs = offline.configs(picked.versions)
    readers = blame.readers_of({name: offline.reads(config) for name, config in configs.items()})
    inputs = Inputs(offline, picked, period, reads_of(link(configs.values()).nodes), readers)
    tracer, changes = _Tracer(moves, readers), dict(inputs.over_time())
    causes = [*tracer.gross(changes), *tracer.borne_out(changes, EARLIER)]
    usual = {input_ for input_, change in changes.items() if change.is_usual}
    for sample, names in found.samples(tracer.moved(SAMPLE)):
        read = [input_ for input_, own in readers.items() if input_ not in usual and not own.isdisjoint(names)]
        differing = {input_: change for input_ in read if (change := inputs.from_sample(input_, sample))}
        causes += tracer.borne_out(differing, SAMPLE)
    tracer.excuse(usual)
    causes += [*tracer.unexplained(EARLIER), *tracer.unexplained(SAMPLE)]
    return sorted(causes, key=lambda it: (not it.change.is_gross, -len(it.moves), -it.score, it.input))


class _Tracer:
    """Gives each feature to one cause."""

    def __init__(self, moves: Mapping[str, Move], readers: Mapping[Input, Set[str]]) -> None:
        self._moves, self._readers = moves, readers
        self._left = {name for name, move in moves.items() if move.shift.score > 0}

    def moved(self, reference: str) -> set[str]:
        return {name for name in self._left if self._moves[name].unusual_score(reference) > THRESHOLD}

    def gross(self, changes: Mapping[Input, Change]) -> Iterator[Cause]:
        faults = [it for it, change in changes.items() if change.is_gross and not change.is_usual]
        # The one with the fewest readers says most about them.
        for input_ in sorted(faults, key=lambda it: len(self._readers[it])):
            yield self._take(input_, changes[input_])

    def borne_out(self, changes: Mapping[Input, Change], reference: str) -> Iterator[Cause]:
        """The changes that features have moved with."""
        unusual = {input_: change for input_, change in changes.items() if not change.is_usual}
        for input_, names, _ in blame.suspects(self.moved(reference), self._readers, unusual.__contains__):
            is_firm = any(self._moves[name].firm_score(reference) for name in names)
            if is_firm or unusual[input_].kind != VOLUME:
                yield self._take(input_, unusual[input_])

    def excuse(self, inputs: Set[Input]) -> None:
        self._left.difference_update(*map(self._readers.__getitem__, inputs))

    def unexplained(self, reference: str) -> Iterator[Cause]:
        """Only the graph tells: the input that the moved features share, and the steady ones do not."""
        firm = {name for name, move in self._moves.items() if reference in move.shifts.keys() - move.wanders_from}
        moved = {name for name in self._left if self._moves[name].firm_score(reference) > 0}
        readers = {input_: own & firm for input_, own in self._readers.items()}
        for input_, names, fit in blame.suspects(moved, readers):
            score = max(self._moves[name].firm_score(reference) for name in names)
            if score > _UNEXPLAINED_SCORES[reference] and fit >= _LEAST_FITS[reference]:
                how = "moved" if reference == EARLIER else "left the range of the sample"
                guess = _SERVER_DIFFERS if input_.source else _CALLS_DIFFER
                detail = f"Of {counted(len(readers[input_]), 'feature')} reading it, {len(names):,} {how}. {guess}"
                yield self._take(input_, Change(UNEXPLAINED, score, detail), names)

    def _take(self, input_: Input, change: Change, names: Set[str] | None = None) -> Cause:
        names = self._readers[input_] & self._left if names is None else names
        self._left -= names
        moves = sorted(map(self._moves.__getitem__, names), key=lambda it: (-it.shift.score, it.config.name))
        return Cause(blame.label(input_), change, moves)
