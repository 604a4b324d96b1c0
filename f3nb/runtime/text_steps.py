"""Operators on text, which Arrow computes once for each different text among some rows."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.data import Lists, Texts
from f3nb.data.columns.lists import taken_apart
from f3nb.data.values import offsets_of
from f3nb.ir import patterns
from f3nb.ir.operators.texts import MAX_GROWN_TEXT
from f3nb.ir.types import MAX_LENGTH
from f3nb.kernels.texts import recall, remember
from f3nb.plan.resources import TextStep
from f3nb.runtime.arrays import Floats, Ints, Rows
from f3nb.runtime.coding import encoded
from f3nb.runtime.texts import Encoder

_TEXT = pa.large_string()
# Unicode's White_Space. Python and Arrow would each add or leave out some.
_SPACES = "".join(
    map(chr, [*range(9, 14), 32, 0x85, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000])
)
_FEW, _MANY = 16, 4096
# How many results a step remembers: a power of two.
_REMEMBERED = 2**13
# Results that could take more bytes than this are measured before they are built.
_SAFE_TO_BUILD = 2**26
# For each step, some codes and their results.
Memories: TypeAlias = dict[TextStep, Ints]


class TextSteps:
    """Applies the steps of one call, on any of its threads. A text's result is its code."""

    __slots__ = ("_lasting", "_lock", "_memories", "_texts")

    def __init__(self, texts: Encoder, lasting: Memories | None) -> None:
        """`lasting` outlives the call, which suits an encoder whose codes do. Those of lists never do."""
        self._texts, self._lock, self._lasting = texts, threading.Lock(), lasting
        self._memories: Memories = {}

    def apply(self, step: TextStep, operands: Sequence[Floats]) -> Floats:
        if len(operands) > 1:
            return self._computed(step, operands)
        if self._lasting is not None and step.name != "split":
            return self._recalled(step, operands[0], self._lasting)
        if len(operands[0]) >= _MANY:
            return self._recalled(step, operands[0], self._memories)
        return self._once_each(step, operands[0])

    def _once_each(self, step: TextStep, codes: Floats) -> Floats:
        if len(codes) <= _FEW:
            return self._computed(step, [codes])
        distinct, rows = _distinct(codes)
        return self._computed(step, [distinct])[rows]

    def _recalled(self, step: TextStep, codes: Floats, memories: Memories) -> Floats:
        """The blocks of a long log, and the rows that are appended to it, mostly hold the same texts."""
        found, missed = np.empty(len(codes)), np.empty(len(codes), np.int64)
        with self._lock:
            if (memory := memories.get(step)) is None:
                memory = memories[step] = np.full((_REMEMBERED, 2), np.nan).view(np.int64)
            missed = missed[: recall(memory, codes.view(np.int64), found.view(np.int64), missed)]
        if len(missed):
            found[missed] = new = self._once_each(step, unknown := codes[missed])
            with self._lock:
                remember(memory, unknown.view(np.int64), new.view(np.int64))
        return found

    def _computed(self, step: TextStep, operands: Sequence[Floats]) -> Floats:
        if step.name == "pair":
            result = _pair(*operands)
        else:
            texts = [self._texts.decode(codes, is_result=False) for codes in operands]
            result = _STEPS[step.name](*texts, *step.params)
        if pa.types.is_list(result.type):
            with self._lock:
                return encoded(_as_lists(result), self._texts).high
        if result.type != _TEXT:
            return np.asarray(result.cast(pa.float64()))
        with self._lock:
            return self._texts.encode(Texts(result))


def _distinct(codes: Floats) -> tuple[Floats, Rows]:
    found = pa.array(codes).dictionary_encode()
    return found.dictionary.to_numpy(), found.indices.to_numpy()


def _as_lists(parts: pa.Array) -> Lists:
    """Null where a text has more parts than a list may."""
    parts = pc.if_else(pc.greater(parts.value_lengths(), MAX_LENGTH), None, parts)
    lengths, null, items = taken_apart(parts)
    return Lists(offsets_of(lengths), null, Texts(items))


def _pair(a: Floats, a_low: Floats, b: Floats, b_low: Floats) -> pa.Array:
    """Bytes that are equal just if both values are. They are never decoded, so they need not be UTF-8."""
    parts = np.column_stack([a, np.trunc(a_low), b, np.trunc(b_low)]) + 0.0
    validity = np.packbits(~(np.isnan(a) | np.isnan(b)), bitorder="little")
    offsets = np.arange(len(parts) + 1) * parts.strides[0]
    return pa.LargeStringArray.from_buffers(len(parts), *map(pa.py_buffer, (offsets, parts, validity)))


def _with_case(in_ascii: Callable[..., pa.Array], in_python: Callable[[str], str], texts: pa.Array) -> pa.Array:
    """Arrow changes one letter at a time, and so would not make SS of ß."""
    is_ascii = pc.string_is_ascii(texts)
    if not is_ascii.false_count:
        return in_ascii(texts)
    is_other = pc.invert(is_ascii).fill_null(False)
    others = pa.array(map(in_python, texts.filter(is_other).to_pylist()), _TEXT)
    return pc.replace_with_mask(in_ascii(texts), is_other, others)


def _slice(texts: pa.Array, offset: int, length: int | None) -> pa.Array:
    reaches_end = length is None or offset < 0 <= offset + length
    return pc.utf8_slice_codeunits(texts, offset, 2**32 if reaches_end else offset + (length or 0))


_capture = functools.lru_cache(maxsize=1024)(patterns.capture)


def _extract(texts: pa.Array, pattern: str, group_index: int) -> pa.Array:
    capture = _capture(pattern, group_index)
    found = _uncut(*pc.extract_regex(texts, capture.pattern).flatten())
    return found if capture.can_be_empty else pc.if_else(pc.equal(pc.binary_length(found), 0), None, found)


def _contains(texts: pa.Array, pattern: str, literal: bool) -> pa.Array:
    return pc.match_substring(texts, pattern) if literal else pc.match_substring_regex(texts, pattern)


def _replace_all(texts: pa.Array, pattern: str, value: str, literal: bool) -> pa.Array:
    pattern = patterns.quoted(pattern) if literal else patterns.closed(pattern)
    if (size := len(value.encode())) * texts.nbytes > _SAFE_TO_BUILD:
        rest, marked = [pc.binary_length(pc.replace_substring_regex(texts, pattern, mark)) for mark in ("", "x")]
        texts = pc.if_else(_outgrows(pc.add(rest, pc.multiply(pc.subtract(marked, rest), size)), texts), None, texts)
    return _bounded(_uncut(pc.replace_substring_regex(texts, pattern, value.replace("\\", "\\\\"))), texts)


def _uncut(texts: pa.Array) -> pa.Array:
    r"""Null where a match has cut a character in two, as \B and \C can."""
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raw = texts.view(pa.large_binary()).fill_null(b"").to_pylist()
        return pc.if_else(pa.array([text.decode(errors="ignore").encode() == text for text in raw]), texts, None)
    return texts


def _bounded(results: pa.Array, *inputs: pa.Array) -> pa.Array:
    if results.nbytes <= MAX_GROWN_TEXT:
        return results
    return pc.if_else(_outgrows(pc.binary_length(results), *inputs), None, results)


def _outgrows(lengths: pa.Array, *inputs: pa.Array) -> pa.Array:
    return pc.greater(lengths, pc.max_element_wise(MAX_GROWN_TEXT, *map(pc.binary_length, inputs)))


_STEPS: dict[str, Callable[..., Any]] = {
    "to_lowercase": functools.partial(_with_case, pc.ascii_lower, str.lower),
    "to_uppercase": functools.partial(_with_case, pc.ascii_upper, str.upper),
    "strip_chars": lambda texts: pc.utf8_trim(texts, _SPACES),
    "len_chars": pc.utf8_length,
    "starts_with": pc.starts_with,
    "ends_with": pc.ends_with,
    "contains": _contains,
    "slice": _slice,
    "extract": _extract,
    "replace_all": _replace_all,
    "split": pc.split_pattern,
    "concat": lambda a, b, separator: _bounded(pc.binary_join_element_wise(a, b, pa.scalar(separator, _TEXT)), a, b),
}
