"""Definitions from git and expressions from configs, which bring no rows into a notebook."""

TEAM = """
team_log = f3.events("log", None, time="ts", types={"user": int, "price": float})
orders = f3.events("orders", None, time="ts", types={"user": int})
spend = f3.compile("spend", team_log.by("user").window("1d").sum(team_log.price))
"""
NO_ROWS = "Source 'orders' is declared by types alone"


def test_they_run_on_the_notebooks_rows(notebook):
    notebook.run(TEAM)
    notebook.define("own", 'e.by("user").window("1d").sum(e.price).log1p()')
    notebook.define("typed", 'team_log.by("user").window("1d").sum(team_log.price).log1p()')
    assert "600" in notebook.card("built", "spend.expr.log1p()").text
    notebook.run("frame = f3.workspace().runtime.backfill(requests)")
    frame = notebook.shell.user_ns["frame"]
    assert frame["own"].sum() > 0
    assert frame["own"].equals(frame["typed"])
    assert frame["own"].equals(frame["built"])


def test_a_source_without_rows_fails_only_what_reads_it(notebook):
    notebook.run(TEAM)
    assert NO_ROWS in notebook.card("ordered", 'orders.by("user").window().count()').text
    assert NO_ROWS in notebook.mistake("f3.workspace().runtime")
    assert NO_ROWS in notebook.mistake("%f3queue ordered")
    assert NO_ROWS not in notebook.card("seen", 'e.by("user").window().count()').text
    notebook.run('rows = f3.events("orders", LOG, time="ts")')
    assert notebook.run("print(f3.workspace().runtime.backfill(requests)['ordered'].min() > 0)") == "True\n"


def test_a_config_whose_source_the_notebook_lacks(notebook):
    notebook.run('count = f3.compile("count", f3.events("orders", None, time="ts", types={}).by().window().count())')
    assert "No data was given for source 'orders'" in notebook.card("built", "count.expr + 1").text
