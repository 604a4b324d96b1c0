"""Configs of format 2 must open whole and give the recorded values.

The files in v2/ are never edited or made again: if a test here fails, the code must change.
"""

import json
from pathlib import Path

import f3nb as f3
from tests.compatibility.reading import assert_values
from tests.ir.examples import FORMAT_2

V2 = Path(__file__).parent / "v2"
ROWS = V2.with_name("v1") / "data"
DATA = {"log": ROWS / "log.csv", "ads": ROWS / "ads.csv", "returns": V2 / "returns.csv"}


def test_the_export_gives_the_recorded_values():
    assert_values(json.loads((V2 / "recorded.json").read_bytes()), f3.load(V2 / "export"), ROWS / "requests.csv", DATA)


def test_it_uses_every_operator_of_the_format_that_can_be_stored():
    assert FORMAT_2.keys() - {node.op for node in f3.load(V2 / "export").nodes} == {"ahead"}
