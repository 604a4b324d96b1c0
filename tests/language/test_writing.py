"""Configs as Python text."""

import datetime
import random

import pandas as pd
import pytest

import f3nb as f3
from f3nb.errors import ConfigError
from f3nb.ir.build import make_node
from f3nb.ir.config import make_config
from f3nb.language.sources import declarations
from f3nb.language.writing import definitions_text
from tests.ir import examples
from tests.ir import test_large_graphs as large
from tests.runtime.features import random_configs
from tests.runtime.worlds import make_world

TYPES = {"user": int, "ad": int, "price": float, "clicked": int, "word": str, "seen": datetime.datetime}
log = f3.events("log", None, time="ts", types=TYPES)
ads = f3.table("ads", None, key="ad", types=TYPES | {"campaign": int})
week = log.by("user").window("7d")
flag, x, n = f3.request("flag", bool), f3.request("x", float), f3.request("n", int)
word, ids = f3.request("word", str), f3.request("ids", list[int])
AWKWARD = [
    *["class", "None", "sum", "float", "f3", "pd", "datetime", "features", "by", "lookup", "where", "_x", "__debug__"],
    *[
        "my-log",
        "2026",
        "order.total",
        " padded ",
        "größe",
        "\N{LATIN SMALL LIGATURE FI}",
        "日本",
        "%s{0}",
        "-1",
        "pd.x",
    ],
    *['say "it"', "it's", "'\"", "\\", "a\nb\r", '"""\nraise SystemExit\n"""', "\u202e\u2028\x1b[0m", "self", "source"],
]


def written(configs, *more):
    variables, text = {}, definitions_text(configs, *more)
    exec(text, variables)
    assert variables["features"] == list(configs)
    return text


def compiled(*exprs):
    return [f3.compile(f"f{place}", expr) for place, expr in enumerate(exprs)]


def names_of(source):
    return {node.id: name for name, it in source._f3_derived.items() for node in it._readings.nodes.values()}


def test_a_file():
    seen = log.by("ad").window("1d")
    joined = f3.derive(
        log, campaign=ads.lookup("campaign"), rate=seen.sum(log.clicked) / seen.count(), unused=log.ad + 1
    )
    joined = f3.derive(joined, is_popular=joined.rate > 0.1)
    ctr = week.sum(log.clicked) / (week.count() + 1)
    configs = [
        f3.compile("ctr", ctr, owner="ads", expect={"min": 0, "max_null_share": 0.5}),
        f3.compile("log_ctr", ctr.log1p(), description="How often the user clicked in a week, on a log scale. " * 2),
        f3.compile("in_campaign", joined.by("user", "campaign").where(joined.is_popular).window("30d").last(log.price)),
        f3.compile("campaign", ads.lookup("campaign").fill_null(0)),
    ]
    assert written(configs, names_of(joined), declarations(joined)) == EXPECTED


EXPECTED = '''\
"""Feature definitions, for `f3nb check`, `diff` and `apply`."""

import f3nb as f3

ads = f3.table("ads", None, key="ad", types={"ad": int, "campaign": int})
log = f3.events(
    "log",
    None,
    time="ts",
    types={"ad": int, "clicked": int, "price": float, "user": int},
)

ctr = (
    log.by("user").window("7d").sum(log.clicked)
    / (log.by("user").window("7d").count() + 1)
)
log = f3.derive(
    log,
    campaign=ads.lookup("campaign"),
    rate=log.by("ad").window("1d").sum(log.clicked) / log.by("ad").window("1d").count(),
)
log = f3.derive(log, is_popular=log.rate > 0.1)

features = [
    f3.compile("ctr", ctr, owner="ads", expect={"max_null_share": 0.5, "min": 0}),
    f3.compile(
        "log_ctr",
        ctr.log1p(),
        description=(
            "How often the user clicked in a week, on a log scale. How often the user "
            "clicked in a week, on a log scale. "
        ),
    ),
    f3.compile(
        "in_campaign",
        log.by("user", "campaign").where(log.is_popular).window("30d").last(log.price),
    ),
    f3.compile("campaign", ads.lookup("campaign").fill_null(0)),
]
'''


def test_every_operator_together_and_alone():
    configs = list(examples.configs().values())
    assert max(map(len, written(configs).splitlines())) <= 88
    for config in configs:
        written([config])
    written([])


@pytest.mark.parametrize("seed", range(8))
def test_random_features(seed):
    world, rng = make_world(0), random.Random(seed)
    configs = random_configs(world, seed, depth=2 + seed % 3)
    of_events = [node for config in configs for node in config.nodes if node.source and node.op != "column"]
    names = {
        node.id: rng.choice(["x", "value", "User", *AWKWARD]) for node in of_events if seed % 2 and rng.random() < 0.3
    }
    declared = {**declarations(world.log), **declarations(world.ads)} if seed % 4 > 1 else {}
    text = written(configs, names, declared)
    assert text == definitions_text([f3.Config.from_json(config.to_json()) for config in configs], names, declared)


def test_constants_keep_their_values_and_types():
    times = [pd.Timestamp("2026-01-01 10:00:00.000000001+02:00"), datetime.date(1, 1, 1), datetime.date(9999, 12, 31)]
    numbers = [0, -1, 1.0, -0.0, 0.1, 5e-324, 1e308, 2**53, 2.0**53, 2**53 + 1, 2**64 - 1, -(2**63), 2.0**80, True]
    exprs = [x == float("nan"), x + float("inf"), week.count(float("nan")), log.by().window(since=pd.NaT).count()]
    for time in times:
        exprs += [f3.now < time, time - f3.now, f3.now.isin([time]), f3.now.map({time: time}), f3.now.hash(7)]
    for it in numbers:
        exprs += [it - x, it**x, x == it, n.fill_null(it), flag.fill_null(it), f3.where(flag, it, None), x.isin([it])]
        exprs += [x.map({it: it}), x.clip(it), x.bucketize([it]), ids.fill_null([it, None]), ids.list.overlap([it])]
    exprs += [f3.now + pd.Timedelta(length) for length in ("1ns", "-49999D 23:59:59.999999999")]
    exprs += [ids.fill_null([]), ids.fill_null([None]), f3.where(flag, [], None), f3.where(flag, None, None)]
    exprs += [
        f3.where(flag, times, None),
        (-x) ** 2,
        -(x**2),
        x - (x - 1),
        (x > 1) == (x < 2),
        ~(flag & (flag | ~flag)),
    ]
    written(compiled(*exprs))


def test_constants_that_were_derived_columns():
    fixed = f3.derive(log, two=2, text="a", yes=True, nothing=None)
    exprs = [fixed.two, fixed.two.log(), fixed.two + 1, -fixed.two, week.last(fixed.text), week.sum(fixed.two)]
    written(compiled(*exprs, fixed.nothing, week.where(fixed.yes).count(), fixed.by("text", two=n).window().count()))


def test_keys_and_fields_of_derived_columns():
    first = f3.derive(log, half=log.price / 2, again=log.price / 2, new=f3.is_first(log.user), ad_of=ads.lookup("ad"))
    second = f3.derive(
        first,
        whole=f3.request("half", int),
        bucket=f3.request("ad_of", int).hash(9),
        by_flag=ads.lookup("price", ad=f3.request("new", bool)),
        epoch=f3.request("ts", int),
        as_text=f3.request("user", str),
        today=log.by("user").window(since=f3.now.floor("day")).count(),
        alike=first.by("half").window().count(),
    )
    exprs = [week.last(column) for column in second._f3_derived.values()]
    exprs += [first.by("half", "again").window().count(), second.by("epoch", "as_text", "ad_of").window().count()]
    written(compiled(*exprs))
    written(compiled(*exprs), names_of(second))


def test_several_declarations_of_one_name():
    logs = [
        log,
        f3.events("log", None, time="seen", types=TYPES),
        f3.events("log", None, time="ts", known_at="seen", types=TYPES),
        f3.events("log", None, time="ts", types=TYPES | {"user": str, "price": int, "clicked": bool}),
    ]
    tables = [ads, f3.table("ads", None, key="ad", types={"ad": str, "price": int})]
    tables += [f3.table("log", None, key=["user", "ad"], time="ts", types=TYPES)]
    exprs = [table.lookup("price") for table in tables]
    for source in (f3.derive(each, half=each.ad // 2) for each in logs):
        window = source.by("user", "half").window()
        exprs += [window.last(source.price), window.max(source.price.fill_null(source.clicked))]
    written(compiled(*exprs))


def test_one_declaration_serves_all_the_ways_that_a_column_is_read():
    configs = compiled(week.sum(log.ad), week.last(log.ad), week.last(log.ad).fill_null(0.0), week.n_unique(log.ad))
    assert written(configs).count("f3.events") == 1
    summed = compiled(week.sum(log.clicked))
    assert '"clicked": float' in written(summed)
    assert '"clicked": int' in written(summed, {}, declarations(log))


@pytest.mark.parametrize("name", AWKWARD)
def test_any_name_or_text_stays_text(name):
    events = f3.events(name, None, time=f"{name}t", types={name: str, f"{name}T": int, f"{name}t": "datetime"})
    table = f3.table(name, None, key=name, types={name: str, "v": float})
    joined = f3.derive(events, **{f"{name}!": table.lookup("v")})
    window = joined.by(name, **{f"{name}!": n}).where(events[name] == name * 40).window()
    exprs = [
        window.sum(events[f"{name}T"]),
        table.lookup(name, **{name: word}).map({name: name}),
        f3.request(name, str),
    ]
    configs = [*compiled(*exprs), f3.compile("sum", exprs[0] + 1, description=f"{name} " * 50, owner=name)]
    assert all(line.isprintable() for line in written(configs, names_of(joined)).split("\n"))


def derived_chain(rounds):
    source = f3.derive(log, v0=log.price)
    for step in range(rounds):
        source = f3.derive(source, **{f"v{step + 1}": source.by("user").window().sum(source[f"v{step}"])})
    return week.sum(source[f"v{rounds}"]), None


@pytest.mark.parametrize(
    "shape", [large.chain, large.doubling, large.doubling_of_events, large.choices, large.looked_up_keys, derived_chain]
)
def test_length_grows_linearly(shape):
    small, big = (len(written(compiled(shape(rounds)[0]))) for rounds in (50, 200))
    assert big < 4.4 * small


def test_a_chain_3_000_deep():
    written(compiled(large.chain(3000)[0]))


def test_what_no_expression_gives_is_refused_by_name():
    whole = make_node("request", name="n", type="int")
    odd = make_config("odd", make_node("add", whole, whole))
    with pytest.raises(ConfigError, match="Feature 'odd' cannot be written as Python"):
        definitions_text([*compiled(x), odd])
