"""Finding the events whose derived values some rows may change."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from f3nb.ir.node import time_column
from f3nb.kernels import layout, revisions
from f3nb.kernels.scalars import EARLIEST, LATEST
from f3nb.plan.resources import Influence, Keying
from f3nb.runtime.arrays import Ints
from f3nb.runtime.index.keyed import Index, Touched


def influenced(influence: Influence, touched: Touched, indexes: Mapping[Keying, Index]) -> Ints:
    """Their rows in their source. The indexes already have the change."""
    series, count = influence.series, len(touched.codes)
    askers, codes = indexes[influence.askers], touched.codes
    if influence.askers != series.keying:
        codes = askers.codes_of(touched.keys, codes < 0)
    since, rows, until, most = touched.known, np.zeros(count, np.int64), _later(touched.known, influence.reach), 2**31
    if influence.follows:
        rows, most = touched.rows.numbers + 1, influence.newest or most
    elif not time_column(series.keying.source):
        since = np.full(count, EARLIEST)
    else:
        since = _later(since, influence.lead)
        if influence.newest:
            read, replaced = indexes[series.keying].streams[series.conditions], np.empty(count, np.int64)
            revisions.later_times(
                read.descriptors[series.value, 0], touched.codes, touched.known, influence.newest, replaced
            )
            until = np.minimum(until, _later(replaced, influence.lead))
    stream, ranges = askers.streams[()], np.empty((2, count), np.int64)
    revisions.ranges(stream.descriptors[None, 0], codes, since, rows, until, most, ranges)
    return stream.parts[layout.ROWS][_covered(*ranges)]


def _later(times: Ints, by: float) -> Ints:
    return np.full(len(times), LATEST) if by >= LATEST else np.minimum(times, LATEST - int(by)) + int(by)


def _covered(starts: Ints, stops: Ints) -> Ints:
    """Each position that any of the ranges holds, once."""
    order = np.argsort(starts)
    starts, stops = starts[order], np.maximum.accumulate(stops[order])
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    lengths = np.maximum(stops - starts, 0)
    shifts: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return shifts + np.arange(len(shifts))
