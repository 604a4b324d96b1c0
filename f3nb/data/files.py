"""Opens a path. A file's content, not its name, says what it is."""

from __future__ import annotations

import bz2
import gzip
import lzma
import re
import zlib
from pathlib import Path
from typing import Final

from f3nb.data.context import sentence_case
from f3nb.data.dataset import Rows
from f3nb.data.delimited import open_delimited
from f3nb.data.encodings import to_utf8
from f3nb.data.parquet import is_parquet, open_parquet
from f3nb.data.records import open_json
from f3nb.errors import DataError, did_you_mean

_DECOMPRESSORS: Final = (
    (re.compile(rb"\x1f\x8b"), gzip.decompress),
    (re.compile(rb"BZh\d1AY&SY"), bz2.decompress),
    (re.compile(rb"\xfd7zXZ"), lzma.decompress),
)
_OTHER_FORMATS: Final = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"ARROW1": "an Arrow IPC file",
    b"SQLite format": "a SQLite database",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}
_JSON: Final = re.compile(rb'\s*(?:\{\s*["}]|\[\s*(?:\{|\]\s*$))')
_JSON_SUFFIXES: Final = {".jsonl", ".ndjson", ".json"}


def open_path(path: Path, subject: str) -> Rows:
    """Reads the whole file now, so that later changes to it cannot reach the rows."""
    try:
        path = path.expanduser()
        if path.is_dir() or is_parquet(path):
            return open_parquet(path, subject)
        content = _decompress(path.read_bytes(), subject)
    except FileNotFoundError:
        siblings = sorted(sibling.name for sibling in path.parent.glob("*"))
        hint = did_you_mean(path.name, siblings) if siblings else "Check the path."
        raise DataError(f"{sentence_case(subject)} does not exist. {hint}") from None
    except (OSError, RuntimeError, ValueError) as error:
        raise DataError(f"Cannot open {subject}: {getattr(error, 'strerror', None) or error}.") from None
    for magic, format_ in _OTHER_FORMATS.items():
        if content.startswith(magic):
            raise DataError(f"{sentence_case(subject)} is {format_}. Save it as Parquet or CSV, or pass a frame.")
    content = to_utf8(content, subject)
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    if _JSON.match(content) or (suffixes & _JSON_SUFFIXES and not suffixes & {".csv", ".tsv"}):
        return open_json(content.decode(), subject)
    return open_delimited(content, subject)


def _decompress(content: bytes, subject: str) -> bytes:
    for magic, decompress in _DECOMPRESSORS:
        if magic.match(content):
            try:
                return decompress(content)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise DataError(f"Cannot decompress {subject} ({error}). Check that it is complete.") from None
    return content
