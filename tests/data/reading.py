"""Writes files, and reads them both whole and in runs, which must agree."""

import pyarrow as pa
import pyarrow.parquet as pq

from f3nb.batch.inputs import open_input
from f3nb.batch.packing import join, unpack
from f3nb.batch.parquet import ParquetInput
from f3nb.data import open_dataset
from f3nb.data.context import TimeOptions
from tests.data.helpers import plain


def write(path, content=None, **columns):
    """Text, bytes, or else Parquet."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        pq.write_table(pa.table(columns), path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def column(data, name, type_, **options):
    """The values that features get."""
    whole = plain(open_dataset(data, **options).column(name, type_))
    pieces = open_input(data, "the data", TimeOptions(**options)).pieces([(name, type_)], 16)
    for parts in (pieces, [part for piece in pieces for part in piece.split()]):
        runs = join([packed for part in parts for packed, _ in part.read()])
        assert plain(unpack(runs, "the data").column(name, type_)) == whole
        assert sum(part.length for part in parts) == len(whole)
    return whole


def table(data, **options):
    """The columns that `f3.read` returns, and that a backfill copies from its requests."""
    whole = open_dataset(data, **options).to_arrow()
    if isinstance(given := open_input(data, "the data", TimeOptions(**options)), ParquetInput):
        runs = pa.concat_tables([stored for piece in given.pieces([], 16, stored=True) for _, stored in piece.read()])
        assert (runs.schema.names, runs.to_pylist()) == (whole.schema.names, whole.to_pylist())
    return whole.to_pydict()
