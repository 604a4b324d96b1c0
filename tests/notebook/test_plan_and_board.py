import re

import f3nb as f3
from tests.notebook.helpers import CTR, SEEN


def test_the_plan_counts_searches_and_lists(notebook):
    notebook.define("seen", SEEN)
    notebook.define("ctr", CTR)
    notebook.define("rare", 'e.by().window().n_unique(e.price) + people.lookup("age")')
    plan, page = f3.workspace().plan, notebook.open("%f3plan")
    alone = sum(len(config.nodes) for config in plan.configs.values())
    assert f"3 features {alone} nodes if each ran alone {len(plan.nodes)} nodes in the plan" in page.text
    assert "The whole plan" in page.text
    assert "log.by('user') 2" in page.press("Most shared")
    assert re.search(r"n_unique\(log.price\) visits every event \d+\.\d\d", page.press("Most costly"))
    assert f"{plan.slots} slots in all" in page.press("Buffer")
    assert "<img" in page.panel.body

    seen, ctr = plan.configs["seen"].id, plan.configs["ctr"].id
    listed = page.press("Instructions")
    assert re.search(rf"{seen[:8]} count .*? output 0", listed)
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
