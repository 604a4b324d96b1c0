"""The Explain tab: a request, each node's value, and the rows behind them."""

from __future__ import annotations

from markupsafe import Markup

from f3nb.ir import types, wording
from f3nb.ir.entry import READERS
from f3nb.ir.node import Node
from f3nb.ir.text import Names, spell
from f3nb.notebook.explanation import Event, Explanation, Selection, Steps
from f3nb.notebook.views.markup import (
    button,
    columns,
    frame_table,
    labelled_table,
    note,
    section,
    short_id,
    shown,
    table,
    tag,
)
from f3nb.notebook.views.value_text import as_text, index_labels, index_name
from f3nb.phrases import counted

_MOST_LISTED = 10_000
UNKNOWN = "not yet known"


def show(explanation: Explanation, index_title: str) -> Markup:
    request, steps, names = explanation
    left = [section("Request", frame_table(request, index_title)), section("Each node's value", _values(steps, names))]
    held = [_selection(each, names) for each in steps.selections]
    return columns(tag("div", left), tag("div", held) if held else None)


def tally(selection: Selection, noun: str) -> str:
    """How many rows it held, and how many more it would have held."""
    total, listed = selection.total, sum(selection.is_known)
    cut = f", the newest {listed:,} shown" if listed < total else ""
    unknown = f", and {selection.total_unknown:,} {UNKNOWN}" if selection.total_unknown else ""
    return counted(total, noun) + cut + unknown


def session_words(selection: Selection) -> str:
    return f"The session began at {as_text(selection.session_began)} UTC." if selection.session_began else ""


def event_words(event: Event) -> str:
    return f"Derived at {index_name(event.label, 'source row')} {index_labels(event.label)[0]}"


def _values(steps: Steps, names: Names) -> list[Markup | None]:
    rows = [(short_id(node.id), _step(node, names), shown(value)) for node, value in steps.values]
    left_out = note(f"{counted(steps.left_out, 'earlier node')} left out.") if steps.left_out else None
    return [left_out, table(["ID", "node", "value"], rows, right=[2])]


def _step(node: Node, names: Names) -> list[object]:
    """An aggregate or a lookup names the rows that it read, which are listed under the same ID."""
    read = [tag("span.soft", " of "), short_id(node.inputs[0])] if node.family in READERS else []
    return [wording.label(node, names), read]


def _selection(selection: Selection, names: Names) -> Markup:
    node, known = selection.node, sum(selection.is_known)
    title: list[object] = [tally(selection, "event" if node.type == types.WINDOW else "row")]
    listed, total = max(known, len(selection.rows) - known), max(selection.total, selection.total_unknown)
    if (more := min(listed * 10, total, _MOST_LISTED)) > listed:
        text = f"Show {'all' if more == total else f'{more:,}'}"
        title += [" ", button(text, "events", f"{selection.path} {more}", style="link.only-live")]
    return section(
        [title, " ", short_id(node.id)],
        note(tag("code", spell(node, names=names))),
        note(session_words(selection)) if selection.session_began else None,
        _rows(selection) if len(selection.rows) else None,
        _event(selection.opened, names) if selection.opened else None,
    )


def _rows(selection: Selection) -> Markup:
    rows, opened = selection.rows, selection.opened and selection.opened.position
    labels: list[object] = []
    styles = []
    for label, position, is_known in zip(
        index_labels(rows.index), selection.positions, selection.is_known, strict=True
    ):
        styles.append("unknown" if not is_known else "opened" if position == opened else "")
        if not is_known:
            labels.append(tag("span.value", label, " ", tag("span.mark.warn", UNKNOWN)))
        elif selection.derived:
            title = "Explain this event's derived values"
            labels.append(button(label, "open", f"{selection.path} {position}", style="link.value", title=title))
        else:
            labels.append(shown(label))
    return labelled_table(index_name(rows.index, "source row"), labels, list(rows.items()), styles=styles)


def _event(event: Event, names: Names) -> Markup:
    title = [event_words(event), tag("span.soft.only-live", " · click another above to see its inputs")]
    held = [_selection(each, names) for each in event.steps.selections]
    return tag("div.derivation", section(title, _values(event.steps, names)), held)
