"""Reads a posted Arrow stream, whose few bytes must not stand for a huge table."""

from __future__ import annotations

import struct
from http import HTTPStatus
from typing import Final

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.errors import brief
from f3nb.serving.errors import RequestError

_MOST_MESSAGES: Final = 1000
# How many times the limit of a body its values may take, with eight bytes for each and their text written out.
_MOST_GROWTH: Final = 8
_is = pa.types
_TEXT: Final = (_is.is_string, _is.is_large_string)
_LIST: Final = (_is.is_list, _is.is_large_list, _is.is_fixed_size_list)
_PLAIN: Final = (
    *(_is.is_null, _is.is_boolean, _is.is_integer, _is.is_floating, _is.is_decimal),
    *(_is.is_timestamp, _is.is_date, _is.is_duration),
)
# In Arrow's Message.fbs, the fields that lead from a message to its compression.
_TO_COMPRESSION: Final = {"record batch": (2, 3), "dictionary": (2, 1, 3)}


def read_table(body: bytes, max_body: int) -> pa.Table:
    try:
        _check_messages(body)
        reader, room = pa.ipc.open_stream(body), _MOST_GROWTH * max_body
        batches = []
        for batch in reader:
            batch.validate()
            for name, values in zip(batch.schema.names, batch.columns, strict=True):
                room = _left(room, values, name)
            batch.validate(full=True)  # Arrow trusts the offsets in a stream, and would read past its buffers.
            batches.append(batch)
        return pa.Table.from_batches(batches, reader.schema)
    except MemoryError:  # Arrow's is an ArrowException too.
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, struct.error) as error:
        message = f"The body is not a whole Arrow IPC stream ({brief(str(error))}). Write it with pa.ipc.new_stream."
        raise RequestError(HTTPStatus.BAD_REQUEST, message, "body") from None


def _check_messages(body: bytes) -> None:
    source = pa.BufferReader(body)
    for count, message in enumerate(pa.ipc.MessageReader.open_stream(source)):
        if count > _MOST_MESSAGES:
            raise _too_large(f"The stream has over {_MOST_MESSAGES:,} batches and dictionaries. Join them.")
        if (path := _TO_COMPRESSION.get(message.type)) and _has_field(message.metadata.to_pybytes(), path):
            problem = "The server takes no compressed Arrow stream. Write it without compression."
            raise RequestError(HTTPStatus.BAD_REQUEST, problem, "body")
    if source.tell() < len(body):
        problem = "The body goes on after the end of its Arrow stream. Write all its batches with one writer."
        raise RequestError(HTTPStatus.BAD_REQUEST, problem, "body")


def _has_field(flatbuffer: bytes, path: tuple[int, ...]) -> bool:
    """pyarrow does not tell whether a batch is compressed, but unpacks it."""
    at = 0
    for field in path:
        table = at + struct.unpack_from("<I", flatbuffer, at)[0]
        slots = table - struct.unpack_from("<i", flatbuffer, table)[0]
        (size,), slot = struct.unpack_from("<H", flatbuffer, slots), 4 + 2 * field
        if slot >= size or not (offset := struct.unpack_from("<H", flatbuffer, slots + slot)[0]):
            return False
        at = table + offset
    return True


def _left(room: int, values: pa.Array, name: str, *, are_items: bool = False) -> int:
    """The bytes that remain after these values, which are not validated in full yet."""
    type_, room = values.type, _spent(room, 8 * len(values))
    if any(is_(type_) for is_ in _PLAIN):
        return room
    if any(is_(type_) for is_ in _TEXT):
        return _spent(room, values.get_total_buffer_size())
    if _is.is_string_view(type_):
        lengths = np.frombuffer(values.buffers()[1] or b"", np.uint32, 4 * len(values))[::4]
        return _spent(room, int(lengths.sum(dtype=np.int64)))
    if _is.is_dictionary(type_) and any(is_(type_.value_type) for is_ in (*_TEXT, _is.is_string_view, *_PLAIN)):
        room = _left(room, values.dictionary, name)
        values.validate(full=True)
        if any(is_(type_.value_type) for is_ in _PLAIN):
            return room
        lengths = pc.binary_length(values.dictionary.cast(pa.large_string())).take(values.indices)
        return _spent(room, pc.sum(lengths).as_py() or 0)
    if any(is_(type_) for is_ in _LIST) and not are_items:
        return _left(room, values.values, name, are_items=True)
    if _is.is_struct(type_) and not are_items:
        for at, field in enumerate(type_):
            room = _left(room, values.field(at), f"{name}.{field.name}")
        return room
    message = (
        f"The column {brief(name)} holds {'lists of ' * are_items}{brief(str(type_))}, which features cannot read. "
        "Send numbers, text, times, true or false, or lists of one of them."
    )
    raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, "rows")


def _spent(room: int, size: int) -> int:
    if size > room:
        raise _too_large(
            f"Written out, the rows take over {_MOST_GROWTH} times the limit of a body. "
            "Split them, or raise --max-body."
        )
    return room - size


def _too_large(message: str) -> RequestError:
    return RequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message, "body")
