"""Configs of format 2 must open whole and give the recorded values.

The files in v2/ are never edited or made again: if a test here fails, the code must change.
"""

import json
from pathlib import Path

import f3nb as f3
from tests.compatibility.reading import assert_values

V2 = Path(__file__).parent / "v2"
LISTS, REST = V2 / "lists", V2 / "rest"
ROWS = V2.with_name("v1") / "data"
DATA = {"log": ROWS / "log.csv", "ads": ROWS / "ads.csv", "returns": V2 / "returns.csv"}


def test_the_export_gives_the_recorded_values():
    assert_values(json.loads((V2 / "recorded.json").read_bytes()), f3.load(V2 / "export"), ROWS / "requests.csv", DATA)


def test_the_export_with_lists_gives_the_recorded_values():
    record, data = json.loads((LISTS / "recorded.json").read_bytes()), {"baskets": LISTS / "baskets.jsonl"}
    assert_values(record, f3.load(LISTS / "export"), ROWS / "requests.csv", data)


def test_the_export_with_the_remaining_operators_and_parameters_gives_the_recorded_values():
    record, data = json.loads((REST / "recorded.json").read_bytes()), DATA | {"visits": REST / "visits.jsonl"}
    assert_values(record, f3.load(REST / "export"), ROWS / "requests.csv", data)
