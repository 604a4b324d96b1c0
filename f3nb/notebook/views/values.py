"""A feature's or a node's sample values: rows, charts, checks and the explanation of one row."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup

from f3nb.ir import types, wording
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.text import Names, spell
from f3nb.notebook import statistics
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import Sharing
from f3nb.notebook.views import charts
from f3nb.notebook.views.markup import (
    badge,
    button,
    columns,
    counted,
    figures,
    frame_table,
    join,
    labelled_table,
    listed,
    note,
    percent,
    section,
    shortened,
    shown,
    table,
    tag,
)
from f3nb.notebook.views.value_text import as_text, index_labels, index_name, rounded
from f3nb.notebook.views.view import guarded
from f3nb.release.records import Check

SHOWN_ROWS = 5
_MOST_SPELLED = 20
_MOST_CODE = 140
_ROWS_CAPTIONS = {
    types.WINDOW: "events in the window",
    types.KEYED_EVENTS: "events so far",
    types.ROW: "row found",
    types.KEYED_TABLE: "key found",
}
_drawn: weakref.WeakKeyDictionary[Trial, dict[object, Markup]] = weakref.WeakKeyDictionary()


def remembered(trial: Trial, key: object, draw: Callable[[], Markup]) -> Markup:
    """Views are drawn again at every change in the registry, and a trial's charts stay as they are."""
    drawn = _drawn.setdefault(trial, {})
    if key not in drawn:
        drawn[key] = draw()
    return drawn[key]


def spread(count: int, most: int = SHOWN_ROWS) -> list[int]:
    """Rows from all over the sample, since the first ones have no history yet."""
    return list(range(count)) if count <= most else [(2 * part + 1) * count // (2 * most) for part in range(most)]


def sample_rows(
    trial: Trial, named: dict[str, pd.Series], rows: Sequence[int] | None = None, *, explainable: bool = True
) -> Markup:
    """Requests beside their values. A row's label leads to its explanation."""
    rows = spread(len(trial.requests.frame)) if rows is None else rows
    requests = trial.requests.rows(rows, trial.fields)
    labels = [
        button(label, "explain", row, style="link.value", title="Explain this row") if explainable else shown(label)
        for row, label in zip(rows, index_labels(requests.index), strict=True)
    ]
    series = [*requests.items(), *[(name, each.iloc[rows]) for name, each in named.items()]]
    return labelled_table(index_name(requests.index, trial.requests.index_title), labels, series)


def node_detail(
    node: Node, sharing: Sharing, names: Names, trial: Callable[[], Trial], *, explainable: bool = True
) -> Markup:
    """A node's full ID, the features that run it, and its values."""
    users = [
        note(f"{kind}: ", listed(features))
        for kind, catalog in (("Drafts", sharing.drafts), ("Live", sharing.live))
        if (features := catalog.users.get(node.id))
    ]
    title = [wording.label(node, names), " ", tag("span.soft", f"· {node.type} · "), tag("code.id", node.id)]
    values = guarded(lambda: remembered(trial(), (node, explainable), lambda: _node_values(trial(), node, explainable)))
    return tag("div.detail", section(title, _long_arguments(node), users), values)


def summary(values: pd.Series) -> dict[str, str]:
    """The least and the greatest are among the values, so they are not rounded."""
    found = statistics.summary(values)
    return {name: rounded(value) if name.startswith("mean") else as_text(value) for name, value in found.items()}


def profile(trial: Trial) -> Markup:
    """The figures and charts of the Test tab."""
    values, numbers = trial.values, statistics.as_numbers(trial.values)
    named = {"null": percent(values.isna().mean())}
    named |= summary(values)
    pictures = [section("List lengths" if statistics.is_list(values) else "Values", charts.distribution({"": values}))]
    if numbers is not None:
        times = trial.requests.frame[trial.requests.time]
        title = ["Over time ", tag("span.soft", "mean, middle 80%")]
        pictures.append(section(title, charts.over_time(times, numbers)))
    if numbers is not None and trial.labels is not None and (power := statistics.power(numbers, trial.labels)):
        named[f"{power[0]} for {trial.requests.label}"] = f"{power[1]:.3f}"
        means = statistics.label_means(numbers, trial.labels)
        pictures.append(
            section([f"Mean of {trial.requests.label} ", tag("span.soft", "by value")], charts.label_by_value(means))
        )
    return join([figures(named), columns(pictures)])


def checks_table(checks: Sequence[Check]) -> Markup:
    return table(["", "", ""], [(badge(check.status), check.name, check.message) for check in worst_first(checks)])


def worst_first(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: ("fail", "warn", "pass").index(check.status))


def code(node: Node, names: Names) -> Markup:
    """A node as the code that defines it, which tells two counts apart where their labels do not."""
    named = f"{names[node.id]} = " if node.id in names else ""
    return tag("code", shortened(named + spell(node, _MOST_SPELLED, names), _MOST_CODE))


def _long_arguments(node: Node) -> list[Markup]:
    return [note(f"{name}: ", listed(items)) for name, items in wording.unlabelled(node).items()]


def _node_values(trial: Trial, node: Node, explainable: bool) -> Markup:
    if node.family is Family.SOURCE:
        rows = trial.rows_of(node)
        return section(counted(len(rows), "row"), frame_table(rows.iloc[spread(len(rows))], "source row"))
    if node.family is Family.ASKER:
        events = node.input("events")
        each = f"each of the {counted(len(trial.rows_of(events)), 'event')} of {source_name(events)}"
        return note(f"What follows reads {source_name(node)} once for {each}, with that event as the request.")
    if node.family is Family.FILTER:
        total, passing = len(trial.rows_of(node)), trial.passing(node)
        return figures({f"of {total:,} events pass": f"{passing:,}", "of all": percent(passing / max(total, 1))})
    if node.source and not node.per_request:
        values = trial.of_event_node(node)
        scope = f"{counted(len(values), 'value')} in {source_name(node.asker or node)}"
        name = _ROWS_CAPTIONS.get(node.type) or trial.names.get(node.id) or wording.label(node, trial.names)
        rows_table = frame_table(values.iloc[spread(len(values))].to_frame(name), "source row")
    else:
        values, scope = trial.of_request_node(node), str(trial.requests)
        rows_table = sample_rows(trial, {_ROWS_CAPTIONS.get(node.type, "value"): values}, explainable=explainable)
    facts = [f"{name} {value}" for name, value in summary(values).items()]
    facts.append(f"{percent(np.mean(values.isna().to_numpy()) if len(values) else 0)} null")
    chart = tag("div.section", charts.distribution({"": values}), note(" · ".join(facts)))
    return columns(tag("div.section", rows_table, note(f"From {scope}.")), chart)
