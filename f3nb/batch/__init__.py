"""Backfills that exceed memory: streamed on one machine, or partitioned by key on Dask."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from f3nb.batch.cluster import require_dask
from f3nb.data.context import TimeOptions
from f3nb.plan import Plan

if TYPE_CHECKING:
    import dask.dataframe as dd

__all__ = ["backfill_dask"]


def backfill_dask(
    plan: Plan,
    data: Mapping[str, Any],
    requests: Any,
    *,
    time: str = "ts",
    chunk_mb: float | None = None,
    unit: str | None = None,
    timezone: str | datetime.tzinfo | None = None,
    dayfirst: bool | None = None,
) -> dd.DataFrame:
    """Backfills on the current Dask client, with the values that `Runtime.backfill` gives.

    The call scans the inputs, to check them and to balance their keys, and computes any derived columns and looked-up
    keys. It returns a lazy Dask DataFrame: the requests, in order and under their index, with a column for each
    feature.

    Args:
        plan: The features.
        data: Each source's rows: a Dask DataFrame or a Parquet path that the workers can read. Anything else that
            `f3.read` takes is read here and sent to them, which suits small tables.
        requests: The rows to compute features for, in any of those forms.
        time: The requests' time column.
        chunk_mb: The megabytes of data that one task works on. By default it follows the workers' memory limit.
        unit, timezone, dayfirst: As for `f3.read`, applied to every input.

    >>> f3.backfill_dask(plan, data, requests).compute()["spend"].tolist()
    [12.0, 1.0, 0.0]
    """
    require_dask()
    from f3nb.batch.cluster.job import Job

    return Job(plan, data, requests, time, TimeOptions(unit, timezone, dayfirst), chunk_mb).to_frame()
