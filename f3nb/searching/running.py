"""`search` itself: the setting up, the rounds, and the final score."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Final

import numpy as np

from f3nb.data import Dataset, open_dataset
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.node import walk
from f3nb.ir.reads import reads_of, strictest
from f3nb.release import Registry
from f3nb.release.checks.measuring import Rig
from f3nb.release.store.samples import Sample
from f3nb.searching import arguments, model
from f3nb.searching.choice import Choice, strongest
from f3nb.searching.clock import Clock, OutOfTimeError
from f3nb.searching.judge import Judge
from f3nb.searching.leaks import filled_in_later
from f3nb.searching.proposals import Proposals
from f3nb.searching.result import Describer, Search, unstarted
from f3nb.searching.rounds import Rounds, Standing
from f3nb.searching.schema import Schema
from f3nb.searching.space import Space
from f3nb.searching.task import Part, Task
from f3nb.searching.trials import Feature, Trials, features_of, values_of

# Of a larger baseline, the model holds the strongest.
_MOST_IN_MODEL: Final = 50


def search(
    requests: Any,
    label: str,
    sources: Any,
    *,
    time: str = "ts",
    data: Mapping[str, Any] | None = None,
    baseline: Any = (),
    max_features: int = 50,
    max_cost: float | None = None,
    budget: object = "2m",
    seed: int = 0,
    max_rounds: int | None = None,
    registry: Registry | None = None,
) -> Search:
    """Proposes features from `sources` that help to predict the column `label` of `requests`.

    They must add to `baseline`: expressions, configs, or names of the requests' columns. Together they may add
    `max_cost` to it and to what is live in `registry`, which is the notebook's or else the default one.
    A source that `data` does not name has the data it was declared with. Ctrl-C returns the best so far.

    >>> hours = pd.DataFrame({"ts": pd.date_range("2026-01-01", periods=600, freq="h"), "user": [1, 2, 3] * 200})
    >>> hours["bought"] = (hours.index * 7 % 10 < 3 * hours.user - 1).astype(int)
    >>> found = f3.search(hours, "bought", [f3.events("visits", hours, time="ts")], max_features=1, max_rounds=1)
    >>> len(found.features), found.score > 0.7
    (1, True)
    """
    most_rounds = None if max_rounds is None else arguments.whole_number("max_rounds", max_rounds, 1)
    clock, limits = Clock(arguments.seconds(budget), most_rounds), arguments.limits(max_features, max_cost)
    rng = np.random.default_rng(arguments.whole_number("seed", seed, 0))
    time, label = arguments.column_name("time", time), arguments.column_name("label", label)
    sources, live = arguments.source_list(sources), arguments.live_features(registry)
    task = Task(open_dataset(requests, name="the requests", time=time), time, label, rng)
    known = arguments.baseline_features(baseline, task)
    rows = arguments.source_rows(sources, known.values(), data)
    taken = [*task.requests.names, *arguments.taken_names(baseline)]

    with clock:
        try:
            held = _in_model(task, rows, list(known))
            schema, running = Schema(task, sources, rows), walk(it.nodes[-1] for it in (*live.values(), *known))
            rig = Rig(Sample(schema.requests, rows, task.time))
            trials = Trials(task, rig, {node.id for node in running}, [config.id for config in known])
            rounds = Rounds(task, Proposals(Space(task, schema, running), task.label, rng), trials, held, limits)
            first = Standing((), model.fit(task, [it.curve for it in held]), tuple(filled_in_later(schema, rig)))
        except KeyboardInterrupt:
            return unstarted(task)
        standing, ended = _run(rounds, first, clock, most_rounds)
        del rounds, trials, rig  # With their indexes.

        def ending(why: str) -> Search:
            return _result(task, rows, held, first.model, standing, why, Describer(schema, live, taken))

        try:
            return ending(ended)
        except KeyboardInterrupt:
            # It asks for what was about to be returned. A second one gives that up.
            return ending("interrupted")


def _run(rounds: Rounds, first: Standing, clock: Clock, most_rounds: int | None) -> tuple[Standing, str]:
    """The last finished round, and why there is no other."""
    standing = first
    try:
        for standing in itertools.islice(rounds.after(first, clock.check), most_rounds):
            clock.note(standing.rounds, f"{len(standing.chosen)} chosen of {standing.tried:,} tried")
    except OutOfTimeError:
        return standing, "budget"
    except KeyboardInterrupt:
        return standing, "interrupted"
    return standing, "max_rounds" if standing.rounds == most_rounds else "exhausted"


def _result(
    task: Task,
    rows: Mapping[str, Dataset],
    held: Sequence[Feature],
    without: model.Model,
    standing: Standing,
    ended: str,
    describer: Describer,
) -> Search:
    judge = Judge(task, standing.model, is_wary=False)
    gains = {it: gain / judge.loss for it, gain in Choice(judge, held, standing.chosen).in_order().items()}
    features = [*held, *gains]
    final, configs = model.fit(task, [it.curve for it in features], standing.model), [it.config for it in features]
    newest = values_of(_rig(task, task.newest, rows, configs), configs)
    curves = [it.curve_for(values) for it, values in zip(features, newest, strict=True)]
    count = len(task.newest.rows)
    found = describer.found(gains)
    return Search(
        features={name: it.expr for name, it in found.items()},
        report=describer.report(found),
        score=model.score(task, (final if gains else without).predict(curves, count)),
        baseline_score=model.score(task, without.predict(curves[: len(held)], count)),
        metric=task.metric,
        leaks=describer.leaks(standing.leaks),
        tried=standing.tried,
        rounds=standing.rounds,
        ended=ended,
        _label=task.label,
        _found=found,
        _origins=describer.origins(),
    )


def _rig(task: Task, part: Part, rows: Mapping[str, Dataset], configs: Sequence[Config]) -> Rig:
    fields = strictest(reads_of(walk(config.nodes[-1] for config in configs)).fields)
    return Rig(Sample(task.table(part, fields), rows, task.time))


def _in_model(task: Task, rows: Mapping[str, Dataset], baseline: Sequence[Config]) -> list[Feature]:
    """Lists and times only count as running."""
    configs = [config for config in baseline if config.type in (*types.NUMERIC, types.STR)]
    features = features_of(task, _rig(task, task.choosing, rows, configs), configs) if configs else []
    return strongest(Judge(task, model.fit(task, [])), features, _MOST_IN_MODEL)
