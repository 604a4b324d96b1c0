from pathlib import Path

import pandas as pd
import pytest

import f3nb as f3
from tests.notebook.helpers import CTR, LOG, REQUESTS, SEEN

V2 = SEEN.replace("1d", "2d")


def test_a_cell_becomes_an_export_with_the_same_values(terminal):
    terminal.run("%f3sample requests --label clicked")
    terminal.define("ctr", CTR)
    terminal.define("unreleased", SEEN)
    said = terminal.run("%f3queue ctr --wait --priority 3")
    assert "for the checks:\n  300 requests (ts, user, clicked)\n  600 rows of log (ts, clicked, user)\n" in said
    assert "ctr: release 1 is live" in said
    assert "Exported 1 live feature to out" in terminal.run("%f3export out")
    exported = f3.Runtime(f3.load("out"), {"log": LOG}).backfill(REQUESTS)
    assert exported.equals(f3.workspace().runtime.backfill(REQUESTS)[["ctr"]])
    assert f3.workspace().registry.live("ctr").priority == 3
    assert Path(".f3nb/registry.db").exists()
    with pytest.raises(f3.F3Error, match="Call set_sample"):
        f3.workspace().registry.submit(f3.workspace().configs["unreleased"])


def test_the_time_that_shows_a_late_outcome_is_stored_with_the_sample(terminal):
    terminal.run("%f3sample requests")
    terminal.shell.user_ns["rows"] = LOG.assign(clicked_at=LOG.ts + pd.Timedelta("1h"), due_at=LOG.ts.max())
    terminal.run('late = f3.events("late", rows, time="ts")')
    terminal.define("clicks", 'late.by("user").window("1d").sum(late.clicked)')
    said = terminal.run("%f3queue clicks --wait")
    assert "rows of late (ts, clicked, user, clicked_at)" in said
    assert "known_at='clicked_at'" in said


def test_run_all_is_idempotent(terminal):
    cells = ["%f3sample requests", '%%f3feature broken\nf3.request("absent", float) + 1', "%f3queue broken --wait"]
    for body in (SEEN, V2, SEEN.replace("1d", "3d")):
        cells += [f"%%f3feature seen\n{body}", "%f3queue seen --wait"]
    cells.append("%f3rollback seen")
    for cell in cells:
        terminal.run(cell)
    assert terminal.states("seen") == ["superseded", "live", "rolled_back"]
    assert terminal.states("broken") == ["rejected"]

    revision = f3.workspace().registry.revision()
    said = "".join(terminal.run(cell) for cell in cells)
    assert f3.workspace().registry.revision() == revision
    assert "'absent'" in said
    assert "is rolled back already" in said

    terminal.run("%f3queue seen --wait --force")
    terminal.run("%f3rollback seen --to 2")
    assert terminal.states("seen")[0] == "live"


def test_queuing_the_live_version_leaves_a_newer_one_in_the_queue(terminal):
    terminal.run("%f3registry --no-worker")
    for _ in range(2):
        terminal.define("seen", SEEN)
        terminal.run("%f3queue seen")
        if not f3.workspace().registry.live("seen"):
            f3.workspace().registry.work()
        terminal.define("seen", V2)
        terminal.run("%f3queue seen")
    assert terminal.states("seen") == ["live", "queued"]


def test_waiting_without_a_worker_says_what_it_waits_for(terminal, monkeypatch):
    terminal.define("seen", SEEN)
    terminal.define("twice", "seen * 2")
    assert "Registry team.db:" in terminal.run("%f3registry team.db --no-worker")
    monkeypatch.setattr("f3nb.notebook.magics.when_finished", lambda registry, releases: releases)
    said = terminal.run("%f3queue seen twice --wait")
    assert "f3nb worker" in said
    assert said.count("600 rows of log") == 1


def test_a_rolled_back_computation_stays_back_under_a_new_description(terminal):
    for body in (SEEN, V2):
        terminal.define("seen", body)
        terminal.run("%f3queue seen --wait")
    terminal.run("%f3rollback seen")
    terminal.define("seen", f'"Better words."\n{V2}')
    assert "not queued" in terminal.run("%f3queue seen --wait")
    assert terminal.states("seen") == ["live", "rolled_back"]


def test_edit_brings_back_the_released_cell(terminal):
    cell = f"%%f3feature seen --owner ads\n# a comment\n{SEEN}"
    terminal.run(cell)
    terminal.run("%f3queue seen --wait")
    terminal.define("seen", V2)
    offered = []
    terminal.shell.set_next_input = lambda text, replace: offered.append((text, replace))
    terminal.run("%f3edit seen")
    terminal.run("precious = 1\n%f3edit seen --release 1")
    assert offered == [(cell, True), (cell, False)]
    assert "no release 9" in terminal.mistake("%f3edit seen --release 9")


@pytest.mark.parametrize(
    "options",
    [
        "--expect limits",
        "--owner 'no --expect here' --expect limits",
        "--expect=limits --owner '#ads \"team\"'  # why",
        "--owner ads --expect \"limits | {'max': 1e9}\"",
    ],
)
@pytest.mark.parametrize("since", ["del limits", "limits = {'max': 1}"])
def test_edit_gives_a_cell_that_makes_the_same_config(terminal, options, since):
    terminal.run("limits = {'min': 0, 'max_null_share': 0.25}\n%f3registry --no-worker")
    terminal.run(f'%%f3feature seen {options}\n"Not --expect this."\n{SEEN}')
    terminal.run("%f3queue seen")
    offered = []
    terminal.shell.set_next_input = lambda text, replace: offered.append(text)
    terminal.run(f"{since}\n%f3edit seen")
    terminal.define("seen", V2)
    terminal.run(offered[0])
    assert f3.workspace().configs["seen"] == f3.workspace().registry.release(1).config
    assert f3.workspace().configs["seen"].expect["min"] == 0


def test_the_environment_names_the_registry_until_a_magic_does(terminal, monkeypatch):
    monkeypatch.setenv("F3NB_REGISTRY", "shared/team.db")
    terminal.define("seen", SEEN)
    for line in ("%f3export out", "%f3rollback seen"):
        assert "no registry at shared/team.db" in terminal.mistake(line)
    assert not list(Path().iterdir())
    assert "Created the registry shared/team.db" in terminal.run("%f3queue seen --wait")
    assert f3.Registry("shared/team.db").live("seen")
    assert "Registry other.db" in terminal.run("%f3registry other.db")


def test_the_environment_is_heeded_after_the_default_registry_was_used(terminal, monkeypatch):
    terminal.define("seen", SEEN)
    terminal.run("%f3queue seen --wait")
    monkeypatch.setenv("F3NB_REGISTRY", "team.db")
    assert "Created the registry team.db" in terminal.run("%f3queue seen --wait")
    assert f3.Registry("team.db").live("seen")
    terminal.run("%f3registry team.db")
    monkeypatch.setenv("F3NB_REGISTRY", "other.db")
    assert "Registry team.db" in terminal.run("%f3registry")


def test_a_mistyped_registry_says_that_it_is_new(terminal):
    terminal.define("seen", SEEN)
    terminal.run("%f3registry team.db --no-worker\n%f3queue seen")
    for _ in range(2):
        assert "It is new" in terminal.run("%f3registry taem.db")
    assert "It is new" not in terminal.run("%f3registry team.db")


def test_a_pinned_column_type_reaches_the_worker(terminal):
    Path("zips.csv").write_text("zip,size\n10001,1\n10002,2\n")
    terminal.run('zips = f3.table("zips", "zips.csv", key="zip", types={"zip": str})')
    terminal.run('%f3sample {"zip": ["10001"], "ts": ["2026-01-01"]}')
    terminal.define("size", 'zips.lookup("size")')
    assert "is live" in terminal.run("%f3queue size --wait")


def test_another_registry_and_no_worker(terminal):
    terminal.define("seen", SEEN)
    terminal.run("name = 'team'\n%f3registry {name}.db --no-worker")
    said = terminal.run("%f3queue seen")
    assert "release 1 is queued in the standard lane" in said
    assert "f3nb worker --registry team.db" in said
    assert "Standard lane:\n  seen: release 1 is queued" in terminal.run("%f3board")
    assert "Left out: 1 unfinished release" in terminal.run("%f3export out")
    assert not Path(".f3nb").exists()
    f3.Registry("team.db").work()
    assert "1 live feature" in terminal.run("%f3registry")
