"""HTML from small functions. Whatever is not already Markup is escaped, so users' text stays text."""

from __future__ import annotations

import base64
import datetime
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

T = TypeVar("T")

# How many more items a list that is cut short opens to.
MOST_FOLDED = 200
_VOID = frozenset({"img", "input"})
_MOST_ITEMS = 6
_MOST_CHARACTERS = 60
# Each state has a mark as well as a colour.
_MARKS = {
    "draft": "○", "queued": "◔", "validating": "◑", "live": "●", "rejected": "✕", "cancelled": "⊘",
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
    return Markup(f"<{name}{written}>" + ("" if name in _VOID else f"{join(children)}</{name}>"))


def join(children: Iterable[object]) -> Markup:
    flat = (join(child) if isinstance(child, list | tuple | Iterator) else child for child in children)
    return Markup("").join(escape(child) for child in flat if child is not None)


def button(text: object, action: str, argument: object = "", *, style: str = "button", **attributes: object) -> Markup:
    """Calls the view's `on_<action>`."""
    return tag(f"button.{style}", text, type="button", data_action=action, data_argument=argument, **attributes)


def command(control: object, code: str) -> Markup:
    """A control beside the line of code that does the same."""
    return tag("div.command", control, tag("code.equivalent", code))


def badge(state: str, text: str | None = None) -> Markup:
    return tag(f"span.badge.{state}", f"{_MARKS[state]} {text or state.replace('_', ' ')}")


def short_id(full: str) -> Markup:
    return tag("code.id", full[:8], title=full)


def note(*children: object) -> Markup:
    return tag("div.line.note", *children)


def problem(text: object) -> Markup:
    return tag("p.problem", tag("b", "✕ "), str(text), role="alert")


def section(title: object, *children: object) -> Markup:
    return tag("div.section", tag("div.heading", title), *children)


def folded(summary: object, *children: object, key: object = None) -> Markup:
    """Opens on a click. With a `key`, it stays open when the view is drawn again."""
    return tag("details.folded", tag("summary", summary), *children, data_key=key)


def first_of(items: Sequence[T], most: int, draw: Callable[[Sequence[T]], object], *, key: object) -> Markup:
    """Draws the first items, and the others behind an "and 2 more" that opens, with or without a kernel."""
    rest = items[most : most + MOST_FOLDED]
    if not rest:
        return join([draw(items)])
    beyond = len(items) - most - len(rest)
    unlisted = tag("span.soft", f" ({beyond:,} not listed)") if beyond else None
    summary = tag("summary", f"and {len(items) - most:,} more")
    return join([draw(items[:most]), " ", tag("details.more", summary, " ", draw(rest), unlisted, data_key=key)])


def listed(names: Sequence[str], most: int = 8) -> Markup:
    """Names within a line. A `p` cannot hold them, so use a `note` or a `div.line`."""
    return first_of(names, most, Markup(", ").join, key=" ".join(names[: most + 1]))


def columns(*children: object) -> Markup:
    return tag("div.columns", *children)


def figures(named: Mapping[str, object]) -> Markup:
    """A row of large numbers, each with its name."""
    return tag("div.figures", [tag("div", tag("b", value), " ", tag("span", name)) for name, value in named.items()])


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], *, right: Iterable[int] = ()) -> Markup:
    """`right` holds the positions of the columns of numbers."""
    styles = [".number" if position in set(right) else "" for position in range(len(headings))]

    def line(name: str, cells: Sequence[object]) -> Markup:
        return tag("tr", [tag(name + style, cell) for style, cell in zip(styles, cells, strict=True)])

    head = tag("thead", line("th", headings)) if any(headings) else None
    return tag("div.scroll", tag("table.table", head, tag("tbody", [line("td", row) for row in rows])))


def frame_table(frame: pd.DataFrame, index: str | None = None) -> Markup:
    """With `index`, the frame's index comes first under that heading."""
    if index is not None:
        frame = frame.set_axis(frame.index.astype(str)).reset_index(names=index, allow_duplicates=True)
    numeric = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind in "iuf"]
    cells = [[shown(value) for value in frame.iloc[:, position].tolist()] for position in range(frame.shape[1])]
    return table([heading(name, values) for name, values in frame.items()], zip(*cells, strict=True), right=numeric)


def heading(name: object, values: pd.Series) -> str:
    """Times are shown in UTC, whatever zone they came in, so their column says so."""
    return f"{name} (UTC)" if values.dtype.kind == "M" else str(name)


def shown(value: object) -> Markup:
    return tag("i.null", "null") if _is_null(value) else tag("span.value", as_text(value))


def as_text(value: Any) -> str:
    """A value in a few characters. Integers keep every digit, since they may be IDs."""
    if isinstance(value, list | np.ndarray):
        return f"[{', '.join(map(as_text, value[:_MOST_ITEMS]))}{', …' if len(value) > _MOST_ITEMS else ''}]"
    if isinstance(value, Mapping):
        return ": ".join(map(as_text, value.values()))
    if _is_null(value):
        return "null"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.datetime):
        moment = value.astimezone(datetime.UTC) if value.tzinfo else value
        fraction = f".{moment:%f}".removesuffix("000") if moment.microsecond else ""
        return f"{moment:%Y-%m-%d %H:%M:%S}{fraction}"
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return f"{value:.0f}" if 1e3 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return shortened(str(value), _MOST_CHARACTERS)


def shortened(text: str, most: int) -> str:
    """One line of printable characters."""
    head = "".join(each if each.isprintable() else " " for each in text[: most + 1])
    return head if len(head) <= most else head[: most - 1] + "…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 8) -> str:
    """For plain text, where nothing opens."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def percent(share: float) -> str:
    """Never rounds a few to none, or most to all."""
    return "<0.1%" if 0 < share < 0.001 else ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def picture(svg: str, description: str) -> Markup:
    """An image, because an untrusted notebook keeps those and strips inline SVG."""
    return tag(
        "img.picture", src="data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode(), alt=description
    )


def _is_null(value: object) -> bool:
    return pd.api.types.is_scalar(value) and bool(pd.isna(value))
