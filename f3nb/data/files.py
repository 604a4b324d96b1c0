"""Opens a path."""

from __future__ import annotations

from pathlib import Path

import pyarrow.csv
import pyarrow.parquet as pq

from f3nb.data.dataset import Rows


def open_path(path: Path, subject: str) -> Rows:
    table = pyarrow.csv.read_csv(path) if path.suffix == ".csv" else pq.read_table(path)
    return Rows(table.schema.names, table.num_rows, lambda position, _: table.column(position))
