"""Operators on text give what Polars gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import f3nb as f3
from f3nb.ir.operators.texts import MAX_GROWN_TEXT
from f3nb.runtime.text_steps import TextSteps
from tests.runtime.helpers import asks, frame, listed, plan_of, values
from tests.runtime.worlds import WORDS

WORD = f3.request("word", str)
TEXTS = [*WORDS, None, "Straße", "ΟΔΟΣ", "İ", "\u00a0 a\tb\x1f\n", "aaa", "a.b(c)", "x=1;y=22", "$1\\1", "a\nb"]
CALLS = [
    *[(name,) for name in ("to_lowercase", "to_uppercase", "strip_chars", "len_chars")],
    *[(name, text) for name in ("starts_with", "ends_with") for text in ("", "a", "é", ".")],
    *[("contains", pattern) for pattern in ("", "^a+$", "(?i)STRA", r"\pL\pL", "a.b")],
    *[("slice", offset, length) for offset in (0, 1, 5, -1, -2, -5) for length in (None, 0, 1, 3)],
    *[("extract", r"([a-z])=(\d+)", group) for group in (0, 1, 2)],
    *[
        ("extract", pattern)
        for pattern in (r"[(](c)\)", "(?:a)(?P<named>.)", "(x)|a", "((a)+)", "(?i)(A)", "()a", r"a(\b[0-9]*)$")
    ],
    *[("replace_all", pattern, "-") for pattern in ("a", "^a", "a$", "a*", "", "[^a]+", "é|本")],
]


@pytest.mark.parametrize("call", CALLS, ids=repr)
def test_as_in_polars(call):
    name, *arguments = call
    expected = getattr(pl.Series(TEXTS).str, name)(*arguments).to_list()
    assert values(getattr(WORD.str, name)(*arguments), {}, pa.table({"word": TEXTS})) == expected


def test_a_replacement_and_a_literal_pattern_are_plain_text():
    requests = pa.table({"word": ["a.b(c)", "axb"]})
    assert values(WORD.str.replace_all("(b)", r"$1\1\\"), {}, requests) == [r"a.$1\1\\(c)", r"ax$1\1\\"]
    assert values(WORD.str.replace_all(".b(", "-", literal=True), {}, requests) == ["a-c)", "axb"]
    assert values(WORD.str.contains("a.b", literal=True), {}, requests) == [True, False]


def test_quoted_text_may_run_to_the_end_of_a_pattern():
    requests = pa.table({"word": ["a.b", "axb"]})
    assert values(WORD.str.replace_all(r"\Qa.b", "-"), {}, requests) == ["-", "axb"]
    assert values(WORD.str.extract(r"(a)\Q.b", 0), {}, requests) == ["a.b", None]


def test_a_match_that_cuts_a_character_gives_null():
    requests = pa.table({"word": ["ab", "éa", None, "aéb"]})
    assert values(WORD.str.replace_all(r"\B", "-").str.to_uppercase(), {}, requests) == ["A-B", "-ÉA", None, None]
    assert values(WORD.str.extract(r"(\C)"), {}, requests) == ["a", None, None, "a"]


def test_a_long_text_that_does_not_grow_is_kept():
    requests, same = pa.table({"word": ["a" * (MAX_GROWN_TEXT + 1)]}), WORD.str.replace_all("b", "c" * 100)
    assert values(f3.concat(same, "").str.len_chars(), {}, requests) == [MAX_GROWN_TEXT + 1]


def test_text_that_would_grow_past_the_limit_is_null_without_being_built():
    grown = WORD
    for _ in range(4):
        grown = grown.str.replace_all("a", "a" * 10_000)
    pool = pa.default_memory_pool()
    before = pool.total_bytes_allocated()
    assert values(grown.str.len_chars(), {}, pa.table({"word": ["a" * 100, "b"]})) == [None, 1]
    assert pool.total_bytes_allocated() - before < 100 * MAX_GROWN_TEXT
    longest = pa.table({"word": ["a" * (MAX_GROWN_TEXT // 2), "a" * (MAX_GROWN_TEXT // 2 + 1)]})
    for doubled in (f3.concat(WORD, WORD), WORD.str.replace_all("a", "é")):
        assert values(doubled.is_null(), {}, longest) == [False, True]


def test_a_long_log_with_more_texts_than_are_remembered():
    numbers = np.random.default_rng(3).integers(20_000, size=200_000)
    words = pd.Series(numbers).astype(str).radd("W").mask(numbers % 7 == 0)
    rows = pd.DataFrame({"k": np.arange(len(words)), "ts": pd.Timestamp("2026-01-01"), "word": words})
    e = f3.events("e", rows, time="ts")
    found = values(e.by("k").window(closed="both").last(e.word.str.to_lowercase()), {"e": rows}, rows)
    assert found == [f"w{number}" if number % 7 else None for number in numbers.tolist()]


def test_an_append_computes_only_the_texts_that_are_new(monkeypatch):
    rows = frame([(1, 1, "Ab"), (1, 2, "Cd"), (1, 3, None)], "k ts word")
    e = f3.events("e", rows, time="ts")
    runtime = f3.Runtime(plan_of(f=e.by("k").window().last_k(e.word.str.to_lowercase(), 9)), {"e": rows})
    counts, computed = [], TextSteps._computed
    monkeypatch.setattr(
        TextSteps, "_computed", lambda it, step, codes: counts.append(len(codes[0])) or computed(it, step, codes)
    )
    for second, word in enumerate(["Cd", "ÉF", None, "ÉF", "Ab"], 4):
        runtime.append("e", frame([(1, second, word)], "k ts word"))
    assert counts == [1]
    assert listed(runtime.backfill(asks((1, 99)))["f"]) == [["ab", "éf", "éf", "cd", "cd", "ab"]]


def test_a_text_is_split_again_once_its_earlier_parts_are_freed():
    rows = frame([(1, 1, "a b c")], "k ts word")
    e = f3.events("e", rows, time="ts")
    runtime = f3.Runtime(plan_of(f=e.by("k").window().last_k(e.word.str.split(" ").list.get(1), 999)), {"e": rows})
    for second in range(2, 100):
        runtime.append("e", frame([(1, second, "a b c" if second % 2 else "x y")], "k ts word"))
    assert listed(runtime.backfill(asks((1, 999)))["f"]) == [["b", "y"] * 49 + ["b"]]
