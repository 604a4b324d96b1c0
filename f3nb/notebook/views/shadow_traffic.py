"""A shadow against the live version on logged rows, for the monitor and the card's Diff tab."""

from __future__ import annotations

import math

from markupsafe import Markup

from f3nb.auditing.shadows import Comparison, Effect
from f3nb.notebook.releasing import History
from f3nb.notebook.views import traffic_charts, values
from f3nb.notebook.views.logged_rows import Explaining, LoggedRow
from f3nb.notebook.views.markup import (
    caution,
    columns,
    figures,
    first_of,
    folded,
    join,
    note,
    percent,
    section,
    table,
    tag,
)
from f3nb.notebook.views.value_text import rounded
from f3nb.phrases import counted

_MOST_MODELS = 5


def show(view: Explaining, found: Comparison, history: History, *, fold_rows: bool = False) -> Markup:
    config, examples = found.release.config, found.examples
    chosen = [examples[at] for at in values.spread(len(examples))]
    rows = [LoggedRow(request, {"live": live, "shadow": shadow}) for request, live, shadow in chosen]
    drawn = {name: each for name, each in [("live", found.live), ("shadow", found.shadow)] if each is not None}
    title = ["Both distributions" if len(drawn) > 1 else "Its distribution", traffic_charts.measure(config)]
    picture = drawn and section(title, values.remembered(found, "", lambda: traffic_charts.side_by_side(drawn)))
    differing = None
    if rows:
        parts = "Rows that differ", view.logged_rows(config, rows, "shadow"), view.opened_among(config, rows, "shadow")
        differing = folded(*parts, key=f"shadow {config.name}") if fold_rows else section(*parts)
    return join(
        [
            map(caution, _cautions(found, history)),
            figures(_figures(found)),
            tag("div.beside", columns(picture or None, _models(found))),
            differing,
        ]
    )


def _cautions(found: Comparison, history: History) -> list[str]:
    said = [f"It or the live version failed in {counted(found.failed, 'more row')}."] if found.failed else []
    live, then = history.live and history.live.digest, found.live_version and found.live_version.digest
    if live not in (then, found.release.digest):
        now = f"Release {history.live.id} has gone live" if history.live else "The live version was withdrawn"
        said.append(f"{now} since these rows were logged, so they do not show what a promotion would change.")
    return said


def _figures(found: Comparison) -> dict[str, str]:
    named = {"logged rows": f"{found.rows:,}"}
    if found.live_version and found.rows:
        named = {f"of {counted(found.rows, 'logged row')} differ": percent(found.differing / found.rows)}
    if shift := found.shift:
        named["null"] = f"{percent(shift.nulls_before)} → {percent(shift.nulls_now)}"
    elif found.shadow is not None:
        named["null"] = percent(found.shadow.null_count / len(found.shadow))
    if not math.isnan(found.added_seconds):
        named[f"added to a call of {found.seconds * 1e6:,.0f} µs"] = f"{round(found.added_seconds * 1e6):+,} µs"
    return named


def _models(found: Comparison) -> Markup:
    if not found.live_version:
        return tag("div.section", note("No version was live beside it, so there is nothing to compare it with."))
    if not found.effects:
        return tag("div.section", note("No model uses it."))
    worst_first = sorted(found.effects.items(), key=lambda it: -it[1].greatest)
    rows = [(model, *_change(effect)) for model, effect in worst_first]
    headings = ["model", "on average", "at most", ""]
    drawn = first_of(rows, _MOST_MODELS, lambda some: table(headings, some, right=[1, 2]), key=found.release.id)
    return section("Change in predictions", drawn)


def _change(effect: Effect) -> tuple[str, str, object]:
    if effect.problem or not effect.rows:
        return "", "", effect.problem or "No logged row has all its features."
    return rounded(effect.mean), rounded(effect.greatest), tag("span.soft", f"over {counted(effect.rows, 'row')}")
