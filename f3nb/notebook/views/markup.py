"""HTML from small functions. Whatever is not already Markup is escaped, so users' text stays text."""

from __future__ import annotations

import base64
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import pandas as pd
from markupsafe import Markup, escape

from f3nb.notebook.lists import cells
from f3nb.notebook.views.value_text import (
    CELL_CHARACTERS,
    as_text,
    heading,
    in_brief,
    index_labels,
    index_name,
    is_null,
)

T = TypeVar("T")

# How many more items a list that is cut short opens to.
_MOST_FOLDED = 200
_VOID = frozenset({"img", "input"})
# The share of its size that keeps a drawing's smallest text at 8 px.
_SMALLEST = 0.77
# Each state has a mark as well as a colour.
_MARKS = {
    "draft": "○", "queued": "◔", "validating": "◑", "shadow": "◎", "live": "●", "rejected": "✕", "cancelled": "⊘",
    "superseded": "→", "rolled_back": "↺", "retired": "□", "pass": "✓", "warn": "▲", "fail": "✕",
}  # fmt: skip


def tag(spec: str, *children: object, **attributes: object) -> Markup:
    """`tag("p.note", text, data_x=1)` is a paragraph of class f3-note. Lists are flattened, None is left out."""
    name, *classes = spec.split(".")
    if classes:
        attributes["class"] = " ".join(f"f3-{each}" for each in classes)
    written = "".join(
        f' {key.replace("_", "-")}="{escape("" if value is True else value)}"'
        for key, value in attributes.items()
        if value is not None and value is not False
    )
    return Markup(f"<{name}{written}>" + ("" if name in _VOID else f"{_escaped(children)}</{name}>"))


def join(children: Iterable[object]) -> Markup:
    return Markup(_escaped(children))


def _escaped(children: Iterable[object]) -> str:
    """As plain text, since a table of hundreds of rows would spend most of its time on making Markup."""
    parts: list[str] = []
    for child in children:
        if isinstance(child, Markup):
            parts.append(child)
        elif child is not None:
            parts.append(_escaped(child) if isinstance(child, list | tuple | Iterator) else escape(child))
    return "".join(parts)


def button(text: object, action: str, argument: object = "", *, style: str = "button", **attributes: object) -> Markup:
    """Calls the view's `on_<action>`."""
    return tag(f"button.{style}", text, type="button", data_action=action, data_argument=argument, **attributes)


def command(control: object, code: str) -> Markup:
    """A control beside the line of code that does the same."""
    return tag("div.command", control, tag("code.equivalent", code))


def search_box(name: str, text: str, hint: str, label: str, live: object = True) -> Markup:
    """Calls the view's `on_<name>` as one types. With another `live` than before, `text` replaces what was typed."""
    return tag("input", name=name, type="search", value=text, placeholder=hint, aria_label=label, data_live=live)


def badge(state: str, text: str | None = None) -> Markup:
    return tag(f"span.badge.{state}", f"{_MARKS[state]} {text or state.replace('_', ' ')}")


def short_id(full: str) -> Markup:
    return tag("code.id", full[:8], title=full)


def note(*children: object) -> Markup:
    return tag("div.line.note", *children)


def problem(text: object) -> Markup:
    return tag("p.problem", tag("b", "✕ "), str(text), role="alert")


def caution(text: object) -> Markup:
    return tag("div.line.caution", tag("b", "▲ "), text)


def section(title: object, *children: object) -> Markup:
    return tag("div.section", tag("div.heading", title), *children)


def folded(summary: object, *children: object, key: object = None) -> Markup:
    """Opens on a click. With a `key`, it stays open when the view is drawn again."""
    return tag("details.folded", tag("summary", summary), *children, data_key=key)


def first_of(items: Sequence[T], most: int, draw: Callable[[Sequence[T]], object], *, key: object) -> Markup:
    """Draws the first items, and the others behind an "and 2 more" that opens, with or without a kernel."""
    if len(items) <= most:
        return join([draw(items)])
    summary = tag("summary", f"and {len(items) - most:,} more")
    return join([draw(items[:most]), " ", tag("details.more", summary, " ", bounded(items[most:], draw), data_key=key)])


def bounded(items: Sequence[T], draw: Callable[[Sequence[T]], object]) -> Markup:
    """What a fold holds. A saved notebook keeps it, so of a huge list it is only the start."""
    beyond = len(items) - _MOST_FOLDED
    return join([draw(items[:_MOST_FOLDED]), tag("span.soft", f" ({beyond:,} not listed)") if beyond > 0 else None])


def listed(names: Sequence[str], most: int = 8, *, key: object = None) -> Markup:
    """Names within a line. A `p` cannot hold them, so use a `note` or a `div.line`."""
    return first_of(names, most, Markup(", ").join, key=key or " ".join(names[: most + 1]))


def columns(*children: object) -> Markup:
    return tag("div.columns", *children)


def figures(named: Mapping[str, object]) -> Markup:
    """A row of large numbers, each with its name."""
    return tag("div.figures", [tag("div", tag("b", value), " ", tag("span", name)) for name, value in named.items()])


def table(
    headings: Sequence[object],
    rows: Iterable[Sequence[object]],
    *,
    right: Iterable[int] = (),
    styles: Sequence[str] = (),
) -> Markup:
    """`right` holds the positions of the columns of numbers, and `styles` a class for each row that has one."""
    aligned = [".number" if position in set(right) else "" for position in range(len(headings))]

    def line(name: str, cells: Sequence[object], style: str = "") -> Markup:
        tagged = [tag(name + side, cell) for side, cell in zip(aligned, cells, strict=True)]
        return tag(f"tr.{style}" if style else "tr", tagged)

    head = tag("thead", line("th", headings)) if any(headings) else None
    body = [line("td", row, style) for row, style in itertools.zip_longest(rows, styles, fillvalue="")]
    return tag("div.scroll", tag("table.table", head, tag("tbody", body)))


def frame_table(frame: pd.DataFrame, index: str) -> Markup:
    """The frame's index comes first, under its own name or else under the one given."""
    labels = [shown(label) for label in index_labels(frame.index)]
    return labelled_table(index_name(frame.index, index), labels, list(frame.items()))


def labelled_table(
    name: str, labels: Sequence[object], named: Sequence[tuple[object, pd.Series]], styles: Sequence[str] = ()
) -> Markup:
    numeric = [position for position, (_, values) in enumerate(named, 1) if values.dtype.kind in "iuf"]
    body = zip(labels, *[map(shown, cells(values)) for _, values in named], strict=True)
    return table([name, *[heading(*each) for each in named]], body, right=numeric, styles=styles)


def shown(value: object) -> Markup:
    """A long value opens on a click."""
    if is_null(value):
        return tag("i.null", "null")
    text = as_text(value)
    if brief := in_brief(value):
        start = tag("summary.value", brief[0], " ", tag("span.soft", brief[1]))
        return tag("details.long.list", start, text, data_key=text[:CELL_CHARACTERS])
    if len(text) <= CELL_CHARACTERS:
        return tag("span.value", text)
    start = tag("summary.value", text[:CELL_CHARACTERS])
    return tag("details.long", start, text[CELL_CHARACTERS:], data_key=text[:CELL_CHARACTERS])


def shortened(text: str, most: int) -> str:
    """One line of printable characters."""
    head = "".join(each if each.isprintable() else " " for each in text[: most + 1])
    return head if len(head) <= most else head[: most - 1] + "…"


def percent(share: float) -> str:
    """Never rounds a few to none, or most to all."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def picture(svg: str, description: str, width: float) -> Markup:
    """An image, because an untrusted notebook keeps those and strips inline SVG."""
    source = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()
    return tag("div.wide", tag("img.picture", src=source, alt=description, style=legible(width)))


def legible(width: float) -> str:
    """The style of a drawing that shrinks to fit only while it can be read. Beyond that, it scrolls."""
    return f"min-width: {width * _SMALLEST:.0f}px"
