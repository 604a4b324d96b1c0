"""Which rows and values of a batch go to each stream of an index, in the form that one kernel follows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from f3nb.kernels import merging, trees
from f3nb.runtime.arrays import Ints, Rows, address
from f3nb.runtime.index.events import Conditions
from f3nb.runtime.index.keys import KeyCodes
from f3nb.runtime.index.streams import Part, Stream
from f3nb.runtime.texts import Encoder

# The names of those that an append may call start so.
APPEND_KERNELS = ("buckets.", "keys.", "segments.", "directories.", "merging.", "trees.summarise_keys")


class Routes:
    def __init__(
        self, streams: Mapping[Conditions, Stream], bitmaps: Mapping[Conditions, Sequence[int]], parts: Sequence[Part]
    ) -> None:
        """`bitmaps` has the streams to merge into, and for each the numbers of the bitmaps that its rows must be in."""
        places = {part: place for place, part in enumerate(parts)}
        words: list[int] = []
        self._streams: dict[int, tuple[Conditions, Stream]] = {}
        for conditions, numbers in bitmaps.items():
            stream = streams[conditions]
            self._streams[len(words)] = conditions, stream
            words += [address(stream.ledger), len(numbers), *numbers, *[places[part] for part in stream.parts]]
        self._words = np.array(words, np.int64)

    def merge(
        self, bitmaps: Ints, values: Ints, codes: Rows, order: Rows, keys: KeyCodes, texts: Encoder
    ) -> list[Conditions]:
        """`values` has each part, and `order` the rows by key and time. Returns the streams that have moved."""
        coming, at, pools = np.empty(len(order), np.int32), 0, texts.published
        moved: list[Conditions] = []
        while True:
            at, lack, count = merging.merge(
                self._words, at, bitmaps, values, codes, order, trees.BUILDERS, pools.addresses, coming
            )
            if not lack:
                return moved
            conditions, stream = self._streams[at]
            stream.supply(lack, coming[:count], len(keys), texts)
            moved.append(conditions)
