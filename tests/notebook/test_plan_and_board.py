import re

import numpy as np
import pandas as pd

import f3nb as f3
from f3nb.notebook import costs
from tests.notebook.helpers import CTR, LOG, SEEN
from tests.release.helpers import put_live


def test_the_plan_counts_searches_and_lists(notebook):
    notebook.define("seen", SEEN)
    notebook.define("ctr", CTR)
    notebook.define("rare", 'e.by().window().n_unique(e.price) + people.lookup("age")')
    plan, page = f3.workspace().plan, notebook.open("%f3plan")
    alone = sum(len(config.nodes) for config in plan.configs.values())
    assert f"3 features {alone} nodes if each ran alone {len(plan.nodes)} nodes in the plan" in page.text
    assert "The whole plan" in page.text
    assert "log.by('user') 2" in page.press("Most shared")
    assert re.search(r"rare \d+\.\d\d \w+ \S+n_unique\(log.price\) visits every event", page.press("Most costly"))
    assert f"{plan.select(sorted(plan.features)).slots} slots in all" in page.press("Buffer")
    assert "<img" in page.panel.body

    seen, ctr = plan.configs["seen"].id, plan.configs["ctr"].id
    listed = page.press("Instructions")
    assert re.search(rf"{seen[:8]} count .*? output 2", listed)
    assert ctr[:8] in listed
    assert ctr[:8] not in page.send("find", "seen")

    page.press("Graph")
    assert ctr in page.send("find", "CT")
    assert seen in page.send("find", seen[:5])
    assert "table people · rare" in page.send("find", "people")
    assert "No feature, source, derived column or ID matches" in page.send("find", "<zzz>")
    assert "1 feature 6 nodes" in notebook.open("%f3plan seen").text


def test_a_large_plan_draws_only_a_neighbourhood(notebook):
    by_user = notebook.shell.user_ns["e"].by("user")
    f3.workspace().define({f"seen_{hours}h": by_user.window(f"{hours}h").count().log1p() for hours in range(1, 201)})
    page = notebook.open("%f3plan")
    assert page.html.count('data-action="node"') == 7
    by = next(node for node in f3.workspace().plan.nodes if node.op == "by")
    assert "6 of its 200 readers" in page.send("find", by.id)
    assert "type more" in page.send("find", "seen_1")
    page.send("find", "")
    page.press("Instructions")
    assert "101 to 200 of" in page.press("Later")


def test_the_costliest_are_found_whatever_their_shape(notebook, monkeypatch):
    monkeypatch.setattr(costs, "_STEP_SECONDS", 0)
    rows = pd.DataFrame(
        {"ts": pd.to_datetime(range(100_000), unit="s"), "site": 1, "x": np.arange(100_000) * 7919 % 1000 + 1.0}
    )
    rows["user"] = rows.index // 2
    notebook.shell.push({"rows": rows[::500].assign(text=[f"{n} " * 3000 for n in range(200)])})
    notebook.run("%f3sample rows")
    log = f3.events("busy", rows, time="ts")
    sparse = {f"long_{n}": log.by("user").window(f"{n}d").quantile(log.x + n % 30, 0.5) for n in range(1, 91)}
    hot = log.by("site").where(log.x > 0).window("1h").quantile(log.x, 0.5)
    f3.workspace().define(sparse | {"hot": hot, "twice": hot * 2, "words": f3.request("text", str).str.split(" ")})
    page = notebook.open("%f3plan")
    page.press("Most costly")
    first, second = (re.sub("<[^>]*>", " ", row) for row in page.html.split("<tr>")[2:4])
    assert {first.split()[0], second.split()[0]} == {"hot,", "words"}
    assert re.search(r"hot, twice .* about 3,5\d\d events", page.text)
    assert "of 92 were timed" in page.text
    assert re.search(r"work long_90 \d.* about 0.0 events Aggregates", page.send("find", "long_90"))


def test_features_that_cannot_be_timed_are_named(notebook):
    far = f3.events("far", LOG, time="ts")
    registry = f3.workspace().registry
    registry.set_sample(LOG, {"far": LOG})
    put_live(registry, f3.compile("theirs", far.by("user").window("1d").count()))
    notebook.define("seen", SEEN)
    text = notebook.open("%f3plan").press("Most costly")
    assert re.search(r"work seen \d.* Not measured theirs: .*'far'", text)
    assert "node_" not in text


def test_search_applies_to_every_tab(notebook):
    for name, body in {"seen": SEEN, "ctr": CTR, "kinds": 'e.by("kind").window("1d").count()'}.items():
        notebook.define(name, body)
    notebook.define("more_kinds", "kinds.log1p() + 1")
    page = notebook.open("%f3plan")
    assert "log.by('user') 2 ctr, seen" in page.press("Most shared")
    assert "log.by('user')" not in page.send("find", "kinds")
    assert "log.by('kind') 2 kinds, more_kinds" in page.text
    assert "Nothing is shared" in page.send("find", "zzz")
    page.send("find", "more")
    assert "log.by('user')" not in page.press("Most costly")
    assert "more_kinds, kinds" in page.text
    narrow = re.search(r"The instructions behind .* (\d+) intermediate values", page.press("Buffer"))[1]
    assert 0 < int(narrow) < int(re.search(r"(\d+) intermediate values", page.press("Show all"))[1])


def test_the_plans_id_depends_only_on_its_features(terminal):
    terminal.define("seen", SEEN)
    terminal.define("ctr", CTR)
    first = terminal.run("%f3plan").split(":")[0]
    registry = f3.workspace().registry
    registry.set_sample(LOG, {"log": LOG})
    for config in f3.workspace().configs.values():
        put_live(registry, config)
        assert terminal.run("%f3plan").startswith(first)
    assert first == f"Plan {registry.plan().id[:8]}" == terminal.run("%f3plan seen ctr").split(":")[0]


def test_the_board_follows_the_registry_and_its_buttons_work(notebook):
    notebook.run("%f3registry team.db --no-worker")
    board = notebook.open("%f3board")
    notebook.define("seen", SEEN)
    notebook.define("ctr", CTR)
    notebook.run("%f3queue seen\n%f3queue ctr --priority 9")
    board.wait_for("2 in the queue")
    assert board.text.index("queued ctr") < board.text.index("queued seen") < board.text.index("Model lane")
    assert "ctr: release 2 is cancelled" in board.press("Cancel")

    f3.workspace().registry.work()
    notebook.define("seen", SEEN + " + 1")
    notebook.run("%f3queue seen")
    f3.workspace().registry.work()
    board.wait_for("%f3rollback seen --to 1")
    assert "score equals backfill" in board.text
    board.press("Roll back")
    assert notebook.states("seen") == ["live", "rolled_back"]
    assert "%f3export 'my export'" in board.press("Export", folder="my export")
    assert f3.load("my export").features == ("seen",)
    assert "needs a folder" in board.press("Export", folder=" ")
