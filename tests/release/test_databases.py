"""Databases as teams really have them: old, in another encoding, shared by roles, or behind a pooler."""

import os
import sqlite3
import uuid
from contextlib import contextmanager

import psycopg
import pytest
from alembic import command
from sqlalchemy import text

import f3nb as f3
from f3nb.release import RegistryError
from f3nb.release.store import schema
from f3nb.release.store.database import Database
from tests.release import postgres, processes
from tests.release.helpers import DATA, REQUESTS, add_click_model, path_of, put_live, put_shadow, ship, version


def old_registry_at(location, migration="1"):
    """A registry with one live feature, which has had no later migration."""
    upgrade = command.upgrade
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(command, "upgrade", lambda settings, _: upgrade(settings, migration))
        registry = f3.Registry(location)
    registry.set_sample(REQUESTS.head(5), {})
    put_live(registry, version("a"))
    assert version_of(registry) == migration
    return registry


def version_of(registry):
    with registry._database.reading() as connection:
        return connection.scalar(text(f"SELECT version_num FROM {schema.VERSION_TABLE}"))


def test_a_migrated_history_cannot_be_truncated_or_replaced(location):
    opened_before = old_registry_at(location)
    registry = f3.Registry(location)
    if location.startswith("postgresql"):
        statements = ["TRUNCATE f3nb_transitions", "TRUNCATE f3nb_releases CASCADE"]
    else:
        columns = "f3nb_transitions (id, release_id, at, state, actor, reason)"
        statements = [f"REPLACE INTO {columns} VALUES (1, 1, 0, 'live', 'nobody', '')"]
    for statement in statements:
        with pytest.raises(RegistryError, match="append-only"), registry._database.writing() as connection:
            connection.execute(text(statement))
    assert path_of(registry, opened_before.retire("a")) == ["queued", "validating", "live", "retired"]


@pytest.mark.parametrize("migration", ["1", "2"])
def test_roles_that_may_not_migrate_go_on_using_an_earlier_version(new_database, migration):
    url = new_database()
    owner = old_registry_at(url, migration)

    def open_with(rights):
        role = f"role_{uuid.uuid4().hex}"
        with psycopg.connect(url) as connection:
            connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{postgres.PASSWORD}'")
            connection.execute(f"GRANT {rights} ON ALL TABLES IN SCHEMA public TO {role}")
            connection.execute(f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role}")
        return f3.Registry(url.replace("f3nb:", f"{role}:"))

    reader, writer = open_with("SELECT"), open_with("SELECT, INSERT, UPDATE, DELETE")
    standby = f3.Registry(f"{url}?options=-cdefault_transaction_read_only%3Don")
    put_live(writer, version("b"))
    assert reader.plan().features == standby.plan().features == ("a", "b")
    assert reader.snapshot().shadows == {}
    with pytest.raises(RegistryError, match="cannot hold shadows"):
        writer.submit(version("c"), shadow=True)
    assert version_of(owner) == migration
    assert version_of(f3.Registry(url)) == schema.NEWEST_MIGRATION
    assert writer.retire("b").state == "retired"
    assert put_shadow(writer, version("c")) == [reader.shadow("c")]


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_registry_is_made_only_in_utf8_but_one_that_exists_opens(new_database, monkeypatch, encoding):
    url = new_database(encoding)
    for _ in range(2):
        with pytest.raises(RegistryError, match=f"{encoding}, but a registry needs UTF8"):
            f3.Registry(url)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "_check_encoding", lambda *_: None)
        old_registry_at(url)
    assert f3.Registry(url).retire("a", reason="Déjà vu.").reason.endswith("Déjà vu.")


def test_the_clients_encoding_does_not_matter(new_database, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    assert "東京" in old_registry_at(new_database()).retire("a", reason="東京").reason


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(RegistryError, match=r"needs SQLite 3\.35"):
        f3.Registry(tmp_path / "new" / "registry.db")
    assert list(tmp_path.iterdir()) == []


@contextmanager
def pooled(url, connections):
    if (program := postgres.find_pgbouncer()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PgBouncer is not installed.")
    with postgres.pgbouncer(program, url, connections) as pooled_url:
        yield pooled_url


@pytest.mark.slow
def test_workers_migrate_and_race_through_pgbouncer(new_database, actors):
    with pooled(new_database(), connections=2) as url:
        crowd = actors.take(3)
        for actor in crowd:
            actor.begin(processes.create, url)
        assert [actor.result() for actor in crowd] == [0, 0, 0]
        registry = f3.Registry(url)
        registry.set_sample(REQUESTS, DATA)
        for number, actor in enumerate(crowd):
            actor.begin(processes.submit_and_work, url, number, 4)
        for actor in crowd:
            actor.result()
        assert (registry.counts()["live"], registry.queue()) == (3 * 4 + 4 + 1, [])
        add_click_model(registry, ["contested"])
        release = ship(registry, version("contested", 9))
        assert (release.lane, release.state) == ("model", "live")


@pytest.mark.slow
def test_settings_hold_in_each_transaction_and_reach_no_other_client_of_pgbouncer(new_database):
    settings = "SELECT current_setting('transaction_isolation'), current_setting('idle_in_transaction_session_timeout')"
    direct = new_database()
    old_registry_at(direct)
    with pooled(direct, connections=1) as url, psycopg.connect(url, autocommit=True) as neighbour:
        neighbour.execute("SET default_transaction_isolation = 'serializable'")
        registry = f3.Registry(url)
        assert version_of(registry) == schema.NEWEST_MIGRATION
        with registry._database.writing() as connection:
            assert connection.execute(text(settings)).one() == ("read committed", "1min")
        for _ in range(10):
            registry.revision()
        assert neighbour.execute(settings).fetchone() == ("serializable", "0")
        assert neighbour.execute("SELECT count(*) FROM pg_prepared_statements").fetchone() == (0,)
        assert neighbour.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'").fetchone() == (0,)
