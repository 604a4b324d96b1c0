"""Whatever f3nb can store has a frozen example here. If a test fails, add one, and a test that reads it."""

import contextlib
import json
import re
import shutil
import sqlite3
import tempfile
import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.ir.operators import OPERATORS
from f3nb.release.models import predictors
from f3nb.release.models.notes import Notes

HERE, PACKAGE = Path(__file__).parent, Path(f3.__file__).parent
_NUMBERED = re.compile(r'^(?:FORMAT|NEWEST_MIGRATION|_VERSION)\b[^=\n]*= "?(\d+)"?$', re.MULTILINE)
# By module, the newest format that it writes.
NEWEST = {
    path.relative_to(PACKAGE).as_posix(): int(number)
    for path in PACKAGE.rglob("*.py")
    for number in _NUMBERED.findall(path.read_text(encoding="utf-8"))
}


def records(pattern):
    return [json.loads(path.read_bytes()) for path in HERE.rglob(pattern)]


def configs():
    return records("export/*.*.json")


def formats(found):
    return {record["format"] for record in found}


def dumped(pattern):
    return {found for path in HERE.rglob("*.sql") for found in re.findall(pattern, path.read_text(encoding="utf-8"))}


def notes():
    files = [zipfile.Path(path, "f3nb.json") for path in HERE.rglob("blobs/*.zip") if zipfile.is_zipfile(path)]
    return [json.loads(file.read_bytes()) for file in files]


def state_formats():
    for path in HERE.rglob("events.sqlite"):
        # Opening it would move its write-ahead log into it.
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(path.parent, folder, dirs_exist_ok=True)
            with contextlib.closing(sqlite3.connect(Path(folder, path.name))) as connection:
                yield connection.execute("PRAGMA user_version").fetchone()[0]


def log_headers():
    files = [path for path in HERE.rglob("*.parquet") if path.parent.name != "blobs"]
    metadata = [pq.read_schema(path).metadata or {} for path in files]
    return [json.loads(each[b"f3nb"]) for each in metadata if b"f3nb" in each]


STORED = {
    "export/manifest.py": lambda: formats(records("manifest.json")),
    "ir/config.py": lambda: formats(configs()),
    "release/models/notes.py": lambda: [record["version"] for record in notes()],
    "release/store/samples.py": lambda: formats(records("blobs/*.json")),
    "release/store/schema.py": lambda: dumped(r"""f3nb_version"? VALUES ?\('(\d+)'"""),
    "serving/journal/postgres.py": lambda: dumped(r"f3nb_state_format VALUES \((\d+)"),
    "serving/journal/sqlite.py": state_formats,
    "traffic/layout.py": lambda: formats(log_headers()),
}


@pytest.mark.parametrize("module", sorted({*NEWEST, *STORED}))
def test_every_number_of_a_format_has_one(module):
    stored = set(map(int, STORED[module]()))
    assert stored == set(range(1, NEWEST[module] + 1))


def test_every_version_of_an_operator_has_one_with_each_of_its_parameters():
    nodes = [node for config in configs() for node in config["nodes"]]
    used = {(node["op"], node["version"], param) for node in nodes for param in [None, *node.get("params", ())]}
    known = {(*key, param) for key, operator in OPERATORS.items() for param in [None, *operator.params]}
    # Only labels have these, and no label is stored.
    assert {(op, version, param) for op, version, param in known - used if op != "ahead" and param != "until"} == set()


def test_every_format_of_a_model_and_every_note_has_one():
    assert dumped(r"""f3nb_models" VALUES\('\w+','(\w+)'""") == {predictors.SKOPS, *predictors._LOADS}
    blank = json.loads(json.dumps(vars(Notes())))
    assert {name for record in notes() for name in blank if record.get(name, blank[name]) != blank[name]} == set(blank)
