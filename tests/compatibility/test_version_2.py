"""Configs of format 2 must open whole and give the recorded values.

The files in v2/ are never edited or made again: if a test here fails, the code must change.
"""

import json
from pathlib import Path

import f3nb as f3
from tests.compatibility.reading import assert_values
from tests.ir.examples import FORMAT_2

V2 = Path(__file__).parent / "v2"
LISTS = V2 / "lists"
ROWS = V2.with_name("v1") / "data"
DATA = {"log": ROWS / "log.csv", "ads": ROWS / "ads.csv", "returns": V2 / "returns.csv"}


def test_the_export_gives_the_recorded_values():
    assert_values(json.loads((V2 / "recorded.json").read_bytes()), f3.load(V2 / "export"), ROWS / "requests.csv", DATA)


def test_the_export_with_lists_gives_the_recorded_values():
    record, data = json.loads((LISTS / "recorded.json").read_bytes()), {"baskets": LISTS / "baskets.jsonl"}
    assert_values(record, f3.load(LISTS / "export"), ROWS / "requests.csv", data)


def test_they_use_every_operator_of_the_format_that_can_be_stored():
    used = {node.op for folder in (V2, LISTS) for node in f3.load(folder / "export").nodes}
    assert FORMAT_2.keys() - used == {"ahead"}
