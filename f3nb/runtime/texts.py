"""Text as codes. Kernels compare codes, and read the UTF-8 behind them only to order or hash it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from f3nb.data import Texts
from f3nb.runtime.arrays import Floats, address, with_room


class TextPool:
    """Only grows, and never changes what it has handed out, so readers need no lock. Writers must take turns."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}
        self.values: list[str] = []
        self._store(np.zeros(0, np.uint8), np.zeros(1, np.int64))

    def add(self, values: Sequence[str]) -> list[int]:
        """The codes of distinct values."""
        if new := [value for value in values if value not in self.codes]:
            encoded, count = [value.encode() for value in new], len(self.values)
            offsets = with_room(self.arrays[1], count + len(new) + 1)
            offsets[count + 1 : count + 1 + len(new)] = offsets[count] + np.cumsum([len(text) for text in encoded])
            utf8 = with_room(self.arrays[0], offsets[count + len(new)])
            utf8[offsets[count] : offsets[count + len(new)]] = np.frombuffer(b"".join(encoded), np.uint8)
            self._store(utf8, offsets)
            self.values.extend(new)
            self.codes.update(zip(new, range(count, count + len(new)), strict=True))
        return [self.codes[value] for value in values]

    def encode(self, texts: Texts) -> Floats:
        return _per_row(self.add(texts.values), texts)

    def _store(self, utf8: np.ndarray, offsets: np.ndarray) -> None:
        # One attribute, so that a reader gets addresses together with the arrays that keep them valid.
        self.arrays = utf8, offsets, np.array([address(utf8), address(offsets), 0, 0])

    @property
    def nbytes(self) -> int:
        return int(self.arrays[0].nbytes + self.arrays[1].nbytes)


class CallTexts:
    """The text of one call. What the runtime has not seen gets negative codes, and is forgotten afterwards."""

    def __init__(self, known: TextPool) -> None:
        self._known = known
        self._extra: TextPool | None = None

    def encode(self, texts: Texts) -> Floats:
        known, extra = self._known.codes, self._extra.codes if self._extra else {}
        # The call's own codes come first, since an append may have added the same text to the pool since.
        codes = [-1 - extra[value] if value in extra else known.get(value) for value in texts.values]
        if None in codes:
            self._extra = self._extra or TextPool()
            added = iter(
                self._extra.add([value for value, code in zip(texts.values, codes, strict=True) if code is None])
            )
            codes = [-1 - next(added) if code is None else code for code in codes]
        return _per_row(codes, texts)

    def addresses(self) -> np.ndarray:
        """For the kernels, once everything is encoded. Valid while this object lives."""
        self._held = self._known.arrays
        return self._held[2] if self._extra is None else np.append(self._held[2][:2], self._extra.arrays[2][:2])

    def decode(self, codes: Floats) -> pa.Array:
        null = np.isnan(codes)
        distinct, positions = np.unique(np.where(null, np.inf, codes), return_inverse=True)
        known, extra = self._known.values, self._extra.values if self._extra else []
        used = distinct[np.isfinite(distinct)].astype(np.int64).tolist()
        values = pa.array([known[code] if code >= 0 else extra[-1 - code] for code in used], pa.large_string())
        return values.take(pa.array(positions, mask=null))


def _per_row(codes: Sequence[int | None], texts: Texts) -> Floats:
    # Null is -1 in `texts`, which picks the last entry.
    return np.array([*codes, np.nan], np.float64).take(texts.codes)
