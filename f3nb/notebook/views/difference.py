"""A draft against the live version of its feature."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd
from markupsafe import Markup

from f3nb.ir import edits, wording
from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.ir.text import Names, spell
from f3nb.notebook import statistics
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.state import State
from f3nb.notebook.views import values
from f3nb.notebook.views.markup import (
    columns,
    figures,
    first_of,
    join,
    listed,
    note,
    percent,
    section,
    short_id,
    table,
    tag,
)
from f3nb.notebook.views.view import guarded
from f3nb.phrases import counted

_MOST_NODES = 100


def show(state: State, draft: Config, live: Config) -> Markup:
    metadata = [
        (name, str(before or "none"), str(after or "none"))
        for name, before, after in [
            ("type", live.type, draft.type),
            ("description", live.description, draft.description),
            ("owner", live.owner, draft.owner),
            ("expect", dict(live.expect), dict(draft.expect)),
        ]
        if before != after
    ]
    described = section("Metadata", table(["", "live", "draft"], metadata)) if metadata else None
    if draft.id == live.id:
        return join([described, note("The computation is the same, so no value changes and no model is tested.")])

    def compared() -> Markup:
        new = state.trial(draft)
        return values.remembered(new, ("diff", live.id), lambda: _values(state.trial(live, new.requests), new))

    models = [model.name for model in state.releasing.registry.models(feature=draft.name)]
    affected = (
        tag("div.line", "This change must pass the test of ", listed(models)) if models else note("No model uses it.")
    )
    return join(
        [
            guarded(compared),
            columns(section("Changed nodes", _nodes(draft, live, state.names())), section("Models", affected)),
            described,
        ]
    )


def _nodes(draft: Config, live: Config, names: Names) -> Markup:
    removed, added, rewired, renamed = edits.between(live, draft)
    rows = [
        *[_row("- removed", "fail", node, _told_apart(node, added, names)) for node in removed],
        *[_row("+ added", "pass", node, _told_apart(node, removed, names)) for node in added],
        *[_row("~ rewired", "warn", each.reader or each.new, _rewiring(each, names)) for each in rewired],
    ]
    tables = first_of(rows, _MOST_NODES, lambda shown: table(["", "", ""], shown), key="edits")
    return join([tables, note(f"New IDs for {counted(renamed, 'more node')}.") if renamed else None])


def _row(mark: str, tone: str, node: Node, text: object) -> tuple[object, ...]:
    return tag(f"span.mark.{tone}", mark), short_id(node.id), text


def _told_apart(node: Node, others: Sequence[Node], names: Names) -> Markup:
    """The label, and what long lists that it hides have and its counterpart's lack."""
    label = wording.label(node)
    twin = next((each for each in others[:_MOST_NODES] if wording.label(each) == label), node)
    theirs = wording.unlabelled(twin)
    own = [item for name, items in wording.unlabelled(node).items() for item in _without(items, theirs.get(name, ()))]
    return tag("div.line", wording.label(node, names), [" with ", listed(own)] if own else None)


def _without(items: Sequence[str], others: Sequence[str]) -> list[str]:
    unwanted = set(others)
    return [item for item in items if item not in unwanted]


def _rewiring(rewiring: edits.Rewiring, names: Names) -> Markup:
    reader, old, new = rewiring
    subject = f"{wording.label(reader, names)} takes " if reader else "The result is "
    now, before = (tag("code", spell(each, names=names)) for each in (new, old))
    return join([subject, now, tag("div.soft", "in place of ", before)])


def _values(old: Trial, new: Trial) -> Markup:
    both = {"live": old.values, "draft": new.values}
    changed = np.flatnonzero(statistics.changed(old.values, new.values))
    named = {"of sample rows change": percent(len(changed) / len(new.values))}
    before, after = (values.shares(each) | _sizes(each) for each in both.values())
    named |= {name: f"{before[name]} → {after[name]}" for name in before if name in after}
    numbers = [statistics.as_numbers(each) for each in both.values()]
    if new.labels is not None:
        powers = [power for each in numbers if each is not None and (power := new.labels.power(each))]
        if len(powers) == len(both) and statistics.measure(old.values) == statistics.measure(new.values):
            name = f"{values.power_name(powers[0].metric, new.values)} for {new.requests.label}"
            named[name] = " → ".join(f"{power.value:.3f}" for power in powers)
    rows = values.sample_rows(new, both, changed[values.spread(len(changed))].tolist())
    examples = section("Rows that change", rows) if len(changed) else None
    drawn = values.distributions(both).items()
    pictures = [section("Both distributions" if title == values.VALUES else title, chart) for title, chart in drawn]
    return join([figures(named), columns(examples, pictures)])


def _sizes(found: pd.Series) -> dict[str, str]:
    """Of lists. Other values have none."""
    return {name: text for name, text in values.summary(found).items() if name.startswith(("dimensions", "mean "))}
