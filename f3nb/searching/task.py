"""The labelled requests: which of them choose, in which folds, and which are kept out to score the choice."""

from __future__ import annotations

import itertools
from typing import Final, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data import Dataset
from f3nb.data.values import Floats, Times
from f3nb.ir import types
from f3nb.release.store.stored_rows import read_as
from f3nb.searching import roles

FEWEST_ROWS: Final = 100
MOST_ROWS: Final = 80_000
MOST_CLASSES: Final = 10
_KEPT_OUT, _BLOCKS = 0.2, 5
_SLABS, _FEWEST_IN_SLAB = 400, 10
# So that a few wild labels do not choose the features.
_TRIMMED: Final = 0.005

Rows = NDArray[np.intp]


class Part(NamedTuple):
    """Some requests, oldest first."""

    rows: Rows
    # A column of 0 and 1 for each class, or just one for two classes, or else the label itself.
    labels: Floats


class Task:
    def __init__(self, requests: Dataset, time: str, label: str, rng: np.random.Generator) -> None:
        self.requests, self.time, self.label = requests, requests.resolve(time, as_time=True), requests.resolve(label)
        times, (known, values, self.has_classes) = requests.times(self.time), self._read_label()
        if len(known) < FEWEST_ROWS:
            raise requests.context_of(label).error(
                f"has {len(known):,} values, and a search needs {FEWEST_ROWS}. Give more labelled requests."
            )
        # Requests at one instant may have been sorted by their label.
        order = np.lexsort([rng.random(len(known)), times[known]])
        rows, values = known[order], values[order]
        cut = _cut(times[rows], 1 - _KEPT_OUT, _KEPT_OUT / 2)
        if values[:cut].min() == values[:cut].max():
            raise requests.context_of(label).error(
                "has one value in all but the newest requests, so there is nothing to learn. Give more varied ones."
            )
        older = _thinned(values[:cut] if self.has_classes else np.zeros(cut), rng)
        newer = cut + _thinned(np.zeros(len(rows) - cut), rng)
        self.choosing = Part(rows[older], self._columns(values[older], values[older]))
        self.newest = Part(rows[newer], self._columns(values[newer], values[older]))
        self.end = int(times[rows[cut - 1]])
        cuts = [_cut(times[self.choosing.rows], at / _BLOCKS, 0.4 / _BLOCKS) for at in range(1, _BLOCKS)]
        # Each but the first is a fold, which is predicted from those before it.
        self.blocks = list(itertools.starmap(slice, itertools.pairwise([0, *cuts, len(older)])))
        self.slab_starts = _slab_starts(times[self.choosing.rows], cuts)
        ends = self.slab_starts.searchsorted([0, *cuts, len(older)]).tolist()
        self.slabs_of_blocks = list(itertools.starmap(slice, itertools.pairwise(ends)))
        self.targets = self.choosing.labels
        if not self.has_classes:
            low, high = np.quantile(self.targets, (_TRIMMED, 1 - _TRIMMED))
            self.targets = self.targets.clip(low, high) if low < high else self.targets
        # As `curve_of` takes them.
        spread = self.targets.var(0)
        self.errors = np.ascontiguousarray((self.targets - self.targets.mean(0)).T) / (
            1 if self.has_classes else spread**0.5
        )
        self.weights = spread if self.has_classes else np.ones(1)

    @property
    def metric(self) -> str:
        return "auc" if self.has_classes else "r2"

    def table(self, part: Part, fields: dict[str, str]) -> pa.Table:
        """Its time and these fields, as these types."""
        named = fields | {self.time: types.DATETIME}
        return pa.table({name: read_as(self.requests, name, type_).take(part.rows) for name, type_ in named.items()})

    def ranks(self, values: pd.Series) -> pd.Series:
        """Numbers categories by their mean label in the oldest block, which no fold predicts. Rare ones are average."""
        first = self.blocks[0]
        labels = pd.Series(self.targets[first, 0] - self.targets[first, 0].mean()).groupby(
            values.iloc[first].reset_index(drop=True)
        )
        return (labels.sum() / (labels.size() + 10)).rank(method="first").astype(int).sort_values()

    def _read_label(self) -> tuple[Rows, Floats, bool]:
        """The rows that have one, its values there, and whether those number classes."""
        type_ = self.requests.type_of(self.label) or types.FLOAT
        if type_ not in (*types.NUMERIC, types.STR):
            raise self.requests.context_of(self.label).error(
                f"is {types.in_words(type_)}, which cannot be a label. Name a column of numbers, flags or classes."
            )
        column = self.requests.array(self.label, types.STR if type_ == types.STR else types.FLOAT).to_pandas()
        known = np.flatnonzero(column.notna())
        codes, classes = pd.factorize(column.iloc[known], sort=True)
        is_amount = type_ == types.FLOAT or roles.is_a_measure(self.label)
        if len(classes) > (2 if is_amount else MOST_CLASSES) and type_ != types.STR:
            return known, column.to_numpy()[known], False
        if len(classes) > max(len(known) / 10, 2) and len(known) >= FEWEST_ROWS:
            raise self.requests.context_of(self.label).error(
                f"has {len(classes):,} different values in {len(known):,} rows, too many for classes. "
                "If they are amounts, convert them to numbers."
            )
        return known, codes.astype(np.float64), True

    def _columns(self, values: Floats, seen: Floats) -> Floats:
        if not self.has_classes:
            return values[:, None]
        classes, counts = np.unique(seen, return_counts=True)
        commonest = classes[1:] if len(classes) == 2 else classes[np.argsort(-counts, kind="stable")[:MOST_CLASSES]]
        return np.asarray(values[:, None] == commonest, np.float64)


def _cut(times: Times, share: float, leeway: float) -> int:
    """A position near that share of the rows. It parts no instant, unless that takes more than the leeway."""
    wanted = int(share * len(times))
    ends = int(times.searchsorted(times[wanted], "left")), int(times.searchsorted(times[wanted], "right"))
    nearest = min(ends, key=lambda end: abs(end - wanted))
    return nearest if abs(nearest - wanted) <= leeway * len(times) else wanted


def _slab_starts(times: Times, cuts: list[int]) -> Rows:
    """A slab is a short run of requests. It parts no instant, unless its block does."""
    wanted = times[:: max(len(times) // _SLABS, _FEWEST_IN_SLAB)]
    return np.union1d(times.searchsorted(wanted), cuts)


def _thinned(classes: Floats, rng: np.random.Generator) -> Rows:
    """At most MOST_ROWS positions, in order. The commonest classes give up theirs first."""
    if len(classes) <= MOST_ROWS:
        return np.arange(len(classes))
    order = rng.permutation(len(classes))
    turns = pd.Series(order).groupby(classes[order]).cumcount().to_numpy()
    return np.sort(order[np.argsort(turns, kind="stable")[:MOST_ROWS]])
