"""A config stands alone, keeps opening, and is refused clearly when it is damaged."""

import itertools
import json
import pickle
import random
from pathlib import Path

import pandas as pd
import pytest

import f3nb as f3
from f3nb.ir import config as limits
from f3nb.ir.build import make_node
from f3nb.ir.ids import computation_id
from tests.ir.examples import FORMAT_1, ROWS, config_of, configs, day, log, word, x

CONFIGS = configs()
STORED = Path(__file__).with_name("format_1.json").read_text(encoding="utf-8")


@pytest.mark.parametrize("op", CONFIGS)
def test_round_trip(op):
    config = CONFIGS[op]
    for copy in [f3.Config.from_json(config.to_json()), pickle.loads(pickle.dumps(config))]:
        assert copy.to_json() == config.to_json()
        assert (copy.id, copy.digest, copy.type, copy.expect) == (config.id, config.digest, config.type, config.expect)
    seen = set()
    for node in copy.nodes:
        assert seen.issuperset(node.inputs)
        assert node.id not in seen
        seen.add(node.id)
    assert copy.nodes[-1].id == config.id


def test_a_config_of_format_1_still_opens_and_runs():
    config = f3.Config.from_json(STORED)
    assert config.to_json() == STORED
    scores = f3.Runtime(f3.link([config]), {"log": ROWS}).score({"user": 1, "ts": pd.Timestamp("2026-01-02")})
    assert list(scores["user_ctr"]) == [1 / 11]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + STORED,
        STORED.encode("utf-8-sig"),
        STORED.replace("\n", "\r\n"),
        json.dumps(json.loads(STORED), sort_keys=True, indent=4),
    ],
    ids=["mark", "bytes", "line ends", "reformatted"],
)
def test_layout_does_not_matter(text):
    assert f3.Config.from_json(text).to_json() == STORED


def test_lines_that_were_read_before_are_still_checked_in_their_config():
    held, lines = f3.Config.from_json(STORED), STORED.splitlines(keepends=True)
    first = lines.index('  "nodes": [\n') + 1

    def outcome(text):
        try:
            return f3.Config.from_json(text)
        except f3.F3Error as error:
            return str(error)

    outcomes = []
    for old, new in itertools.product(range(first, first + len(held.nodes) - 1), repeat=2):
        others = lines[:old] + lines[old + 1 :]
        for edited in (others, [*others[:new], lines[old], *others[new:]], [*lines[:new], lines[old], *lines[new:]]):
            outcomes.append(outcome("".join(edited)))
            assert outcomes[-1] == outcome(json.dumps(json.loads("".join(edited))))
    assert held in outcomes
    assert all(any(words in str(each) for each in outcomes) for words in ("come before it", "digest does not match"))


def test_a_changed_constant_changes_few_lines():
    before, after = [set(f3.compile("f", day.sum(log.price) / k).to_json().splitlines()) for k in (2, 3)]
    assert len(after - before) == len(["id", "digest", "constant", "divide"])


def test_every_truncation_is_refused():
    for length in range(len(STORED.rstrip())):
        with pytest.raises(f3.F3Error, match="cut short"):
            f3.Config.from_json(STORED[:length])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"7d"', '"8d"', r"'user_ctr'.*node \d+ \(window\).*edited"),
        ('"ads"', '"sales"', "digest does not match"),
        ('"user_ctr"', '"other"', "digest does not match"),
        ('"format": 1', '"format": 3, "new": []', "format 3.*Upgrade"),
        ('"format": 1', '"format": "1"', "no format version"),
        ('"owner"', '"maintainer"', "unknown field 'maintainer'"),
        ('"op": "sum"', '"op": "skew"', "operator 'skew'. Upgrade"),
        ('"op": "sum", "version": 1', '"op": "sum", "version": 2', "version 2 of the operator 'sum'. Upgrade"),
        ('"size"', '"stride"', "no parameter 'stride' in this version"),
        ("10.0", "NaN", "finite"),
        ("10.0", "9" * 5000, "damaged"),
    ],
    ids=lambda text: text[:20],
)
def test_edits_and_newer_configs_are_refused(old, new, message):
    assert old in STORED
    with pytest.raises(f3.F3Error, match=message):
        f3.Config.from_json(STORED.replace(old, new))


@pytest.mark.parametrize("text", ["[]", "{}", "null", "[" * 10**5, b"\xff\xfe\x00", None, Path("f.json")], ids=type)
def test_other_things_are_refused(text):
    with pytest.raises(f3.F3Error):
        f3.Config.from_json(text)


_ODD = [None, True, 0, -1, 1.5, 2**64, 10**400, "", "x", "\ud800", "1d", "int", "datetime", "x" * 5000]
_ODD += [[], {}, [[]], [None], [1, "a"], {"a": {}}]


def _mutate(rng, record):
    containers = [record]
    for container in containers:
        children = container.values() if isinstance(container, dict) else container
        containers += [child for child in children if child and isinstance(child, dict | list)]
    target, donor = rng.choice(containers), rng.choice(containers)
    key, other = [rng.choice(list(c) if isinstance(c, dict) else range(len(c))) for c in (target, donor)]
    if rng.random() < 0.2:
        del target[key]
    else:
        target[key] = json.loads(json.dumps(rng.choice([donor[other], rng.choice(_ODD)])))


def test_a_mutated_config_is_refused_briefly_or_means_the_same():
    rng, refusals = random.Random(0), []
    for config in list(CONFIGS.values()) * 100:
        record = json.loads(config.to_json())
        _mutate(rng, record)
        try:
            assert f3.Config.from_json(json.dumps(record)).to_json() == config.to_json()
        except f3.F3Error as error:
            refusals.append(str(error))
    assert len(refusals) > 5000
    assert max(map(len, refusals)) < 500


def test_a_graph_without_meaning_is_refused_even_if_its_ids_are_right():
    record = json.loads(f3.compile("f", word).to_json())
    inputs = [record["id"]]
    record["nodes"].append({"id": computation_id("log", 1, {}, inputs), "op": "log", "version": 1, "inputs": inputs})
    with pytest.raises(f3.F3Error, match="needs a number"):
        f3.Config.from_json(json.dumps(record))
    with pytest.raises(f3.F3Error, match="signed 64-bit"):
        make_node("constant", type="datetime", value=2**63)


class TestLimits:
    def test_nodes(self, monkeypatch):
        text = f3.compile("f", x.log().log().log()).to_json()
        monkeypatch.setattr(limits, "MAX_NODES", 3)
        f3.compile("f", x.log().log())
        with pytest.raises(f3.F3Error, match="4 nodes, over the limit of 3"):
            f3.compile("f", x.log().log().log())
        with pytest.raises(f3.F3Error, match="1 to 3 nodes"):
            f3.Config.from_json(text)

    def test_size_is_checked_before_parsing(self):
        with pytest.raises(f3.F3Error, match="over the limit of 33,554,432"):
            f3.Config.from_json(b"?" * (2**25 + 1))

    @pytest.mark.parametrize(
        "expr",
        [word == "é" * 3000, word.isin(["a" * 6000]), x.isin(range(2000)), f3.cross(*[x] * 200, buckets=2)],
        ids=["text", "text in a set", "set", "inputs"],
    )
    def test_what_could_not_be_loaded_is_not_compiled(self, expr, monkeypatch):
        monkeypatch.setattr(limits, "MAX_BYTES", 5000)
        with pytest.raises(f3.F3Error, match="bytes is over the limit"):
            f3.compile("f", expr)

    def test_k_and_lists_of_values(self):
        assert f3.compile("f", day.top_k(log.ad, 10_000)).nodes[-1].params["k"] == 10_000
        with pytest.raises(f3.F3Error, match="from 1 to 10,000"):
            day.top_k(log.ad, 10_001)
        with pytest.raises(f3.F3Error, match="up to 100,000"):
            x.isin(range(10**12))


@pytest.mark.parametrize("name", ["", "7d", "a b", "../a", "größe", "a\n", "NUL", "a" * 121, None])
def test_names_are_safe_as_files_and_variables(name):
    with pytest.raises(f3.F3Error, match="cannot name a feature"):
        f3.compile(name, x)


@pytest.mark.parametrize(
    ("expr", "metadata", "message"),
    [
        (x, {"owner": 7}, "owner must be plain text"),
        (x, {"description": "a" * 10_001}, "at most 10,000"),
        (x, {"expect": (0, 1)}, "must be a dict"),
        (x, {"expect": {"maxx": 1}}, "Did you mean 'max'"),
        (x, {"expect": {"min": 2, "max": 1}}, "above its max"),
        (x, {"expect": {"max_null_share": 5}}, "between 0 and 1"),
        (word, {"expect": {"min": 0}}, "no range"),
    ],
)
def test_bad_metadata(expr, metadata, message):
    with pytest.raises(f3.F3Error, match=message):
        f3.compile("f", expr, **metadata)


@pytest.mark.parametrize("op", CONFIGS)
def test_a_config_has_the_oldest_format_that_holds_it(op):
    assert json.loads(CONFIGS[op].to_json())["format"] == (1 if op in FORMAT_1 else 2)


def test_a_label_cannot_be_loaded_as_a_feature():
    with pytest.raises(f3.F3Error, match="production cannot know yet"):
        f3.Config.from_json(config_of("ahead").to_json())


def test_the_earlier_events_have_no_ages():
    [earlier] = [node for node in CONFIGS["earlier"].nodes if node.op == "earlier"]
    with pytest.raises(f3.F3Error, match="only is_first"):
        make_node("time_since_last", earlier)
