"""A feature's or a node's sample values: rows, charts, checks and the explanation of one row."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence

import pandas as pd
from markupsafe import Markup

from f3nb.ir import types, wording
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.text import Names, spell
from f3nb.notebook import lists, statistics
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import Sharing
from f3nb.notebook.views import charts
from f3nb.notebook.views.markup import (
    badge,
    button,
    columns,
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
from f3nb.notebook.views.value_text import as_text, index_labels, index_name, rounded, type_words
from f3nb.notebook.views.view import guarded
from f3nb.phrases import counted
from f3nb.release.records import Check

SHOWN_ROWS = 5
VALUES, _COMMONEST = "Values", "Most common elements"
_MOST_SPELLED = 20
_MOST_CODE = 140
_ROWS_CAPTIONS = {
    types.WINDOW: "events in the window",
    types.KEYED_EVENTS: "events so far",
    types.ROW: "row found",
    types.KEYED_TABLE: "key found",
}
_drawn: weakref.WeakKeyDictionary[object, dict[object, Markup]] = weakref.WeakKeyDictionary()


def remembered(subject: object, key: object, draw: Callable[[], Markup]) -> Markup:
    """Views are drawn again at every change in the registry, and the charts of a trial or an audit stay as they are."""
    drawn = _drawn.setdefault(subject, {})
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
        for kind, feature_set in (("Drafts", sharing.drafts), ("Live", sharing.live))
        if (features := feature_set.users.get(node.id))
    ]
    title = [
        wording.label(node, names),
        " ",
        tag("span.soft", f"· {type_words(node.type)} · "),
        tag("code.id", node.id),
    ]
    values = guarded(lambda: remembered(trial(), (node, explainable), lambda: _node_values(trial(), node, explainable)))
    return tag("div.detail", section(title, _long_arguments(node), users), values)


def summary(values: pd.Series) -> dict[str, str]:
    """The least and the greatest are among the values, so they are not rounded, unless they are norms."""
    return {
        name: rounded(value) if name.startswith("mean") or name.endswith("norm") else as_text(value)
        for name, value in statistics.summary(values).items()
    }


def shares(values: pd.Series) -> dict[str, str]:
    return {name: percent(share) for name, share in statistics.shares(values).items()}


def distributions(named: Mapping[str, pd.Series]) -> dict[str, Markup]:
    """Charts by their titles. A chart that is of only one of several series says which."""
    parts: dict[str, dict[str, pd.Series]] = {}
    for name, values in named.items():
        for title, part in _parts(values).items():
            parts.setdefault(title, {})[name] = part
    return {
        title if len(each) == len(named) else f"{title}, {', '.join(each)}": (
            charts.commonest(each) if title == _COMMONEST else charts.distribution(each)
        )
        for title, each in parts.items()
    }


def profile(trial: Trial) -> Markup:
    """The figures and charts of the Test tab."""
    values, label = trial.values, trial.labels
    numbers, of = statistics.as_numbers(values), statistics.measure(values)
    named = shares(values) | summary(values)
    pictures = [section(*each) for each in distributions({"": values}).items()]
    if numbers is not None:
        times = trial.requests.frame[trial.requests.time]
        title = [f"{of} over time ".lstrip().capitalize(), tag("span.soft", "mean, middle 80%")]
        pictures.append(section(title, charts.over_time(times, numbers)))
    if numbers is not None and label and (power := label.power(numbers)):
        named[f"{power_name(power.metric, values)} for {label.name}"] = f"{power.value:.3f}"
        what, means = label.means(numbers)
        title = [f"{what} ", tag("span.soft", f"by {of or 'value'}")]
        pictures.append(section(title, charts.label_by_value(means)))
    return join([figures(named), columns(pictures)])


def power_name(metric: str, values: pd.Series) -> str:
    return f"{metric} of the {of}" if (of := statistics.measure(values)) else metric


def checks_table(checks: Sequence[Check]) -> Markup:
    return table(["", "", ""], [(badge(check.status), check.name, check.message) for check in worst_first(checks)])


def worst_first(checks: Sequence[Check]) -> list[Check]:
    return sorted(checks, key=lambda check: ("fail", "warn", "pass").index(check.status))


def code(node: Node, names: Names) -> Markup:
    """A node as the code that defines it, which tells two counts apart where their labels do not."""
    named = f"{names[node.id]} = " if node.id in names else ""
    return tag("code", shortened(named + spell(node, _MOST_SPELLED, names), _MOST_CODE))


def _parts(values: pd.Series) -> dict[str, pd.Series]:
    """What there is to draw, by title."""
    if not (of := statistics.measure(values)):
        return {VALUES: values}
    parts = {"Norms" if of == "norm" else "List lengths": pd.Series(statistics.as_numbers(values))}
    title, items = ("Elements", lists.some_floats) if lists.holds_floats(values) else (_COMMONEST, lists.ids)
    return parts | ({title: found} if (found := items(values)).notna().any() else {})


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
        total = len(trial.index_of(node.asker or node))
        share = "" if len(values) == total else f"{len(values):,} of "
        scope = f"{share}{counted(total, 'value')} in {source_name(node.asker or node)}"
        name = _ROWS_CAPTIONS.get(node.type) or trial.names.get(node.id) or wording.label(node, trial.names)
        rows_table = frame_table(values.iloc[spread(len(values))].to_frame(name), "source row")
    else:
        values, scope = trial.of_request_node(node), str(trial.requests)
        rows_table = sample_rows(trial, {_ROWS_CAPTIONS.get(node.type, "value"): values}, explainable=explainable)
    examples, drawn = tag("div.section", rows_table, note(f"From {scope}.")), distributions({"": values})
    if lists.is_list(values):
        pictures = [section(*each) for each in drawn.items()]
        return join([figures(shares(values) | summary(values)), columns(pictures), examples])
    facts = [f"{name} {value}" for name, value in summary(values).items()]
    facts.append(f"{shares(values)['null']} null")
    return columns(examples, tag("div.section", drawn[VALUES], note(" · ".join(facts))))
