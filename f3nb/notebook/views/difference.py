"""A draft against the live version of its feature."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from f3nb.ir.config import Config
from f3nb.ir.node import Node
from f3nb.notebook import statistics, wording
from f3nb.notebook.state import State
from f3nb.notebook.trial import Trial
from f3nb.notebook.views import charts, values
from f3nb.notebook.views.markup import (
    columns,
    counted,
    figures,
    join,
    note,
    percent,
    section,
    short_id,
    some,
    table,
    tag,
)
from f3nb.notebook.views.view import guarded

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
    affected = tag("p", f"This change must pass the test of {some(models)}.") if models else note("No model uses it.")
    return join(
        [
            guarded(compared),
            columns(section("Changed nodes", _nodes(draft, live)), section("Models", affected)),
            described,
        ]
    )


def _nodes(draft: Config, live: Config) -> Markup:
    """The edits themselves. A node above an edit does what it did, under a new ID, and is only counted."""
    removed, added = _only_in(live, draft), _only_in(draft, live)
    edits = _unmatched(removed, added), _unmatched(added, removed)
    gone, come = edits if any(edits) else (removed, added)
    rows = [
        (tag(f"span.mark.{tone}", mark), short_id(node.id), wording.label(node))
        for mark, tone, nodes in (("- removed", "fail", gone), ("+ added", "pass", come))
        for node in nodes[:_MOST_NODES]
    ]
    others = len(added) - len(come)
    return join([table(["", "", ""], rows), note(f"New IDs for {counted(others, 'more node')}.") if others else None])


def _only_in(config: Config, other: Config) -> list[Node]:
    """Constants are left out, as in the graph: the labels of their readers show them."""
    kept = {node.id for node in other.nodes}
    return [node for node in config.nodes if node.id not in kept and node.op != "constant"]


def _unmatched(nodes: Sequence[Node], others: Sequence[Node]) -> list[Node]:
    spare, found = Counter(map(wording.label, others)), []
    for node in reversed(nodes):
        spare[wording.label(node)] -= 1
        if spare[wording.label(node)] < 0:
            found.append(node)
    return found[::-1]


def _values(old: Trial, new: Trial) -> Markup:
    both = {"live": old.values, "draft": new.values}
    changed = np.flatnonzero(statistics.changed(old.values, new.values))
    named = {"of sample rows change": percent(len(changed) / len(new.values))}
    named["null"] = " → ".join(percent(each.isna().mean()) for each in both.values())
    numbers = [statistics.as_numbers(each) for each in both.values()]
    if new.labels is not None:
        powers = [power for each in numbers if each is not None and (power := statistics.power(each, new.labels))]
        if len(powers) == len(both):
            named[f"{powers[0][0]} for {new.requests.label}"] = " → ".join(f"{score:.3f}" for _, score in powers)
    rows = values.sample_rows(new, both, changed[values.spread(len(changed))].tolist())
    examples = section("Rows that change", rows) if len(changed) else None
    return join([figures(named), columns(examples, section("Both distributions", charts.distribution(both)))])
