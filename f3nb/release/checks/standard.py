"""The standard checks, which every release faces. They run the one feature and nothing else."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from f3nb.data import Dataset
from f3nb.errors import DataError, F3Error, did_you_mean
from f3nb.ir import types
from f3nb.ir.config import Config
from f3nb.ir.reads import reads_of, strictest
from f3nb.plan import link
from f3nb.release.checks.advice import ADVICE
from f3nb.release.checks.cost import check_cost
from f3nb.release.checks.measuring import Trial, as_floats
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
            checks.append(enforced(check, settings))
    except F3Error as error:
        stage = ("config", "columns", "runs")[min(len(checks), 2)]
        checks = [*(check for check in checks if check.name != stage), Check(stage, "fail", str(error))]
    return checks


def _checks(config: Config, sample: Sample, live_ids: Container[str], settings: Settings) -> Iterator[Check]:
    nodes = len(link([Config.from_json(config.to_json())]).nodes)
    yield Check("config", "pass", f"Its IDs verify, and its {nodes:,} nodes link.", {"nodes": nodes})
    yield _check_columns(config, sample)
    trial = Trial(config, sample)
    yield (cost := check_cost(trial, live_ids, settings.max_added_cost))
    if cost.status == "fail":
        return
    values = trial.values()
    yield Check("runs", "pass", f"It ran on {len(values):,} requests.", {"rows": len(values)})
    yield _check_parity(trial, values, settings.parity_rows)
    if config.expect:
        yield _check_expectations(config, values)
    yield from filter(None, (check(trial, values, settings) for check in ADVICE))


def _check_columns(config: Config, sample: Sample) -> Check:
    needed = reads_of(config.nodes)
    for name, source in needed.sources.items():
        if name not in sample.data:
            raise DataError(f"The sample has no source {name!r}. {did_you_mean(name, sample.data)}")
        if source.time:
            sample.data[name].times(source.time)
        _cast_each(sample.data[name], source.values)
    _cast_each(sample.requests, needed.fields)
    figures = {"sources": len(needed.sources), "request_fields": len(needed.fields)}
    return Check("columns", "pass", "The sample has its sources, columns and request fields, in its types.", figures)


def _cast_each(rows: Dataset, read_as: Mapping[str, set[str]]) -> None:
    """To every type, since none need imply the rest: vectors may hold fractions, and lists of integers be ragged."""
    for name in sorted(read_as):
        for type_ in sorted(read_as[name]):
            rows.column(name, type_)


def _check_parity(trial: Trial, values: pd.Series, rows: int) -> Check:
    """Scores some requests one at a time, as production would, and compares the bits."""
    name, sample = trial.config.name, trial.sample
    fields = strictest(reads_of(trial.config.nodes).fields)
    columns = {field: sample.field(field, type_) for field, type_ in fields.items()}
    chosen = np.unique(np.linspace(len(values) - 1, 0, rows).astype(int)).tolist()
    for row in chosen:
        request = {field: _value_at(column, row) for field, column in columns.items()}
        request[sample.time] = sample.time_of(row)
        online = _spelled(trial.runtime.score(request, time=sample.time, features=[name])[name][0])
        if online != (offline := _spelled(values.iloc[row])):
            message = f"For row {row} of the sample, score gives {online} but backfill {offline}. Report this as a bug."
            return Check("parity", "fail", message, {"row": row})
    return Check("parity", "pass", f"score equals backfill on {len(chosen)} requests.", {"rows": len(chosen)})


def _value_at(column: pa.Array, row: int) -> Any:
    """A float keeps its width, which a Python float would lose."""
    if pa.types.is_large_list(column.type) and pa.types.is_floating(column.type.value_type) and column[row].is_valid:
        return column[row].values.to_numpy(zero_copy_only=False)
    is_float = pa.types.is_floating(column.type)
    return column.slice(row, 1).to_numpy(zero_copy_only=False)[0] if is_float else column[row].as_py()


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
