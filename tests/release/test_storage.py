import datetime
from functools import partial

import pandas as pd
import polars as pl
import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config as AlembicConfig
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import func, select, text, update

import f3nb as f3
from f3nb.release import RegistryError
from f3nb.release.store import blobs, schema
from f3nb.release.store.samples import Sample
from tests.release import postgres
from tests.release.helpers import DATA, LOG, REQUESTS, add_click_model, put_live, ship, version


def execute(registry, statement):
    with registry._database.writing() as connection:
        result = connection.execute(statement)
        return result.scalar() if result.returns_rows else None


def test_the_migrations_build_the_schema(registry):
    with registry._database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
    settings = AlembicConfig()
    settings.set_main_option("script_location", "f3nb.release.store:migrations")
    assert ScriptDirectory.from_config(settings).get_current_head() == schema.NEWEST_MIGRATION


def test_a_newer_registry_is_refused(registry, location):
    execute(registry, text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '99'"))
    with pytest.raises(RegistryError, match="Upgrade f3nb"):
        f3.Registry(location)
    with pytest.raises(RegistryError, match="Upgrade f3nb"):
        registry.submit(version("opened_before_the_migration"))


def test_a_registry_that_must_exist_is_not_created(location, tmp_path):
    for _ in range(2):
        with pytest.raises(RegistryError, match="no registry at"):
            f3.Registry(location, create=False)
    assert list(tmp_path.iterdir()) == []
    f3.Registry(location).configure(parity_rows=2)
    assert f3.Registry(location, create=False).settings().parity_rows == 2


def test_the_database_holds_the_invariants(registry):
    put_live(registry, version("a", 1), version("a", 2))
    for statement in [update(schema.transitions).values(actor="nobody"), schema.transitions.delete()]:
        with pytest.raises(RegistryError, match="append-only"):
            execute(registry, statement)
    for state in ("live", "queued"):
        with pytest.raises(RegistryError, match=r"(?i)unique"):
            execute(registry, update(schema.releases).values(state=state))


def test_samples_are_stored_once_by_content(registry, tmp_path):
    count = partial(execute, registry, select(func.count()).where(~schema.blobs.c.id.startswith(blobs.HOLD)))
    before, default = count(), registry.submit(version("a")).sample
    LOG.to_parquet(tmp_path / "log.parquet")
    assert registry.store_sample(REQUESTS.copy(), {"ads": DATA["ads"], "log": tmp_path / "log.parquet"}) == default
    narrow = pl.from_pandas(LOG.astype({"user": "int8"}))
    assert registry.store_sample(REQUESTS, {**DATA, "log": narrow}) == default
    assert count() == before
    other = registry.store_sample(pl.from_pandas(REQUESTS.head(5)), DATA)
    assert count() == before + len(REQUESTS.columns) + 1
    assert (registry.submit(version("b"), sample=other).sample, registry.submit(version("c")).sample) == (
        other,
        default,
    )


def test_samples_come_back_exact_from_many_parts(registry, monkeypatch):
    monkeypatch.setattr(blobs, "PART_BYTES", 300)
    rows = pd.DataFrame(
        {
            "ts": pd.to_datetime([1, 2], unit="ns").tz_localize("Asia/Tokyo"),
            "id": pd.array([2**64 - 1, None], "UInt64"),
            "kind": pd.Categorical(["", None]),
            "day": [datetime.date(2026, 1, 1), None],
        }
    )
    id = registry.store_sample(rows, {"rows": rows}, label="id")
    stored, given = Sample.from_blobs(id, partial(blobs.get_blob, registry._database)), Sample(rows, {"rows": rows})
    assert [stored.field(name) for name in rows] == [given.field(name) for name in rows]
    assert stored.data["rows"].to_arrow().to_pylist() == given.data["rows"].to_arrow().to_pylist()
    assert (stored.time, stored.label) == ("ts", "id")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((REQUESTS.head(0), DATA), {}, "no request rows"),
        ((REQUESTS, LOG), {}, "map source names"),
        ((REQUESTS, DATA), {"time": "when"}, "'when'"),
        ((REQUESTS, DATA), {"label": "click"}, "Did you mean 'clicked'"),
        ((REQUESTS, DATA), {"label": REQUESTS["clicked"]}, "names of columns"),
        ((REQUESTS.head(1).assign(y=[[1]]), DATA), {"label": "y"}, "Column 'y'"),
    ],
)
def test_bad_samples_are_refused(sqlite_registry, arguments, options, message):
    with pytest.raises(f3.F3Error, match=message):
        sqlite_registry.set_sample(*arguments, **options)


def test_a_stored_csv_is_read_in_whichever_type_a_feature_pins(sqlite_registry, tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("ts,zip,code,paid,day\n2026-01-01,123,007,yes,20260101\n2026-01-02,124,010,no,20260102\n")
    types = {"zip": str, "code": int, "paid": bool, "day": "datetime"}
    source = f3.events("log", path, time="ts", types=types)
    configs = [f3.compile(name, source.by().window().last(source[name])) for name in types]
    configs += [f3.compile(f"own_{name}", f3.request(name, type_)) for name, type_ in types.items()]
    id = sqlite_registry.set_sample(path, {"log": path})
    stored = Sample.from_blobs(id, partial(blobs.get_blob, sqlite_registry._database))
    expected = f3.Runtime(f3.link(configs), {"log": path}).backfill(path)
    assert f3.Runtime(f3.link(configs), stored.data).backfill(stored.requests).equals(expected)
    sqlite_registry.submit_many(configs)
    sqlite_registry.work()
    assert sqlite_registry.counts() == {"live": 8}


def test_an_unreadable_column_fails_only_the_features_that_read_it(sqlite_registry):
    requests = REQUESTS.head(2).assign(mixed=[1, "a"], nested=[{}, {}], items=[[1], [2]], empty=None)
    sqlite_registry.set_sample(requests, {})
    for name, state in [("mixed", "rejected"), ("nested", "rejected"), ("items", "rejected"), ("empty", "live")]:
        release = ship(sqlite_registry, f3.compile(name, f3.request(name, int)))
        assert release.state == state
        assert state == "live" or f"Column {name!r}" in release.reason


def test_settings_are_shared_and_add_up(registry, location):
    registry.configure(min_hit_share=0.9)
    registry.configure(check_timeout=datetime.timedelta(minutes=90), fail_on=["lookups"])
    settings = f3.Registry(location).settings()
    assert (settings.min_hit_share, settings.check_timeout, settings.fail_on) == (0.9, "1h30m", ("lookups",))


def test_a_snapshot_parses_only_what_is_new_and_isolates_damage(registry, location):
    b, a = put_live(registry, version("b"), version("a"))
    before = registry.snapshot()
    assert (list(before.configs), before.releases) == (["a", "b"], {"a": a.id, "b": b.id})
    put_live(registry, version("b", 2))
    assert registry.plan().configs["a"] is before.configs["a"]
    execute(registry, update(schema.configs).where(schema.configs.c.digest == a.digest).values(json="{"))
    fresh = f3.Registry(location)
    assert (fresh.plan(errors="isolate").features, list(fresh.snapshot().failures)) == (("b",), ["a"])
    with pytest.raises(f3.F3Error, match="'a' cannot be loaded"):
        fresh.plan()


def test_export_of_everything_or_of_one_model(registry, tmp_path):
    put_live(registry, *map(version, "cab"))
    add_click_model(registry, ["c", "a"])
    assert registry.export(tmp_path / "all").id == f3.load(tmp_path / "all").id == registry.plan().id
    registry.export(tmp_path / "one", model="clicks")
    assert f3.load(tmp_path / "one").features == ("a", "c")
    with pytest.raises(f3.F3Error, match="Did you mean 'clicks'"):
        registry.export(tmp_path / "one", model="click")


def test_passwords_are_never_shown(postgres_url):
    shown = [repr(f3.Registry(postgres_url))]
    closed_port = f"127.0.0.1:{postgres.free_port()}"
    for url in [
        postgres_url.replace(postgres.PASSWORD, "wrong-sesame"),
        f"postgresql://f3nb@{closed_port}/f3?password=open-sesame",
        f"postgresql://f3nb:open@sesame@{closed_port}/f3",
        "postgresql://f3nb:open-sesame/f3",
        f"postgresql:/f3nb:open-sesame@{closed_port}/f3",
        f"host=127.0.0.1 port={postgres.free_port()} password=open-sesame",
        f"mysql://f3nb:open-sesame@{closed_port}/f3",
    ]:
        with pytest.raises(RegistryError) as caught:
            f3.Registry(url)
        shown.append(str(caught.value))
        assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert "127.0.0.1" in shown[0]
    assert not any("sesame" in message for message in shown)


def test_unusable_paths_are_named(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    for path in [tmp_path / "notes.txt", tmp_path / "notes.txt" / "f3.db", tmp_path]:
        with pytest.raises(RegistryError, match=str(tmp_path)):
            f3.Registry(path)
    with pytest.raises(RegistryError, match="in memory"):
        f3.Registry("sqlite://")
    assert (tmp_path / "notes.txt").read_text().startswith("Not a database.")


def test_a_path_and_its_url_are_one_registry(tmp_path):
    path = tmp_path / "a 100% odd name.db"
    f3.Registry(path).configure(parity_rows=2)
    assert f3.Registry(f"sqlite:///{path}").settings().parity_rows == 2
