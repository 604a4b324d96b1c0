"""Text as codes. Kernels compare codes, and read the UTF-8 behind them only to order or hash it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from f3nb.data import Texts
from f3nb.kernels import texts as kernels
from f3nb.kernels.buckets import BUCKET_SIZE
from f3nb.kernels.layout import EXTRA, KNOWN, POOL_SIZE, TEXT_COUNT
from f3nb.kernels.opcodes import NONE
from f3nb.runtime import quota
from f3nb.runtime.arrays import Floats, Ints, address, more_buckets, with_room
from f3nb.runtime.blocks import Block
from f3nb.runtime.growth import growth, is_full
from f3nb.runtime.threads import each, split

# Fewer rows than this are encoded by one thread.
_ALONE = 2**15
_LAYOUTS = {pa.StringArray: kernels.NARROW, pa.LargeStringArray: kernels.WIDE, pa.StringViewArray: kernels.VIEW}


def is_plain(strings: pa.Array) -> bool:
    """Whether kernels read these texts as they lie."""
    return type(strings) in _LAYOUTS


class _Arrays(NamedTuple):
    utf8: NDArray[np.uint8]
    offsets: Ints
    buckets: Ints

    def describe(self, count: int) -> list[int]:
        addresses = [address(self.utf8), address(self.offsets), address(self.buckets)]
        return [*addresses, len(self.buckets) - 1, len(self.utf8) - kernels.INLINE_BYTES, count]

    def grown(self, count: int, length: int, times: int) -> _Arrays:
        """With room for one more text of this length."""
        buckets = more_buckets(self.buckets, times) if is_full(count, len(self.buckets) - 1) else self.buckets
        size = max(self.offsets[count] + length, 4 * len(buckets)) + kernels.INLINE_BYTES
        return _Arrays(with_room(self.utf8, size), with_room(self.offsets, len(buckets) // 2 + 1), buckets)


_EMPTY = _Arrays(np.zeros(kernels.INLINE_BYTES, np.uint8), np.zeros(1, np.int64), np.zeros((1, BUCKET_SIZE), np.int64))


class Pools(NamedTuple):
    """What kernels read, together with the arrays that keep its addresses valid."""

    addresses: Ints
    known: _Arrays
    extra: _Arrays

    def grown(self, side: int, length: int, times: int) -> Pools:
        addresses, count = self.addresses.copy(), self.addresses[side + TEXT_COUNT]
        arrays = (self.known if side == KNOWN else self.extra).grown(count, length, times)
        addresses[side : side + POOL_SIZE] = arrays.describe(count)
        return Pools(addresses, arrays, self.extra) if side == KNOWN else Pools(addresses, self.known, arrays)


class Encoder:
    """Adds the texts that it has not seen to one of its two pools. `blocks` has the lists that got codes here."""

    __slots__ = ("_pools", "_side", "blocks")

    def __init__(self, pools: Pools, side: int) -> None:
        self._pools, self._side = pools, side
        self.blocks: list[Block] = []

    @property
    def published(self) -> Pools:
        """For kernels, which can read it for as long as it is held, whatever is encoded meanwhile."""
        return self._pools

    def decode(self, codes: Floats, *, is_result: bool = True) -> pa.Array:
        pools, codes, offsets = self.published, np.ascontiguousarray(codes), np.empty(len(codes) + 1, np.int64)
        nulls = kernels.text_offsets(pools.addresses, codes, offsets)
        if is_result:
            quota.charge(int(offsets[-1]) // 8)
        utf8 = np.empty(offsets[-1] + kernels.INLINE_BYTES, np.uint8)
        kernels.copy_texts(pools.addresses, codes, utf8)
        validity = pa.py_buffer(np.packbits(~np.isnan(codes), bitorder="little")) if nulls else None
        buffers = pa.py_buffer(offsets), pa.py_buffer(utf8[: offsets[-1]])
        return pa.LargeStringArray.from_buffers(len(codes), *buffers, validity, nulls)

    def encode(self, texts: Texts, threads: int = 1) -> Floats:
        strings = texts.stored
        if isinstance(strings, pa.DictionaryArray):
            entries = np.append(self.encode(Texts(strings.dictionary), threads), np.nan)
            return np.asarray(entries.take(strings.indices.cast(pa.int64()).fill_null(-1).to_numpy()))
        return self._encode(strings if is_plain(strings) else texts.strings, threads)

    def find(self, strings: pa.Array, codes: Floats, threads: int) -> None:
        """Fills in the codes of the texts that the runtime has, and infinity for others. Any thread may."""

        def run(rows: range) -> None:
            codes[rows.start : rows.stop] = kernels.PENDING
            self._run(strings, NONE, rows.start, rows.stop, codes)

        each(run, split(range(len(codes)), threads if len(codes) > _ALONE else 1), threads)

    def _encode(self, strings: pa.Array, threads: int) -> Floats:
        codes = np.empty(len(strings))
        # Only one thread can add texts, but all can look them up, and ever more rows find theirs among those added.
        # That is in vain while nearly every row brings a new one.
        row, is_rushing = 0, False
        while row < len(codes):
            stop = min(max(4 * row, _ALONE), len(codes)) if threads > 1 else len(codes)
            if row and not is_rushing:
                self.find(strings[row:stop], codes[row:stop], threads)
            else:
                codes[row:stop] = kernels.PENDING
            first, before = row, self._count
            while (row := self._run(strings, self._side, row, stop, codes)) < stop:
                times = growth(len(self._growing.buckets), self._count - before, row - first, len(codes) - row)
                self._pools = self._pools.grown(self._side, strings[row].as_buffer().size, times)
            is_rushing = stop < len(codes) and stop - first < 1.1 * (self._count - before)
        return codes

    @property
    def _growing(self) -> _Arrays:
        return self._pools.known if self._side == KNOWN else self._pools.extra

    @property
    def _count(self) -> int:
        return int(self._pools.addresses[self._side + TEXT_COUNT])

    def _run(self, strings: pa.Array, side: int, start: int, stop: int, codes: Floats) -> int:
        pools, layout = self._pools, _LAYOUTS[type(strings)]
        validity, entries, *utf8 = [buffer.address if buffer is not None else 0 for buffer in strings.buffers()]
        buffers = np.array([*utf8, 0]) if layout == kernels.VIEW else None
        where = validity, entries, utf8[0] if buffers is None else address(buffers), strings.offset
        return kernels.encode_texts(pools.addresses, side, layout, *where, start, stop, codes)


class TextPool(Encoder):
    """Only grows, and never changes what it has published, so readers need no lock. Writers must take turns."""

    __slots__ = ("_is_encoding", "_published")

    def __init__(self) -> None:
        super().__init__(Pools(np.array([*2 * _EMPTY.describe(0), 0]), _EMPTY, _EMPTY), KNOWN)
        self._is_encoding = False
        self._publish()

    def _encode(self, strings: pa.Array, threads: int) -> Floats:
        if self._is_encoding:
            # A fork can stop the kernel after it has filled a bucket and before it has counted that text.
            labels = self._pools.known.buckets[:, -1]
            labels[labels.astype(np.uint32) > self._pools.addresses[KNOWN + TEXT_COUNT]] = 0
        self._is_encoding = True
        codes = super()._encode(strings, threads)
        self._is_encoding = False
        self._publish()
        return codes

    def _publish(self) -> None:
        self._published = self._pools._replace(addresses=self._pools.addresses.copy())

    @property
    def published(self) -> Pools:
        return self._published

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.published.known)


class CallTexts(Encoder):
    """The text of one call. What the runtime had not seen gets negative codes, and is forgotten afterwards."""

    __slots__ = ()

    def __init__(self, known: TextPool) -> None:
        self._pools, self._side = known.published, EXTRA
        self.blocks = []
