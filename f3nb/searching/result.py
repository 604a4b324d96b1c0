"""What a search found, and the Python that defines it."""

from __future__ import annotations

import itertools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import pandas as pd

from f3nb.ir.config import Config
from f3nb.ir.text import Names
from f3nb.ir.wording import sentence
from f3nb.language import functions
from f3nb.language.expr import Expr
from f3nb.language.sources import Source, derived_names
from f3nb.language.writing.code import Code, Namespace, as_variable
from f3nb.language.writing.layout import Layout
from f3nb.names import folded
from f3nb.phrases import counted
from f3nb.searching.leaks import Leak
from f3nb.searching.schema import Schema
from f3nb.searching.task import Task
from f3nb.searching.trials import Tried, added_cost

# Leaves room for a family's name before it.
_LONGEST_NAME: Final = 90
_MOST_SHOWN: Final = 30
_REPORT, _LEAKS = ["feature", "gain", "added_cost", "python", "sentence"], ["feature", "reason", "python"]
_serials = itertools.count()


class Found(NamedTuple):
    config: Config
    expr: Expr
    code: Code
    sentence: str
    gain: float
    added_cost: int


class Origins(NamedTuple):
    """What the features' code and sentences refer to."""

    given: Mapping[Code, Source]
    # The event sources, with every column that the search has derived.
    derived: Sequence[Source]


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """The result of `f3.search`. `%f3search` shows it, and makes drafts of its rows.

    Attributes:
        features: Name to expression, best first. Empty if nothing helps.
        report: A row for each: `feature`, `gain` and `added_cost` beside those above it, `python` and `sentence`.
        score: Of the baseline and the features together, on the newest requests, which took no part in the choice.
        baseline_score: The same without the features.
        metric: What the scores are: "auc" for classes, or "r2" for amounts.
        leaks: A row for each candidate that was set aside: `feature`, `reason` and `python`.
        tried: How many candidates were judged.
        rounds: As `max_rounds`, this repeats the search exactly.
        ended: Why: "exhausted", "budget", "max_rounds" or "interrupted".

    >>> visits = pd.DataFrame({"ts": pd.date_range("2026-01-01", periods=600, freq="h"), "hour_of_day": range(600)})
    >>> f3.search(visits.assign(bought=[0, 1, 1, 0, 1] * 120), "bought", [], max_rounds=1).features
    {}
    """

    features: dict[str, Expr]
    report: pd.DataFrame
    score: float
    baseline_score: float
    metric: str
    leaks: pd.DataFrame
    tried: int
    rounds: int
    ended: str
    _label: str
    _found: Mapping[str, Found]
    _origins: Origins
    _serial: int = field(default_factory=_serials.__next__)

    def __repr__(self) -> str:
        rows = [f"  {it.gain:6.2%}  cost {it.added_cost:<4,} {name}" for name, it in self._found.items()]
        rows[_MOST_SHOWN:] = [f"  and {len(rows) - _MOST_SHOWN} more"] * (len(rows) > _MOST_SHOWN)
        return "\n".join([*summary(self), *rows, *leak_lines(self)])


def unstarted(task: Task) -> Search:
    """Of a search that was interrupted before its first round."""
    report, leaks = pd.DataFrame(columns=_REPORT), pd.DataFrame(columns=_LEAKS)
    return Search(
        {}, report, math.nan, math.nan, task.metric, leaks, 0, 0, "interrupted", task.label, {}, Origins({}, [])
    )


def leak_lines(search: Search) -> list[str]:
    return [f"Set aside {it.feature}. {it.reason}" for it in search.leaks.itertuples()]


def summary(search: Search) -> Iterator[str]:
    metric, tried = {"auc": "AUC", "r2": "R²"}[search.metric], counted(search.tried, "candidate")
    if search.features:
        yield (
            f"{counted(len(search.features), 'feature')} for {search._label!r}, of {tried}. On the newest requests, "
            f"{metric} is {search.score:.3f} with them and {search.baseline_score:.3f} without."
        )
    elif not search.rounds and search.ended == "interrupted":
        yield f"No candidate for {search._label!r} has been judged."
    else:
        yield f"Nothing helps to predict {search._label!r}: of {tried}, none gains more than chance would."
    if search.ended in ("budget", "interrupted"):
        why = "The budget ran out" if search.ended == "budget" else "It was interrupted"
        yield f"{why} after {counted(search.rounds, 'round')}, so more time may find more."


class Describer:
    """Gives names that are free, and one that is live keeps its own."""

    def __init__(self, schema: Schema, live: Mapping[str, Config], taken: Iterable[str]) -> None:
        self._schema, self._layout = schema, Layout({})
        self._fields = set(map(folded, schema.fields))
        self._live = {config.id: name for name, config in live.items()}
        self._free = Namespace([*live, *taken, *[it.code.text for it in schema.sources.values()]], folded)

    def origins(self) -> Origins:
        given = {it.code: it.value for it in self._schema.sources.values()}
        return Origins(given, [log.with_all_columns() for log in self._schema.logs])

    def found(self, gains: Mapping[Tried, float]) -> dict[str, Found]:
        # The user's names for derived columns come last, and win.
        sources = [*(origins := self.origins()).derived, *origins.given.values()]
        names: Names = {id: name for it in sources for id, name in derived_names(it).items()}
        found, before = {}, list[Tried]()
        for tried, gain in gains.items():
            written, cost = tried.candidate.written, added_cost([*before, tried]) - added_cost(before)
            name = self._live.get(tried.config.id) or self._name(tried.candidate.name)
            config = functions.compile(name, written.value)
            found[name] = Found(config, written.value, written.code, sentence(config.nodes[-1], names), gain, cost)
            before.append(tried)
        return found

    def report(self, found: Mapping[str, Found]) -> pd.DataFrame:
        rows = [
            (name, it.gain, it.added_cost, self._layout.expression(it.code), it.sentence) for name, it in found.items()
        ]
        frame = pd.DataFrame(rows, columns=_REPORT)
        return frame.astype({"gain": float, "added_cost": int})

    def leaks(self, leaks: Iterable[Leak]) -> pd.DataFrame:
        rows = [(it.candidate.name, it.reason, self._layout.expression(it.candidate.written.code)) for it in leaks]
        return pd.DataFrame(rows, columns=_LEAKS)

    def _name(self, wanted: str) -> str:
        plain = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
        words = [word for word, _ in itertools.groupby(re.findall("[a-z0-9]+", plain.lower()))]
        name = "_".join(words)[:_LONGEST_NAME].rstrip("_")
        # Short names are those that Python or Windows reserve, and that notebooks use for other things.
        is_taken = "_" not in name or name in self._fields
        return self._free.take(as_variable(f"{name or 'feature'}_value" if is_taken else name))
