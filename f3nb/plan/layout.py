"""Where each feature lies in a result."""

from __future__ import annotations

import itertools

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from f3nb.concurrency import cached_property


class Layout:
    """The float features share one dense matrix."""

    def __init__(self, names: tuple[str, ...], is_float: NDArray[np.bool_]) -> None:
        self.names, self.is_float = names, is_float
        self.dense_names = names if is_float.all() else tuple(itertools.compress(names, is_float.tolist()))

    @cached_property
    def labels(self) -> pd.Index:
        """The names, for a frame's columns."""
        return pd.Index(self.names, dtype="str")

    @cached_property
    def dense_positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.dense_names)}

    @cached_property
    def typed_names(self) -> frozenset[str]:
        return frozenset(itertools.compress(self.names, (~self.is_float).tolist()))


class Split:
    """The float features of a request, as those that its candidates share and those that read their fields."""

    def __init__(self, dense_names: tuple[str, ...], varies: NDArray[np.bool_]) -> None:
        self._names, self.varies = dense_names, varies
        self.shared_places, self.candidate_places = np.flatnonzero(~varies), np.flatnonzero(varies)

    @cached_property
    def shared_names(self) -> tuple[str, ...]:
        return tuple(itertools.compress(self._names, (~self.varies).tolist()))

    @cached_property
    def candidate_names(self) -> tuple[str, ...]:
        return tuple(itertools.compress(self._names, self.varies.tolist()))
