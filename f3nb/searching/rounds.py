"""One round after another: propose, try, set leaks aside, and choose again. A round counts whole or not at all."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final, NamedTuple

from f3nb.searching import model
from f3nb.searching.candidates import Candidate
from f3nb.searching.choice import Choice, Limits, merits, shortlist
from f3nb.searching.curves import Curve
from f3nb.searching.judge import Judge
from f3nb.searching.leaks import Agreement, Leak
from f3nb.searching.proposals import Proposals
from f3nb.searching.task import Task
from f3nb.searching.trials import Feature, Trials, Tried, added_cost

# In batches. Early rounds are short, so that a short budget has a result.
_ROUNDS: Final = (1, 2, 4, 6)
_MOST_ON_BENCH, _RUNNERS_UP, _PARTNERS, _SCREENED_AT_ONCE = 200, 6, 10, 100
# Once every key has been looked at, so many rounds in a row that gain next to nothing end the search.
_PATIENCE, _LEAST_SHARE, _LEAST_NATS = 3, 0.002, 3.0


class Standing(NamedTuple):
    chosen: tuple[Tried, ...]
    model: model.Model
    leaks: tuple[Leak, ...]
    rounds: int = 0
    tried: int = 0


class Rounds:
    def __init__(
        self, task: Task, proposals: Proposals, trials: Trials, baseline: Sequence[Feature], limits: Limits
    ) -> None:
        self._task, self._proposals, self._trials, self._baseline, self._limits = (
            task,
            proposals,
            trials,
            baseline,
            limits,
        )
        self._agreement = Agreement(task)
        # The best of the others, with what each gained when it was last judged.
        self._bench: dict[Tried, float] = {}

    def after(self, standing: Standing, check: Callable[[], None]) -> Iterator[Standing]:
        """`check` is called between steps, and raises to end them."""
        idle = 0
        while idle < _PATIENCE:
            check()
            count = self._trials.at_once * _ROUNDS[min(standing.rounds, len(_ROUNDS) - 1)]
            chosen = [it.candidate for it in standing.chosen]
            parents = [*chosen, *[it.candidate for it in itertools.islice(self._bench, _RUNNERS_UP)]]
            if not (candidates := self._proposals.take(count, parents, chosen[:_PARTNERS])):
                return
            standing, has_gained = self._round(standing, candidates, check)
            idle = idle + 1 if self._proposals.has_looked and not has_gained else 0
            yield standing

    def _round(self, before: Standing, candidates: list[Candidate], check: Callable[[], None]) -> tuple[Standing, bool]:
        fresh, leaks = self._tried(candidates, before.leaks, check)
        judge, tried = Judge(self._task, before.model), before.tried + len(fresh)
        kept = _sound(before.chosen, leaks)
        given, gains = self._curves(kept), dict[Tried, float]()
        others = _sound([*self._bench, *fresh], leaks)
        for start in range(0, len(others), _SCREENED_AT_ONCE):
            check()
            batch = others[start : start + _SCREENED_AT_ONCE]
            gains |= zip(batch, merits(batch, judge.screen(given, [it.curve for it in batch])).tolist(), strict=True)
        chosen, has_gained = kept, False
        # The others may still lead to a neighbour that is cheap.
        if affordable := {it: gain for it, gain in gains.items() if added_cost([it]) <= self._limits.cost}:
            choice = Choice(judge, self._baseline, [*kept, *shortlist(kept, affordable)])
            chosen = choice.improved(len(kept), self._limits, tried, check)
            old, new = (choice.gain_of(each) for each in (kept, chosen))
            has_gained = new - old > max(_LEAST_SHARE * old, _LEAST_NATS)
        left = dict.fromkeys(kept, 0.0) | gains
        ranked = sorted((it for it in left if it not in chosen), key=lambda it: -left[it])
        self._bench = {it: left[it] for it in ranked[:_MOST_ON_BENCH]}
        is_same = tuple(chosen) == before.chosen
        fitted = before.model if is_same else model.fit(self._task, self._curves(chosen), before.model)
        return Standing(tuple(chosen), fitted, leaks, before.rounds + 1, tried), has_gained

    def _tried(
        self, candidates: list[Candidate], leaks: tuple[Leak, ...], check: Callable[[], None]
    ) -> tuple[list[Tried], tuple[Leak, ...]]:
        """Of several features that show one column to leak, the simplest is reported."""
        fresh: list[Tried] = []
        for batch in self._trials.of_candidates([it for it in candidates if _is_sound(it, leaks)]):
            fresh += batch
            check()
        for each in sorted(fresh, key=lambda it: (len(it.config.nodes), it.candidate.name)):
            if _is_sound(each.candidate, leaks) and (leak := self._agreement.leak_in(each)):
                leaks += (leak,)
        return fresh, leaks

    def _curves(self, chosen: Sequence[Tried]) -> list[Curve]:
        return [it.curve for it in (*self._baseline, *chosen)]


def _is_sound(candidate: Candidate, leaks: Sequence[Leak]) -> bool:
    origins = candidate.origins if leaks else frozenset()
    return all(leak.candidate != candidate and origins.isdisjoint(leak.banned) for leak in leaks)


def _sound(features: Iterable[Tried], leaks: Sequence[Leak]) -> list[Tried]:
    return [it for it in features if _is_sound(it.candidate, leaks)]
