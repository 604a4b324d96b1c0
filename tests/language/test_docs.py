"""The reference pages say what the code does."""

import re
from datetime import datetime

import pytest
import xxhash

import f3nb as f3
from f3nb.ir.operators import NEWEST
from f3nb.language.lists import ListMethods
from f3nb.language.texts import TextMethods
from f3nb.language.windows import Window
from tests.docs.pages import page, table_after

LANGUAGE, FORMAT = "reference/language.md", "reference/format.md"


@pytest.mark.parametrize("row", table_after(LANGUAGE, "Test vectors:"), ids=lambda row: row[0])
def test_hash_vectors(row):
    code, encoded, hashed, bucket = [cell.strip("`") for cell in row]
    value = eval(code, {"datetime": datetime})
    assert xxhash.xxh64_hexdigest(bytes.fromhex(encoded)) == hashed
    runtime = f3.Runtime(f3.link([f3.compile("f", f3.request("v", type(value)).hash(10**6))]), {})
    assert runtime.score({"v": value})["f"][0] == int(hashed, 16) % 10**6 == int(bucket)


def test_every_method_is_in_the_reference():
    methods = [
        name for name in [*dir(f3.Expr), *dir(Window), *dir(TextMethods), *dir(ListMethods)] if not name.startswith("_")
    ]
    text = page(LANGUAGE) + page("reference/lists.md")
    assert [name for name in methods if not re.search(rf"[`.]{name}[(`]", text)] == []


def test_every_operator_is_listed_with_its_parameters():
    listed = {}
    for row in [*table_after(FORMAT, "Format 1 has"), *table_after(FORMAT, "Format 2 adds")]:
        ops, _, names = [re.findall(r"`(\w+)`", cell) for cell in row]
        listed |= {op: ([*listed.get(op, [[]])[0], *names], 1) for op in ops}
    assert listed == {op: (list(operator.params), operator.version) for op, operator in NEWEST.items()}
