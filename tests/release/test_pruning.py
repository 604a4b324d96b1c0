import json
import os
import threading
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import select

import f3nb as f3
from f3nb.cli import main
from f3nb.release.registry import same_rows
from f3nb.release.store import blobs, schema
from f3nb.release.store.database import Database
from f3nb.release.store.pruning import HOLD_SECONDS, prune
from f3nb.release.store.samples import Sample
from tests.release.helpers import DATA, LOG, REQUESTS, add_click_model, put_live, queue_of, ship, version


def store(registry, rows):
    return registry.store_sample(REQUESTS.head(rows), DATA)


def read_whole(registry, id):
    sample = Sample.from_blobs(id, partial(blobs.get_blob, registry._database))
    return [rows.to_arrow().num_rows for rows in (sample.requests, sample.data["log"], sample.data["ads"])]


def go_live(registry, config, sample):
    release, queue = registry.submit(config, sample=sample, priority=1000), queue_of(registry)
    return queue.finish(queue.claim(release.lane, "test", 60), [])


def stored_ids(registry):
    with registry._database.reading() as connection:
        return set(connection.scalars(select(schema.blobs.c.id)))


@contextmanager
def before_write(registry, number=0, action=None):
    """Acts ahead of one of the registry's writing transactions. Gives a list that grows with each."""
    database, writes = registry._database, []

    def writing():
        writes.append(None)
        if len(writes) == number:
            action()
        return Database.writing(database)

    database.writing = writing
    try:
        yield writes
    finally:
        del database.writing


def test_a_column_is_stored_once_whatever_comes_with_it(sqlite_registry):
    before = stored_ids(sqlite_registry)
    id = sqlite_registry.store_sample(REQUESTS[["ts"]], {"other": LOG[["price", "ts"]].rename(columns=str.upper)})
    assert stored_ids(sqlite_registry) - before == {id, blobs.HOLD + id}


def test_a_wide_sample_is_written_at_once_and_read_by_column(registry):
    wide = pd.DataFrame(np.arange(1200).reshape(2, 600)).add_prefix("c")
    with before_write(registry) as writes:
        id = registry.store_sample(REQUESTS[["ts"]], {"wide": wide})
    fetched = []
    sample = Sample.from_blobs(id, lambda blob: fetched.append(blob) or blobs.get_blob(registry._database, blob))
    assert sample.data["wide"].array("c599").to_pylist() == [599, 1199]
    assert (len(writes), len(fetched)) == (2, 3)


def test_only_what_nothing_needs_is_pruned(registry, location):
    earlier, live, cancelled, queued, unused = (store(registry, rows) for rows in range(10, 15))
    first, _ = go_live(registry, version("a", 1), earlier), go_live(registry, version("a", 2), live)
    add_click_model(registry, ["a"])
    registry.cancel(registry.submit(version("b"), sample=cancelled).id)
    waiting = registry.submit(version("c"), sample=queued)
    before, history = stored_ids(registry), registry.recent()

    planned = prune(registry._database, dry_run=True)
    assert stored_ids(registry) == before
    assert prune(registry._database) == planned
    assert set(planned.samples) == {earlier, cancelled}
    assert list(planned.kept_bytes) == ["default", "models", "unfinished", "live", "recent"]
    assert [read_whole(registry, id)[0] for id in (live, queued, unused)] == [11, 13, 14]
    assert prune(registry._database).freed_bytes == 0

    assert prune(Database(location, clock=lambda: time.time() + HOLD_SECONDS + 60)).samples == (unused,)
    assert prune(registry._database, aggressive=True).samples == (live,)
    assert registry.recent() == history
    assert registry.rollback("a").id == first.id
    assert ship(registry, version("a", 3)).checks[-1].name == "model clicks"
    assert (registry.live("a").digest, registry.live("c").id) == (version("a", 3).digest, waiting.id)


def test_a_removed_model_and_a_replaced_default_leave_nothing(registry):
    put_live(registry, version("a"))
    before = stored_ids(registry)
    add_click_model(registry, ["a"])
    registry.remove_model("clicks")
    registry.set_sample(REQUESTS.head(7), DATA)
    registry.set_sample(REQUESTS, DATA)
    assert len(prune(registry._database).samples) == 2
    assert stored_ids(registry) == before


def test_a_pruned_sample_is_refused_until_it_is_stored_again(registry):
    id, kept = store(registry, 50), store(registry, 51)
    waiting = registry.submit(version("a"), sample=kept)
    prune(registry._database, aggressive=True)
    with pytest.raises(f3.F3Error, match=f"Sample {id} was pruned .* Store it again"):
        registry.submit(version("a", 2), sample=id)
    assert registry.queue() == [waiting]
    assert not same_rows(registry, id, kept)
    assert store(registry, 50) == id
    assert ship(registry, version("a", 2), sample=id).state == "live"


@pytest.mark.parametrize("aggressive", [False, True])
@pytest.mark.parametrize("use", ["submit", "default", "model"])
def test_a_prune_between_any_two_writes_leaves_nothing_half_stored(registry, location, monkeypatch, use, aggressive):
    monkeypatch.setattr(blobs, "PART_BYTES", 4000)
    put_live(registry, version("a"))
    other, refusals = Database(location), []
    monkeypatch.setattr(other, "give_back_space", lambda: None)
    for step in range(1, 50):
        data = {**DATA, "log": LOG.assign(price=LOG["price"] + step)}
        try:
            with before_write(registry, step, partial(prune, other, aggressive=aggressive)) as writes:
                if use == "submit":
                    id = registry.submit(version("b", step), sample=registry.store_sample(REQUESTS, data)).sample
                elif use == "default":
                    id = registry.set_sample(REQUESTS, data)
                else:
                    add_click_model(registry, ["a"], data=data)
        except f3.F3Error as error:
            refusals.append(str(error))
            continue
        if use == "model":
            with registry._database.reading() as connection:
                id, file = connection.execute(select(schema.models.c.holdout, schema.models.c.file)).one()
            assert blobs.blob_id(blobs.get_blob(other, file)) == file
        assert read_whole(registry, id) == [1000, 2000, 200]
        if len(writes) < step:
            break
    assert 5 < step < 49
    assert bool(refusals) == aggressive
    assert all("was pruned" in refusal for refusal in refusals)


def test_pruning_beside_writers_loses_nothing(registry, location, monkeypatch):
    monkeypatch.setattr(blobs, "PART_BYTES", 4000)
    done, pruned = threading.Event(), []

    def keep_pruning():
        while not done.wait(0.01):
            pruned.extend(prune(Database(location)).samples)

    thread = threading.Thread(target=keep_pruning, daemon=True)
    thread.start()
    try:
        for step in range(1, 9):
            id = registry.store_sample(REQUESTS, {**DATA, "log": LOG.assign(price=LOG["price"] + step)})
            registry.submit(version("a", step), sample=id)
            assert read_whole(registry, id) == [1000, 2000, 200]
    finally:
        done.set()
        thread.join(60)
    assert len({*pruned, *prune(registry._database).samples}) == 7


def test_a_reader_does_not_hold_up_a_prune(registry):
    id = store(registry, 5)
    with registry._database.reading() as connection:
        connection.execute(select(schema.registry)).all()
        assert prune(registry._database, aggressive=True).samples == (id,)


def test_a_sample_of_a_newer_format_is_neither_read_nor_pruned(sqlite_registry):
    id = blobs.put_sample(sqlite_registry._database, [b"a column", b'{"format": 3}'])
    sqlite_registry.submit(version("a"), sample=id)
    for action in (lambda: prune(sqlite_registry._database), lambda: read_whole(sqlite_registry, id)):
        with pytest.raises(f3.F3Error, match=r"format 3.*Upgrade f3nb"):
            action()
    assert blobs.get_blob(sqlite_registry._database, blobs.blob_id(b"a column"))


def test_the_command_says_what_it_freed_and_the_file_shrinks(tmp_path, capsys):
    def run(*flags):
        assert main(["prune", "--registry", str(tmp_path / "r.db"), *flags]) == 0
        return capsys.readouterr().out

    def on_disk():
        return sum(map(os.path.getsize, tmp_path.iterdir()))

    assert main(["prune", "--registry", str(tmp_path / "r.db")]) == 1
    registry = f3.Registry(tmp_path / "r.db")
    large = registry.set_sample(REQUESTS, {"log": {"x": np.random.default_rng(0).random(400_000)}})
    registry.set_sample(REQUESTS, DATA)
    assert run("--dry-run").startswith("Would delete 1 sample and free 3.")
    record = json.loads(run("--dry-run", "--json"))
    assert (record["dry_run"], record["samples"], list(record["kept_bytes"])) == (True, [large], ["default"])
    assert on_disk() > record["freed_bytes"] > 3e6
    assert run().startswith("Deleted 1 sample and freed 3.")
    assert on_disk() < 0.5e6
    assert run().startswith("Nothing to prune.\nKept ")
