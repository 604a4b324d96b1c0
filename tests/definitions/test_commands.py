import contextlib
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import f3nb as f3
from f3nb.cli import main
from f3nb.definitions.loading import load_definitions
from tests.definitions.helpers import SOURCES, define, write
from tests.release.helpers import DATA, LOG, REQUESTS, add_click_model, put_live, states, version

RATE = "f3.compile('rate', {}log.by('user').window('7d').mean(log.clicked).fill_null(0.5), owner='ads')"


@pytest.fixture
def registry():
    registry = f3.Registry(".f3nb/registry.db")
    registry.set_sample(REQUESTS, DATA)
    return registry


@pytest.fixture
def run(capfd):
    def run(command, code=0):
        assert main(command.split()) == code
        out, err = capfd.readouterr()
        if "--json" not in command:
            return out + err
        result = json.loads(out)
        assert list(result) == ["ok", "features", "errors", "notes"]
        assert result["ok"] == (code == 0)
        return result

    return run


def column(result, key):
    return {record["name"]: record[key] for record in result["features"]}


def live(registry, text):
    define("a.py", text)
    put_live(registry, *load_definitions(["defs"]).configs.values())


def dump():
    with contextlib.closing(sqlite3.connect(".f3nb/registry.db")) as connection:
        return list(connection.iterdump())


def test_diff_says_what_changed_and_which_models_it_touches(registry, run):
    put_live(registry, version("unowned"), version("theirs", owner="ranking"))
    live(registry, f"all = [spend('same'), spend('old', '2d'), spend('told'), {RATE.format('')}]")
    add_click_model(registry, ["rate"])
    assert run("diff defs") == "4 unchanged\n"
    rate = RATE.format("").replace("7d", "14d")
    define(
        "a.py", f"print('hello')\nall = [spend('same'), spend('new', '2d'), spend('told', description='Hi.'), {rate}]"
    )
    result = run("diff defs --json", code=1)
    assert column(result, "change") == {"new": "added", "old": "missing", "rate": "changed", "told": "changed"}
    assert column(result, "models") == {"new": [], "old": [], "rate": ["clicks"], "told": []}
    shown = run("diff defs", code=1)
    for words in ["rate  defs/a.py:3", "window 7d → 14d", "models: clicks", "no value changes", "same as old"]:
        assert words in shown


def test_check_runs_every_check_and_stores_nothing(registry, run):
    put_live(registry, version("theirs", owner="ranking"))
    live(registry, f"all = [spend('same'), {RATE.format('')}]")
    add_click_model(registry, ["rate"])
    define("a.py", f"all = [spend('same'), spend('theirs'), spend('low', expect={{'max': 0}}), {RATE.format('1 - ')}]")
    LOG.head(900).to_parquet("log.parquet")
    before = dump()
    result = run("check defs --json --requests log.parquet --data log=log.parquet", code=1)
    assert column(result, "status") == {"low": "fail", "rate": "fail", "same": "pass", "theirs": "warn"}
    assert {"rows": 900} in [check["figures"] for check in column(result, "checks")["same"]]
    shown = run("check defs --changed", code=1)
    for words in ["Model 'clicks' would suffer", "warn  ownership", "2 fail, 1 unchanged, 1 warn"]:
        assert words in shown
    assert dump() == before


def test_check_with_its_own_sample_needs_no_registry(run):
    wrong_time = "f3.events('log', None, time='at', types={'user': int}).by('user').window('1d').count()"
    define("a.py", f"all = [f3.compile('a', {wrong_time}), spend('b')]")
    LOG.to_parquet("log.parquet")
    result = run("check defs --json --requests log.parquet --data log=log.parquet", code=1)
    assert column(result, "status") == {"a": "fail", "b": "pass"}
    assert "no registry at" in result["notes"][0]
    assert not Path(".f3nb").exists()


def test_applying_again_changes_nothing(registry, run):
    define("a.py", "all = [spend('a'), spend('b')]")
    assert "f3nb worker" in run("apply defs")
    before = dump()
    assert column(run("apply defs --json"), "state") == {"a": "queued", "b": "queued"}
    assert "is queued with this version" in run("diff defs", code=1)
    assert dump() == before
    assert column(run("apply defs --wait --json"), "release") == {"a": 1, "b": 2}
    before = dump()
    assert run("apply defs --wait --prune") == "2 unchanged\n"
    assert dump() == before


def test_no_bad_definition_blocks_another(registry, run):
    live(registry, "x = spend('back')")
    live(registry, "x = spend('back', '2d')")
    registry.rollback("back")
    bad = "f3.compile('bad', log.prise)"
    define("a.py", f"all = [spend('back', '2d'), spend('good'), {bad}, spend('low', expect={{'max': 0}})]")
    define("b.py", "all = [spend('twice'), spend('twice', '2d')]")
    define("c.py", "def (")
    result = run("check defs --json", code=1)
    assert column(result, "status") == {"back": "fail", "good": "pass", "low": "fail"}
    places = [(error["path"], error["line"], error["feature"]) for error in result["errors"]]
    assert places == [("defs/a.py", 2, None), ("defs/c.py", 2, None), ("defs/b.py", 2, "twice")]
    assert "rolled back" in column(run("diff defs --json", code=1), "notes")["back"][0]
    result = run("apply defs --wait --json", code=1)
    assert column(result, "state") == {"back": "refused", "good": "live", "low": "rejected"}
    assert column(run("apply defs/a.py --force --json", code=1), "state") == {"back": "queued", "low": "queued"}


@pytest.mark.parametrize("broken", ["def (", "b = spend('b', 'never')", "b = [spend('b'), spend('b', '2d')]"])
def test_prune_spares_what_failed_to_load(registry, run, broken):
    live(registry, "all = [spend('a'), spend('b')]")
    define("a.py", "a = spend('a')")
    define("b.py", broken)
    assert run("diff defs --json", code=2)["features"] == []
    run("apply defs --prune", code=1)
    run("apply defs/a.py typo.py --prune", code=1)
    assert registry.plan().features == ("a", "b")


def test_prune_retires_only_what_it_may(registry, run):
    put_live(registry, version("unowned"), version("theirs", owner="ranking"))
    live(registry, f"all = [*map(spend, ['kept', 'gone', 'moving', 'zed']), {RATE.format('')}]")
    add_click_model(registry, ["rate"])
    registry.submit(version("moving", owner="ranking"))
    define("a.py", "all = [spend('kept'), spend('plain', owner='')]")
    assert "no longer defined: 4" in run("apply defs")
    expected = {"gone": "retired", "moving": "refused", "plain": "queued", "rate": "refused", "zed": "retired"}
    assert column(run("apply defs --prune --json", code=1), "state") == expected
    assert registry.plan().features == ("kept", "moving", "rate", "theirs", "unowned")


@pytest.mark.parametrize(
    "text",
    ["x = spend('b'); x = 1", "spend('b')", "class Team: b = spend('b')", "all = {spend('b'): 1}"],
)
def test_a_config_that_no_variable_holds_is_named_and_counts_as_missing(registry, run, text):
    live(registry, "all = [spend('a'), spend('b')]")
    define("a.py", f"a = spend('a')\n{text}")
    assert "so left out: b (defs/a.py:3)" in run("diff defs", code=1)
    run("apply defs --prune")
    assert registry.plan().features == ("a",)


def test_building_on_another_owners_feature_prunes_none_of_theirs(registry, run):
    define("theirs/base.py", "base = spend('base', owner='ranking')")
    define("theirs/other.py", "other = spend('other', owner='ranking')")
    live(registry, "gone = spend('gone')")
    define("a.py", "from theirs.base import base\na = f3.compile('a', base.expr + 1, owner='ads')")
    run("apply defs/a.py --prune --wait")
    assert registry.plan().features == ("a", "base", "other")


def test_a_config_from_a_library_names_no_owner(monkeypatch):
    write("site/their_library.py", SOURCES + "base = spend('base', owner='ranking')")
    monkeypatch.syspath_prepend("site")
    define("a.py", "from their_library import base\na = spend('a')")
    assert load_definitions(["defs"]).owners == {"ads"}
    del sys.modules["their_library"]


def test_a_handover_prunes_none_of_the_new_owners_features(registry, run):
    put_live(registry, version("theirs", owner="ranking"))
    live(registry, "all = [spend('a'), spend('b')]")
    define("a.py", "all = [spend('a'), spend('b', owner='ranking')]")
    for _ in range(2):
        assert "only in features that had another owner" in run("apply defs --prune --wait", code=1)
    assert registry.plan().features == ("a", "b", "theirs")
    define("a.py", "all = [spend('a'), spend('b', owner='ranking'), spend('c', owner='ranking')]")
    run("apply defs --prune --wait")
    assert registry.plan().features == ("a", "b", "c")


def test_a_reader_that_leaves_early_gets_no_traceback(registry):
    define("a.py", "a = spend('a')")
    command = [sys.executable, "-m", "f3nb", "diff", "defs", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.wait(120), process.stderr.read()) == (141, b"")


def test_check_needs_no_registry_in_postgres_either(new_database, run):
    define("a.py", "a = spend('a')")
    LOG.to_parquet("log.parquet")
    where = f"defs --registry {new_database()}"
    assert "as if nothing were live" in run(f"check {where} --requests log.parquet --data log=log.parquet")
    assert "no registry at" in run(f"diff {where}", code=2)


def test_a_reverted_change_does_not_go_live_but_a_colleagues_does(registry, run, monkeypatch):
    live(registry, "all = [spend('a'), spend('b')]")
    define("a.py", "all = [spend('a', '2d'), spend('b')]")
    run("apply defs")
    with monkeypatch.context() as colleague:
        colleague.setenv("F3NB_AUTHOR", "ads")
        registry.submit(version("b", owner="ads"))
    define("a.py", "all = [spend('a'), spend('b')]")
    assert "b: Release 4, by ads, is queued with another version." in run("diff defs")
    run("apply defs")
    assert (states(registry, "a"), states(registry, "b")) == (["live", "cancelled"], ["live", "queued"])


def test_retire(registry, run):
    live(registry, f"all = [spend('spend'), {RATE.format('')}]")
    add_click_model(registry, ["rate"])
    assert "Did you mean 'spend'" in run("retire spent", code=1)
    assert "consumed by 'clicks'" in run("retire rate --json", code=1)["errors"][0]["message"]
    assert column(run("retire spend --reason Unused. --json"), "reason") == {"spend": "Unused."}
    assert "f3nb rollback spend" in run("retire spend")
    assert registry.plan().features == ("rate",)


@pytest.mark.parametrize(("command", "code"), [("check", 1), ("diff", 2), ("apply", 1), ("retire", 1)])
def test_an_error_is_json_too(run, command, code):
    define("a.py", "a = spend('a')")
    (error,) = run(f"{command} defs --registry typo.db --json", code=code)["errors"]
    assert "no registry at" in error["message"]
    assert not Path("typo.db").exists()


@pytest.mark.parametrize("command", ["check", "apply"])
def test_checks_need_a_sample(run, command):
    f3.Registry(".f3nb/registry.db")
    define("a.py", "a = spend('a')")
    assert "--requests and --data" in run(f"{command} defs", code=1)


def test_a_branch_is_applied_as_shadows_and_promoted_by_its_merge(registry, run):
    live(registry, "a = spend('a')")
    branch = "a, b = spend('a', '2d'), spend('b')"
    define("a.py", branch)
    assert "Give one of them" in run("apply defs --shadow --prune", 1)
    assert column(run("apply defs --shadow --json"), "release") == {"a": 2, "b": 3}
    assert "is queued as a shadow with this version" in run("diff defs --shadow", 1)
    define("a.py", "a = spend('a')")
    assert run("apply defs --json")["features"] == []
    define("a.py", branch)
    assert column(run("apply defs --shadow --wait --json"), "state") == {"a": "shadow", "b": "shadow"}

    revision = registry.revision()
    assert "2 unchanged" in run("apply defs --shadow")
    assert "2 unchanged" in run("diff defs --shadow")
    assert "is the shadow with this version, so apply promotes it" in run("diff defs", 1)
    assert registry.revision() == revision
    assert column(run("apply defs --wait --json"), "state") == {"a": "live", "b": "live"}
    assert states(registry, "a") == ["superseded", "live"]
