"""Compressed files, archives and Feather."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from f3nb.data import open_dataset, read
from f3nb.errors import DataError
from tests.data.reading import table, write

ROWS = pa.table({"k": ["a", "b"], "n": [1, 2]})
CSV = b"k,n\na,1\nb,2\n"


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def parquet(rows, **options):
    pq.write_table(rows, content := io.BytesIO(), **options)
    return content.getvalue()


def arrow(rows, writer=pa.ipc.new_file):
    with writer(content := io.BytesIO(), rows.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as stream:
        stream.write_table(rows)
    return content.getvalue()


SAME_ROWS = {
    "zstd": zstd(CSV),
    "zstd in two frames": zstd(CSV[:6]) + zstd(CSV[6:]),
    "zip of any name": zipped({"export": CSV}),
    "zip from macOS": zipped({"log/": "", "log/a.txt": CSV, "__MACOSX/log/._a.txt": "\0", "log/.DS_Store": "\0"}),
    "zip of parts": zipped({"2.csv.gz": gzip.compress(b"k,n\nb,2"), "1.csv": "k,n\na,1", "README": "Rows"}),
    "zip of partitions": zipped({"n=1/a": parquet(ROWS[:1].drop("n")), "n=2/a": parquet(ROWS[1:].drop("n"))}),
    "Parquet in gzip": gzip.compress(parquet(ROWS)),
    "Arrow file": arrow(ROWS),
    "Arrow stream": arrow(ROWS, pa.ipc.new_stream),
    "Feather with an index": arrow(pa.table(pd.DataFrame({"k": ["a", "b"]}, index=pd.RangeIndex(1, 3, name="n")))),
}


@pytest.mark.parametrize("kind", SAME_ROWS)
def test_the_content_tells_the_format(saved, kind):
    assert table(saved(SAME_ROWS[kind], "rows")) == ROWS.to_pydict()


@pytest.mark.parametrize("kind", SAME_ROWS)
def test_a_cut_file_is_refused(saved, kind):
    with pytest.raises(DataError, match="Check that it is complete"):
        read(saved(SAME_ROWS[kind][:-11], "rows"))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"[Content_Types].xml": "", "xl/workbook.xml": ""}, "is an Excel workbook"),
        ({"a.parquet": parquet(ROWS), "_delta_log/0.json": "{}"}, "Delta format. Unpack it"),
        ({"a.zip": zipped({"a.csv": CSV})}, "an archive within an archive"),
        ({}, "no Parquet, CSV"),
        ({"a.csv": CSV, "b.csv": "k,n\n1,2,3\n1,2\n"}, r"Line 2 of 'b\.csv' in the file"),
    ],
)
def test_archives_that_are_refused(saved, members, message):
    with pytest.raises(DataError, match=message):
        read(saved(zipped(members), "rows.zip"))


def test_a_type_that_pandas_cannot_read_back_is_refused(saved):
    with pytest.raises(DataError, match="Cannot read the file"):
        read(saved(arrow(pa.table(pd.DataFrame({"band": pd.cut([1], [0, 1])})))))


@pytest.mark.parametrize("write_as", [parquet, arrow])
@pytest.mark.parametrize("dtype", [np.bool_, np.uint8])
def test_many_one_hot_columns_are_no_bomb(saved, write_as, dtype):
    zeros = pa.array(np.zeros(2**19, dtype))
    assert len(open_dataset(saved(write_as(pa.table({f"is_{number}": zeros for number in range(260)}))))) == 2**19


READ_UNDER_A_CAP = """
import resource, sys, psutil
import f3nb as f3
from f3nb.batch.inputs import open_input
from f3nb.data.context import NO_OPTIONS

def in_runs(path):
    for piece in open_input(path, "the data", NO_OPTIONS).pieces([("x", "str")], 2**27):
        list(piece.read())

resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**31,) * 2)
for path in sys.argv[1:]:
    for read in (f3.read, in_runs) if path.endswith(".parquet") else (f3.read,):
        try:
            read(path)
        except f3.F3Error as error:
            print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    lines, zeros = b"0" * 2**22, pa.table({"x": np.zeros(2**22, np.int64)})
    long_text = pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["a" * 10**5])
    packers = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd}
    bombs = {suffix: compress(lines) * 1024 for suffix, compress in packers.items()} | {
        "zip": zipped({f"{number}.csv": lines for number in range(70)}),
        "parquet": parquet(pa.concat_tables([zeros] * 34), data_page_size=2**30),
        "text.parquet": parquet(pa.table({"x": long_text}), store_schema=False),
        "feather": arrow(pa.concat_tables([zeros] * 34)),
    }
    paths = [write(tmp_path / f"bomb.{suffix}", content) for suffix, content in bombs.items()]
    paths += {write(tmp_path / f"many/{number}.zst", zstd(lines)).parent for number in range(1024)}
    done = subprocess.run([sys.executable, "-c", READ_UNDER_A_CAP, *paths], capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    refusals = done.stdout.splitlines()
    assert len(refusals) == len(paths) + 2
    assert all("too large once decompressed: the limit is" in refusal for refusal in refusals), refusals


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
def test_memory_that_runs_out_below_the_limit_is_given_back(tmp_path):
    path = write(tmp_path / "rows.jsonl.gz", gzip.compress(b'{"a":1}\n' * 2**19) * 8)
    script = READ_UNDER_A_CAP.replace("2**31", "2**28").replace("print(error)", "print(error, len(bytearray(2**27)))")
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, timeout=200)
    assert "not enough memory to read the file" in done.stdout, done.stderr


def test_a_line_of_millions_of_fields_is_refused(saved):
    with pytest.raises(DataError, match="over 250,000 fields"):
        read(saved(gzip.compress(b"a," * 2**24), "rows.csv.gz"))
