"""The limits page has the numbers that the code enforces, and no other page keeps a list of its own."""

import re

import pandas as pd

from f3nb.data import dataset
from f3nb.data.columns import nested
from f3nb.data.csv import layout
from f3nb.data.sources.unpacking import COLUMNAR, COMPRESSED
from f3nb.ir import config, durations, params, types
from f3nb.ir.operators import texts
from f3nb.release.changes import submission
from f3nb.release.models import registration
from f3nb.release.store import stored_rows
from f3nb.runtime import aggregate_caches, long_windows
from f3nb.runtime.index import streams
from f3nb.searching import arguments, task, values
from f3nb.serving import settings
from f3nb.serving.engine import fields
from f3nb.serving.http import arrow_body
from tests.docs.pages import DOCS, page

LIMITS = page("reference/limits.md")
UNITS = {"": 1, "million": 10**6, "MiB": 2**20, "GiB": 2**30}
# By the start of each row, in the page's order.
ENFORCED = {
    "Nodes in a config": [config.MAX_NODES],
    "A config's JSON": [config.MAX_BYTES],
    "Characters in a feature's name": [config.MAX_NAME],
    "Characters in a description": [config.MAX_METADATA],
    "`k`": [params.MAX_K],
    "Elements in a list": [types.MAX_LENGTH],
    "`last`": [params.MAX_LAST],
    "Values of `isin`": [params.MAX_VALUES],
    "Characters in a pattern": [texts.MAX_ARGUMENT],
    "Hash buckets": [params.MAX_BUCKETS],
    "Days in a duration": [durations.LONGEST // durations.parse_duration("1d")],
    "Fields in a line of CSV": [layout._MAX_FIELDS],
    "Depth of lists and dicts": [nested.MAX_DEPTH],
    "Cells for each value": [nested._CELLS_FOR_A_VALUE, nested._MANY_CELLS],
    "gzip": [COMPRESSED.free, COMPRESSED.ratio],
    "Parquet and Feather": [COLUMNAR.free, COLUMNAR.ratio],
    "Rows of a source": [streams.MAX_ENTRIES + 1 + streams.PADDING],
    "A priority": [submission.MAX_PRIORITY],
    "Characters in a model's name": [registration.MAX_NAME],
    "`max_features`": [arguments.MOST_FEATURES],
    "Sources of a search": [arguments.MOST_SOURCES],
    "Columns of the requests": [values.MOST_COLUMNS],
    "Features in a baseline": [arguments.MOST_BASELINE],
    "A call's headers": [settings.MAX_HEAD],
    "Characters in an `Idempotency-Key`": [settings.MAX_KEY],
    "Fields in `request`": [settings.MAX_FIELDS],
    "A reply": [settings.MAX_VALUES],
    "A source's columns": [fields.MAX_COLUMNS],
    "New columns in a batch": [fields._MAX_NEW_COLUMNS],
    "Empty cells in a batch": [fields._GAPS_FOR_A_VALUE, fields._FEW_GAPS, fields._MAX_GAPS],
    "The names around a nested field": [fields._LONGEST_PREFIX],
    "An Arrow body": [arrow_body._MOST_MESSAGES, arrow_body._MOST_GROWTH],
    "Calls that wait for": [settings.MAX_LOG_BUFFER],
    "Files in a log": [settings.MAX_LOG_FILES],
}


def numbers_in(text):
    found = re.findall(r"(\d[\d,]*)(?:\^(\d+))? ?(million|MiB|GiB)?", text)
    return [int(digits.replace(",", "")) ** int(power or 1) * UNITS[unit] for digits, power, unit in found]


def test_the_tables_have_the_enforced_numbers():
    tables = re.findall(r"^\| What \| At most \|.*\n.*\n((?:\|.*\n)+)", LIMITS, re.MULTILINE)
    rows = [line.split(" | ") for table in tables for line in table.splitlines()]
    listed = [(row[0][2:][: len(start)], numbers_in(row[1])) for row, start in zip(rows, ENFORCED, strict=True)]
    assert listed == list(ENFORCED.items())


def test_the_sentences_have_the_enforced_numbers():
    text = " ".join(LIMITS.split())
    assert f"from {pd.Timestamp.min.ceil('D'):%Y-%m-%d} to {pd.Timestamp.max:%Y-%m-%d}" in text
    assert f"grow past {texts.MAX_GROWN_TEXT:,} bytes" in text
    assert f"has over {dataset.MAX_LEAVES:,} of them" in text
    assert f"keeps {stored_rows._MAX_RARE_CELLS // 10**6} million cells" in text
    assert f"needs {task.FEWEST_ROWS} labelled requests. Of more than {task.MOST_ROWS:,}" in text
    assert f"aggregates take up to {aggregate_caches.MOST_BYTES >> 20} MiB" in text
    assert f"states that take up to {long_windows.MOST_BYTES >> 20} MiB" in text


def test_no_other_page_lists_limits():
    listing = re.compile(r"^#+ Limits|^\| Limit \||\| At most \|", re.MULTILINE)
    assert [path.name for path in DOCS.rglob("*.md") if listing.search(path.read_text("utf-8"))] == ["limits.md"]
