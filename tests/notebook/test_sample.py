from pathlib import Path

import pytest

from tests.notebook.helpers import REQUESTS, SEEN


def test_a_frame_without_the_keys_is_no_success(terminal):
    assert "Warning" not in terminal.run("%f3sample requests")
    assert "Warning: it has no key" in terminal.run('%f3sample requests[["ts", "clicked"]] --label clicked')
    terminal.define("seen", SEEN)
    said = terminal.run('%f3sample requests.rename(columns={"user": "user_id"})')
    assert "Features are tried on" not in said
    assert "no column 'user', so seen cannot run on it. Did you mean 'user_id'?" in said
    assert "Warning" not in terminal.run("%f3sample requests.rename(columns=str.upper)")


def test_it_mentions_the_time_flag(terminal):
    terminal.run('other = requests.rename(columns={"ts": "asked_at"})')
    assert "with --time COLUMN. It has times in 'asked_at'." in terminal.mistake("%f3sample other")
    assert "at the times in asked_at" in terminal.run("%f3sample other --time asked_at")


def test_it_can_be_shown_and_reset(terminal):
    terminal.define("seen", SEEN)
    said = terminal.run("%f3sample requests --label clicked")
    assert terminal.run("%f3sample") == said
    assert "own sources" in terminal.run("%f3sample --reset")
    assert "It ran on 600 requests" in terminal.run("%f3test seen")


@pytest.mark.parametrize("path", ["requests.csv", "data/requests", "./data/my rows.csv", "data/2026-01-01.csv"])
def test_a_path_needs_no_quotes(terminal, path):
    terminal.run("data = requests")
    Path("data").mkdir()
    REQUESTS.head(7).to_csv(path, index=False)
    assert f"7 rows of {path}" in terminal.run(f"%f3sample {path}")
    assert "300 rows" in terminal.run("%f3sample data")


def test_a_pattern_of_paths_needs_none_either(terminal):
    for part in "ab":
        REQUESTS.head(7).to_parquet(f"{part}.parquet")
    assert "14 rows" in terminal.run("%f3sample *.parquet --label clicked")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('shops[shops.name=="DRUG  GM"]', "on 3 rows"),
        ('shops[shops.name=="aisle #4 --new"]  # it\'s "new', "on 1 row"),
        ("shops.iloc[0 : -1]", "on 5 rows"),
        ('--label="sold out" shops', "The label sold out has two classes"),
    ],
)
def test_python_is_evaluated_as_it_was_typed(terminal, line, words):
    names = ["DRUG  GM"] * 3 + ["DRUG GM"] * 2 + ["aisle #4 --new"]
    terminal.shell.push({"shops": REQUESTS.head(6).assign(name=names, **{"sold out": [0, 1] * 3})})
    assert words in terminal.run(f"%f3sample {line}")
