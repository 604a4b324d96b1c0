"""Only rows whose types are settled may be replaced by their Arrow form."""

import pandas as pd
import pytest

from f3nb.data import open_dataset

ROWS = [{"id": 2**63, "price": 1.5, "word": "1.50", "flag": True, "none": None, "ts": pd.Timestamp("2026-01-01")}]


@pytest.mark.parametrize("rows", [ROWS, pd.DataFrame(ROWS)])
def test_typed_rows_survive(rows):
    assert open_dataset(rows).survives_arrow()


@pytest.mark.parametrize(("name", "text"), [("a.csv", "id,word\n1,1.50\n"), ("a.jsonl", '{"word": "2026-01-01"}')])
def test_text_whose_type_is_guessed_does_not(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert not open_dataset(tmp_path / name).survives_arrow()


def test_huge_integers_beside_floats_do_not():
    assert not open_dataset({"x": [2**53 + 1, 0.5]}).survives_arrow()


def test_time_options_do_not():
    assert not open_dataset(ROWS, timezone="Asia/Tokyo").survives_arrow()
