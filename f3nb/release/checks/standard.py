"""The standard checks, which every release faces. Each looks at the one feature and nothing else."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from f3nb.data import Dataset
from f3nb.errors import DataError, F3Error, did_you_mean
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.reads import reads_of
from f3nb.plan import link
from f3nb.release.checks.advice import ADVICE
from f3nb.release.checks.cost import check_cost
from f3nb.release.checks.measuring import Trial, as_floats
from f3nb.release.checks.remembering import remembered
from f3nb.release.records import Check
from f3nb.release.settings import Settings, enforced
from f3nb.release.store.samples import Sample


def run_checks(
    config: Config, sample: Sample, live_ids: Container[str], settings: Settings | None = None
) -> list[Check]:
    """The checks that apply to a config, up to the first after which it cannot or should not be run."""
    settings = settings or Settings()
    checks: list[Check] = []
    try:
        for check in _checks(config, sample, live_ids, settings):
            checks.append(check)
    except F3Error as error:
        stage = ("config", "columns", "runs")[min(len(checks), 2)]
        checks = [*(check for check in checks if check.name != stage), Check(stage, "fail", str(error))]
    return checks


def checks_before_cost(config: Config, sample: Sample) -> Iterator[Check]:
    nodes = len(link([Config.from_json(config.to_json())]).nodes)
    yield Check("config", "pass", f"Its IDs verify, and its {nodes:,} nodes link.", {"nodes": nodes})
    yield _check_columns(config, sample)


def checks_after_cost(trial: Trial, settings: Settings) -> Iterator[Check]:
    """Of a feature that is bound."""
    values = trial.rig.values(trial.config)
    yield Check("runs", "pass", f"It ran on {len(values):,} requests.", {"rows": len(values)})
    yield _check_parity(trial, values, settings.parity_rows)
    if trial.config.expect:
        yield _check_expectations(trial.config, values)
    for advise in ADVICE:
        if check := advise(trial, values, settings):
            yield enforced(check, settings)


def _checks(config: Config, sample: Sample, live_ids: Container[str], settings: Settings) -> Iterator[Check]:
    yield from checks_before_cost(config, sample)
    trial = Trial(config, sample)
    yield (cost := check_cost(trial, live_ids, settings.max_added_cost))
    if cost.status != "fail":
        trial.rig.bind([config])
        yield from checks_after_cost(trial, settings)


def _check_columns(config: Config, sample: Sample) -> Check:
    needed = reads_of(config.nodes)
    for name, source in needed.sources.items():
        if name not in sample.data:
            raise DataError(f"The sample has no source {name!r}. {did_you_mean(name, sample.data)}")
        if source.time:
            _require_times(sample.data[name], source.time)
        _cast_each(sample.data[name], source.values)
    _cast_each(sample.requests, needed.fields)
    figures = {"sources": len(needed.sources), "request_fields": len(needed.fields)}
    return Check("columns", "pass", "The sample has its sources, columns and request fields, in its types.", figures)


def _cast_each(rows: Dataset, read_as: Mapping[str, set[str]]) -> None:
    """To every type, since none need imply the rest: vectors may hold fractions, and lists of integers be ragged."""
    for name in sorted(read_as):
        for type_ in sorted(read_as[name]):
            _require_cast(rows, name, type_)


@remembered
def _require_times(rows: Dataset, name: str) -> None:
    rows.times(name)


@remembered
def _require_cast(rows: Dataset, name: str, type_: str) -> None:
    rows.column(name, type_)


def _check_parity(trial: Trial, values: pd.Series, rows: int) -> Check:
    """Compares the bits of some requests' scores."""
    chosen = np.unique(np.linspace(len(values) - 1, 0, rows).astype(int)).tolist()
    for row, online in zip(chosen, map(_spelled, trial.rig.scores(trial.config, chosen)), strict=True):
        if online != (offline := _spelled(values.iloc[row])):
            message = f"For row {row} of the sample, score gives {online} but backfill {offline}. Report this as a bug."
            return Check("parity", "fail", message, {"row": row})
    return Check("parity", "pass", f"score equals backfill on {len(chosen)} requests.", {"rows": len(chosen)})


def _spelled(value: Any) -> str:
    """Text that differs when two values differ in any bit."""
    if not isinstance(value, list) and pd.isna(value):
        return "null"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _check_expectations(config: Config, values: pd.Series) -> Check:
    expect, problems = config.expect, []
    figures = {"null_share": float(values.isna().mean())}
    if figures["null_share"] > expect.get("max_null_share", 1):
        share = f"{figures['null_share']:.1%} of its values are null"
        problems.append(f"{share}, above the expected max_null_share of {expect['max_null_share']:g}.")
    if config.type in types.NUMERIC and figures["null_share"] < 1:
        numbers = as_floats(values)
        figures |= {"min": float(np.nanmin(numbers)), "max": float(np.nanmax(numbers))}
        if figures["min"] < expect.get("min", -np.inf):
            found, limit = _told_apart(figures["min"], expect["min"])
            problems.append(f"It falls to {found}, below the expected min of {limit}.")
        if figures["max"] > expect.get("max", np.inf):
            found, limit = _told_apart(figures["max"], expect["max"])
            problems.append(f"It reaches {found}, above the expected max of {limit}.")
    if problems:
        return Check("expectations", "fail", " ".join([*problems, "Correct the feature or its expectations."]), figures)
    return Check("expectations", "pass", "Its author's expectations hold.", figures)


def _told_apart(a: float, b: float) -> tuple[str, str]:
    """Two different numbers, with six digits or as many more as show that they differ."""
    spellings = ((f"{a:.{digits}g}", f"{b:.{digits}g}") for digits in range(6, 18))
    return next(pair for pair in spellings if pair[0] != pair[1])
