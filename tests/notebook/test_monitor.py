"""`%f3monitor`, and real traffic in a card's Diff tab."""

import re
import shutil

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import f3nb as f3
from f3nb.notebook import traffic
from tests.auditing import world
from tests.auditing.world import FAULT, REQUESTS, SALES
from tests.notebook import monitored
from tests.notebook.colleagues import old_button
from tests.notebook.monitored import DECLARE, IN_CENTS, SETUP, SHADOW
from tests.release.helpers import put_live, put_shadow, states, wave_through
from tests.s3 import PASSWORD, USER

pytest_plugins = ["tests.s3"]
FEW, DAY = REQUESTS[::3], pd.Timedelta("1D")


@pytest.fixture(scope="module")
def cents_log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cents")
    return world.serve(folder / "log", monitored.release(folder), IN_CENTS, FEW)


@pytest.fixture
def shop(tmp_path, cents_log):
    """A registry with the versions that `log` names."""
    shutil.copytree(cents_log, tmp_path / "log")
    return monitored.release(tmp_path)


def monitor(notebook, offline="IN_CENTS", line="log"):
    return notebook.open(f"{SETUP}{DECLARE.format(offline)}\n%f3monitor {line}")


def explained_values(page):
    """The figures above an explanation, by their names."""
    found = re.findall(r'<b><span class="f3-value">([^<]*)</span></b> <span>(\w+)</span>', page.html)
    return {name: float(value) for value, name in found}


def pictures(html):
    return html.count("<img")


def test_a_changed_unit_is_one_entry_whose_rows_are_explained(notebook, shop):
    page = monitor(notebook)
    assert re.search(r"✕ 1 problem .* 400 logged rows of 8 features.* sales.price changed its unit since", page.text)
    assert "5 features moved" in page.text
    assert all(name in page.text for name in monitored.PRICED)
    # The input, three features and two shadows.
    assert pictures(page.html) == pictures(page.saved) == 6

    page.send("feature", "spend_1d drift sales.price unit")
    request = FEW.iloc[-1]
    held = IN_CENTS[(IN_CENTS["user"] == request["user"]) & IN_CENTS["ts"].between(request["ts"] - DAY, request["ts"])]
    assert explained_values(page) == pytest.approx(dict.fromkeys(["served", "offline"], held["price"].sum()))
    assert f"{len(held)} events" in page.text
    assert "Each node's value" not in page.press("Close")
    assert "newest logged calls" not in page.send("feature", "spend_1d drift sales.price unit")
    assert "Each node's value" in page.send("feature", "spend_1d drift sales.price unit")


def test_a_mismatch_is_explained_for_the_version_that_served_it(notebook, shop):
    page = monitor(notebook, "SALES")
    assert re.search("1 problem .* sales.price differs from the offline data .* 5 features moved", page.text)
    put_live(shop, f3.compile("dearest_6h", f3.request("basket", float)))
    digest = shop.history("dearest_6h")[1].digest
    page.send("feature", f"dearest_6h mismatch sales.price offline data differs {digest}")
    assert "These rows of dearest_6h are of another version, and #12 is live now." in page.press("Explain")
    shown = explained_values(page)
    assert shown["served"] == pytest.approx(100 * shown["offline"])


def test_promote_and_roll_back_act_on_what_the_page_saw(notebook, shop):
    page = monitor(notebook)
    promote, roll_back = old_button(page, "Promote"), old_button(page, "Roll back")
    assert "dearest_6h: rolled back. Release 1 is live." in roll_back()
    assert ">Roll back<" not in page.html
    assert "has changed since you saw it" in roll_back()

    put_live(shop, f3.compile("visits_1d", f3.request("basket", float)))
    assert "has changed since you saw it" in promote()
    assert "Release 12 has gone live since these rows were logged" in page.text
    assert "release 10 is queued" in page.press("Promote")
    wave_through(shop)
    assert states(shop, "visits_1d") == ["superseded", "live", "superseded"]
    assert "No longer shadows: visits_1d (live)." in page.press("Refresh")

    notebook.run("%f3registry other.db --no-worker")
    page.wait_for("no longer follows")
    assert "f3-command" not in page.html


@pytest.mark.slow
def test_the_diff_tab_shows_a_shadow_on_real_traffic(notebook, shop):
    notebook.run(SETUP + DECLARE.format("IN_CENTS"))
    card = notebook.card("visits_1d", SHADOW)
    assert "To see it on real traffic, run %f3monitor LOG" in card.press("Diff")

    both = [shop.live("visits_1d").config, f3.compile("longer", shop.shadow("visits_1d").config.expr)]
    values = f3.Runtime(f3.link(both), world.data()).backfill(FEW)
    model = LinearRegression().fit(values[["visits_1d"]], 2 * values["visits_1d"])
    holdout = FEW.assign(y=2.0 * values["visits_1d"])
    shop.add_model("<i>twice</i>", model, features=["visits_1d"], holdout=holdout, label="y", data=world.data())
    notebook.run("%f3monitor log")
    card.wait_for("On real traffic")
    change = 2 * (values["longer"] - values["visits_1d"])
    assert "100% of 400 logged rows differ" in card.text
    assert f"<i>twice</i> {change.mean():.4g} {change.max():.4g}" in card.text
    assert "<i>twice" not in card.html
    assert "added to a call of" in card.text
    assert "no longer the shadow's version" not in card.text
    card.press("Explain")
    shown = explained_values(card)
    assert shown["live"] < shown["shadow"] == shown["offline"]

    edited = notebook.card("visits_1d", f"{SHADOW} + 1").press("Diff")
    assert "This draft is no longer the shadow's version" in edited
    assert "On the sample" in edited


def test_a_shadow_without_a_live_version_shows_its_own_distribution(notebook, shop):
    monitor(notebook)
    card = notebook.card("newcomer", 'sales.by("user").window().last_k(sales.shop, 3)')
    assert re.search("400 logged rows .* Its distribution list lengths", card.press("Diff"))
    assert pictures(card.html) == 1


@pytest.mark.slow
def test_a_card_reads_the_log_for_a_newer_shadow_only_when_asked(notebook, shop, monkeypatch):
    monitor(notebook)
    readings, compare = [], traffic.compare_shadow
    monkeypatch.setattr(traffic, "compare_shadow", lambda *given: readings.append(given) or compare(*given))
    put_shadow(shop, f3.compile("age", shop.feature("age") + 1))
    card = notebook.card("age", 'users.lookup("age") + 1')
    assert not readings
    assert "No row of it has been read" in card.press("Diff")
    world.serve("log", shop, IN_CENTS, REQUESTS[-20:])
    assert "No row of it has been read" in card.press("Diff")
    assert "100% of 20 logged rows differ" in card.press("Refresh")
    assert len(readings) == 2


@pytest.mark.slow
def test_all_is_well_only_if_everything_was_checked(notebook, shop):
    notebook.run(f'{SETUP}sales = f3.events("sales", SALES, time="ts")')
    world.serve("steady", shop, SALES, FEW[FEW["ts"] < FAULT])
    page = notebook.open("%f3monitor steady")
    assert re.search("partly checked .* Not recomputed: age. .*'users'", page.text)
    notebook.run(DECLARE.format("SALES"))
    assert "all is well" in page.press("Refresh")
    world.serve("steady", shop, IN_CENTS, FEW[FEW["ts"] >= FAULT])
    assert "sales.price differs from the offline data" in page.press("Refresh")
    page.panel.refresh()
    assert "sales.price differs from the offline data" in page.saved


def test_a_terminal_gets_text_and_clear_errors(terminal, shop):
    assert "There is no registry" in terminal.mistake("%f3monitor log")
    terminal.run(SETUP)
    assert re.search("source 'users'. Declare it.*f3.events", terminal.mistake("%f3monitor log"))
    terminal.run(DECLARE.format("IN_CENTS") + "\nfolder = 'log'")
    assert "There are no logged rows in" in terminal.mistake("%f3monitor nowhere")
    assert "since must be a time" in terminal.mistake("%f3monitor log --since yesteryear")
    said = terminal.run("%f3monitor {folder} --since '2026-03-31 00:00'")
    assert said.startswith(f"log: ✕ 1 problem\nRecomputed {(FEW['ts'] >= FAULT).sum()} logged rows")
    assert "sales.price: unit" in said
    assert terminal.run("%f3monitor log --until 2026-03-30").startswith("log: ✓ all is well")


@pytest.mark.slow
def test_the_secrets_of_a_url_are_not_shown(notebook, shop, s3, tmp_path):
    for file in (tmp_path / "log").glob("*.parquet"):
        s3.upload(file, f"log/{file.name}")
    notebook.shell.push({"url": s3.url("log").replace("://", f"://{USER}:{PASSWORD}@")})
    page, card = monitor(notebook, line="$url"), notebook.card("visits_1d", SHADOW)
    assert s3.url("log") in page.press("Refresh")
    assert s3.url("log") in card.press("Diff")
    assert PASSWORD not in f"{page.html}{card.html}{notebook.displayed}{notebook.mistake('%f3monitor $url/none')}"


@pytest.mark.slow
def test_the_page_stays_small_with_many_features_and_shadows(notebook, tmp_path):
    registry, sales = monitored.release(tmp_path, shadows=False), f3.events("sales", SALES, time="ts")
    spend = sales.by("user").window("6h").sum(sales.price)
    registry.submit_many(f3.compile(f"spend_{at}", spend + at) for at in range(250))
    registry.submit_many((f3.compile(f"new_{at}", spend - at) for at in range(10)), shadow=True)
    wave_through(registry)
    world.serve("log", registry, IN_CENTS, FEW)
    page = monitor(notebook)
    assert re.search(r"255 features moved.* and 252 more features .*\(52 not listed\).* and 6 more shadows", page.text)
    assert (pictures(page.saved), len(page.saved) < 300_000) == (8, True)
    page.press("Show the next 4")
    assert pictures(page.html) == 12
