"""`%f3test` on several features: one line for each, and their values side by side."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import statistics
from f3nb.notebook.progress import with_progress
from f3nb.notebook.state import State
from f3nb.notebook.views import listing, plain, values
from f3nb.notebook.views.markup import badge, frame_table, join, percent, section, table, tag
from f3nb.phrases import counted

_HEADINGS = ("feature", "type", "null", "min", "mean", "max", "power")


class _Result(NamedTuple):
    cells: Sequence[str]
    status: str
    message: str
    examples: pd.Series | None


class Overview(listing.Listing):
    """It stays as it was when its cell ran, like the report of a test run."""

    def __init__(self, state: State, configs: Sequence[Config]) -> None:
        super().__init__(state, "All results")
        self._configs = {config.name: config for config in configs}
        self._results = [self._try(config) for config in with_progress(configs, "features")]
        self._sample = str(state.sample or "rows of each feature's own source")
        self._label = state.sample and state.sample.label
        self._examples = None
        self._index_title = state.sample.index_title if state.sample else ""
        if state.sample:
            requests = state.sample.frame.iloc[values.spread(len(state.sample.frame))][[state.sample.time]]
            examples = pd.concat([requests, *[result.examples for result in self._results]], axis="columns")
            self._examples = examples.set_axis(state.sample.index[requests.index])

    def config_of(self, name: str) -> Config:
        return self._configs[name]

    def head(self) -> Markup:
        return tag("div.title", tag("b", self._tally()), " ", tag("span.soft", self._sample))

    def body(self) -> Markup:
        headings = [*_HEADINGS[:-1], f"power for {self._label}" if self._label else "", "checks"]
        rows = [
            (listing.link(name), *[tag("span.value", cell) for cell in cells], [badge(status), " ", message])
            for (name, *cells), status, message, _ in self._results
        ]
        examples = None if self._examples is None else section("Sample", frame_table(self._examples, self._index_title))
        return join([tag("div.section", table(headings, rows, right=range(2, 7))), examples])

    def text(self) -> str:
        rows = [(*result.cells, f"{result.status} {result.message}") for result in self._results]
        parts = [f"{self._tally()}, on {self._sample}", plain.grid([(*_HEADINGS, "checks"), *rows])]
        return "\n".join(
            parts if self._examples is None else [*parts, "Sample:", plain.frame(self._examples, self._index_title)]
        )

    def _tally(self) -> str:
        failing = sum(result.status == "fail" for result in self._results)
        return f"{counted(len(self._results), 'feature')}, {failing or 'none'} failing"

    def _try(self, config: Config) -> _Result:
        releasing = self.state.releasing
        try:
            trial = self.state.trial(config)
            found, numbers = trial.values, statistics.as_numbers(trial.values)
            checks = trial.checks(releasing.live(), releasing.settings())
        except F3Error as error:
            return _Result([config.name, config.type, *[""] * 5], "fail", str(error), None)
        summary = values.summary(found)
        power = None if numbers is None or trial.labels is None else trial.labels.power(numbers)
        cells = [config.name, config.type, percent(found.isna().mean())]
        of = statistics.measure(found)
        figures = [summary.get(f"{name} {of}".strip()) for name in ("min", "mean", "max")]
        cells += [f"{of} {figure}".strip() if figure else "" for figure in figures]
        cells.append(f"{values.power_name(power.metric, found)} {power.value:.3f}" if power else "")
        status = values.worst_first(checks)[0].status
        message = " ".join(check.message for check in checks if check.status == status != "pass")
        return _Result(cells, status, message, found.iloc[values.spread(len(found))])
