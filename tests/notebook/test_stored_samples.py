import f3nb as f3
from f3nb.release.store.pruning import prune
from tests.notebook.helpers import LOG, REQUESTS, SEEN
from tests.release.test_pruning import stored_ids


def test_queuing_stores_no_column_twice_however_it_is_read(terminal):
    LOG.assign(code=LOG["user"].map("{:03}".format), whole=LOG["user"] * 1.0).to_csv("log.csv", index=False)
    terminal.run("%f3registry r.db --no-worker\n%f3sample requests")
    registry = f3.workspace().registry
    registry.set_sample(REQUESTS, {"log": "log.csv"})
    before = stored_ids(registry)
    for number, types in enumerate(['{"code": str, "whole": int}', '{"code": int, "whole": float, "clicked": bool}']):
        terminal.run(f'e = f3.events("log", "log.csv", time="ts", types={types})')
        for column in ("code", "whole", "clicked"):
            terminal.define(f"{column}_{number}", f'e.by("user").window("1d").last(e.{column})')
            terminal.run(f"%f3queue {column}_{number}")
    samples = {release.sample for release in registry.queue()}
    assert (stored_ids(registry) - before, len(samples)) == (samples, 3)


def test_a_rejected_release_is_not_retried_after_its_sample_was_pruned(terminal):
    terminal.define("seen --expect \"{'max': 0}\"", SEEN)
    assert "rejected" in terminal.run("%f3queue seen --wait")
    assert len(prune(f3.workspace().registry._database).samples) == 1
    assert "was rejected on this sample" in terminal.run("%f3queue seen")
    assert terminal.states("seen") == ["rejected"]
