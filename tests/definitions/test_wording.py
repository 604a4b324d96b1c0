import functools

import pytest

import f3nb as f3
from f3nb.definitions.wording import edits_in_words
from tests.release.helpers import log

clicks, dear = log.clicked == 1, log.price > 5
x = f3.request("x", float)


def spend(*conditions, size="7d", key="user", **options):
    return (
        functools.reduce(lambda rows, test: rows.where(test), conditions, log.by(key))
        .window(size, **options)
        .sum(log.price)
    )


week, day = log.by("user").window("7d"), log.by("user").window("1d")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (spend().log1p(), spend(size="14d").log1p(), ["window 7d → 14d"]),
        (spend(), spend(closed="both"), ["window 7d → 7d, closed both"]),
        (spend(), spend(clicks), ["filter added: log.clicked == 1"]),
        (spend(clicks), spend(), ["filter removed: log.clicked == 1"]),
        (spend(clicks), spend(clicks, dear), ["filter added: log.price > 5"]),
        (spend(clicks), spend(dear, size="1d"), ["filter log.clicked == 1 → log.price > 5", "window 7d → 1d"]),
        (spend() / week.count(), spend(size="14d") / week.count(), ["window 7d → 14d"]),
        (spend(size="1d") / week.count(), spend() / week.count(), ["window 1d → 7d"]),
        (spend() / week.count(), spend(clicks) / week.count(), ["filter added: log.clicked == 1"]),
        (
            spend(clicks, size="1d") / spend(),
            spend(clicks, size="1d") / spend(clicks),
            ["filter added: log.clicked == 1"],
        ),
        (spend(size="1d") + spend(), spend(dear, size="1d") + spend(dear), ["filter added: log.price > 5"]),
        (spend(), spend(key="ad"), ["by user → by ad"]),
        (spend(), week.mean(log.price), ["sum(price) → mean(price)"]),
        (week.mean(log.clicked), week.mean(log.price), ["mean(clicked) → mean(price)"]),
        (spend(), spend().log1p(), ["log1p(x) added"]),
        (spend() + 1, spend() + 2, ["x + 1 → x + 2"]),
        (
            x.isin(range(9)),
            x.isin([*range(8), 77]),
            ["isin(x, values=[0, 1, 2, 3, 4, 5, ...]): values loses [8] and gains [77]"],
        ),
        (x, f3.request("y", float), ["request x → request y"]),
    ],
)
def test_edits_of_the_computation(old, new, words):
    assert edits_in_words(f3.compile("f", old), f3.compile("f", new)) == words


def test_parts_that_swap_places():
    old, new = f3.compile("f", day.count() / week.count()), f3.compile("f", week.count() / day.count())
    assert "count takes log.by('user').window('7d') in place of log.by('user').window('1d')" in edits_in_words(old, new)


def test_edits_of_the_rest():
    old = f3.compile("f", x, owner="ads", expect={"min": 0, "max": 9})
    new = f3.compile("f", x, description="Spend.", expect={"min": 0, "max": 10})
    assert edits_in_words(old, new) == ["description none → 'Spend.'", "owner 'ads' → none", "expected max 9 → 10"]


def test_a_rewrite_is_cut_short():
    words = edits_in_words(f3.compile("f", x), f3.compile("f", sum((x + n).exp() * n for n in range(1, 20))))
    assert len(words) == 8
    assert words[-1].endswith("more edits")
