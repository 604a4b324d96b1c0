"""Which of a key's events a request reads."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from f3nb.errors import DefinitionError
from f3nb.ir import params as p
from f3nb.ir import types as t
from f3nb.ir.durations import parse_duration
from f3nb.ir.entry import Describe, Family, Operator, Work, format_2
from f3nb.ir.node import Node, conditions, source_name
from f3nb.ir.operators.rows import details, phrase_keys
from f3nb.ir.operators.times import greatest_age
from f3nb.ir.text import spell_params
from f3nb.ir.wording import input_words, is_name

_ENDS = {
    "left": "start included, end excluded",
    "right": "start excluded, end included",
    "both": "both ends included",
    "none": "both ends excluded",
}
_OPTIONS: Mapping[str, tuple[p.Check, Any]] = {
    "offset": (p.offset, "0s"),
    "closed": (p.one_of(*_ENDS), "left"),
    "last": (p.count_up_to(p.MAX_LAST), None),
}


def _selection(
    name: str,
    span: Callable[[Node, Describe], str],
    title: Callable[[Node], str],
    params: Mapping[str, p.Check],
    options: Sequence[str],
    **more: Any,
) -> Operator:
    """`span` says in a sentence which times it covers, and `title` says so in a graph."""

    def phrase(window: Node, words: Describe) -> str:
        by = window.input("events")
        events = f"{details(window, last='the newest {:,} ')}{source_name(window)}{phrase_keys(by, 'with', words)}"
        tests = [f"{text} is true" if is_name(text) and text != "…" else text for text in map(words, conditions(by))]
        passed, when = f" where {' and '.join(tests)}" if tests else "", f" {span(window, words)}"
        when += f" ({_ENDS[window.params['closed']]})" if "closed" in window.params else ""
        # After "is the first with its basket", "in the last 7d" would seem to say among which events.
        return events + (when + passed if any(test.depth for test in conditions(by)) else passed + when)

    def label(window: Node) -> str:
        return title(window) + details(window, closed=", closed {}", last=", newest {}")

    return Operator(
        name,
        Family.SELECTION,
        {"events": (t.KEYED_EVENTS,), **more.pop("inputs", {})},
        t.WINDOW,
        phrase,
        params={**params, **{option: _OPTIONS[option][0] for option in options}},
        defaults={**{option: _OPTIONS[option][1] for option in options}, **more.pop("defaults", {})},
        label=label,
        cost=20,
        **{"lead": _lead, **more},
    )


def _lead(window: Node) -> int:
    return parse_duration(window.params.get("offset", 0)) + (window.param("closed") in ("left", "none"))


def _ago(window: Node) -> str:
    return details(window, offset="{} before that event" if window.asker else "{} ago")


def _span_of_window(window: Node, _: Describe) -> str:
    size = window.param("size")
    if ago := _ago(window):
        return f"in the {size} that ended {ago}" if size else f"until {ago}"
    if window.asker:
        return f"in the {size} before that event" if size else "before that event"
    return f"in the last {size}" if size else "so far"


def _reach(window: Node, length: str | None) -> float:
    return parse_duration(window.params.get("offset", 0)) + (parse_duration(length) if length else math.inf)


def _span_since(window: Node, words: Describe) -> str:
    [start] = input_words(window, words, [window.input("since")])
    owner = "that event's " if window.input("since").source and is_name(start) else ""
    end = _ago(window) or ("that event" if window.asker else "")
    return f"since {owner}{start}{f' and until {end}' if end else ''}"


def _span_of_session(window: Node, _: Describe) -> str:
    session = "the session up to that event" if window.asker else "the current session"
    return f"in {session} (no pause over {window.params['session']})"


def _title_of_window(window: Node) -> str:
    if window.asker:
        return f"{window.param('size') or 'all'} before the event{details(window, offset=', {} earlier')}"
    return (details(window, size="last {}") or "all history") + details(window, offset=", {} ago")


def _spell_since(window: Node, code: Describe) -> str:
    events, since = map(code, window.operands)
    return f"{events}.window({', '.join([f'since={since}', *spell_params(window)])})"


def _check_earlier(operands: Sequence[Node], _: object) -> None:
    by = operands[0]
    if by.asker != by.source or conditions(by) or by.inputs[1::2] != by.inputs[2::2]:
        raise DefinitionError("earlier takes the events of a source that have the same values as each of them.")


def _check_is_first(operands: Sequence[Node], _: object) -> None:
    if operands[0].op != "earlier":
        raise DefinitionError("is_first takes the earlier events.")


def _spell_earlier(earlier: Node, code: Describe, name: str = "earlier") -> str:
    return f"{name}({', '.join([*map(code, earlier.input('events').operands[1::2]), *spell_params(earlier)])})"


def _phrase_is_first(node: Node, words: Describe) -> str:
    earlier = node.input("earlier")
    values = " and ".join(input_words(node, words, earlier.input("events").operands[1::2]))
    return f"the event is the first with its {values}{details(earlier, within=' within {}')}"


ENTRIES = (
    _selection(
        "window",
        _span_of_window,
        _title_of_window,
        {"size": p.positive_duration},
        ["offset", "closed", "last"],
        defaults={"size": None},
        reach=lambda window: _reach(window, window.param("size")),
    ),
    _selection(
        "window_since",
        _span_since,
        lambda window: "since" + details(window, offset=", until {} before" if window.asker else ", until {} ago"),
        {},
        ["offset", "closed", "last"],
        inputs={"since": (t.DATETIME,)},
        method="window",
        spelling=_spell_since,
        reach=lambda window: greatest_age(window.input("since")),
        format=format_2,
    ),
    _selection(
        "session",
        _span_of_session,
        lambda window: f"session, pauses up to {window.params['session']}",
        {"session": p.positive_duration},
        ["closed", "last"],
        method="window",
        reach=lambda _: math.inf,
        format=format_2,
    ),
    _selection(
        "ahead",
        lambda window, _: f"in the next {window.params['size']}{details(window, offset=', after {}')}",
        lambda window: f"next {window.params['size']}{details(window, offset=', after {}')}",
        {"size": p.positive_duration},
        ["offset", "closed"],
        defaults={"closed": "right"},
        reach=lambda _: 0,
        is_for_labels=lambda _: True,
        format=format_2,
    ),
    # Those that became known before the asking event, or with it and in an earlier row.
    _selection(
        "earlier",
        lambda window, _: "that came earlier" + details(window, within=", within {}"),
        lambda window: "earlier" + details(window, within=", within {}"),
        {"within": p.offset},
        [],
        defaults={"within": None},
        check=_check_earlier,
        method="is_first",
        spelling=_spell_earlier,
        reach=lambda window: _reach(window, window.param("within")),
        lead=lambda _: 1,
        format=format_2,
    ),
    Operator(
        "is_first",
        Family.AGGREGATE,
        {"earlier": (t.WINDOW,)},
        t.BOOL,
        _phrase_is_first,
        check=_check_is_first,
        is_loose=True,
        spelling=lambda node, code: _spell_earlier(node.input("earlier"), code, "is_first"),
        work=Work.SUMMARIES,
        newest=lambda _: 1,
        format=format_2,
    ),
)
