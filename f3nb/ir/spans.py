"""Which times a selection covers at one moment, so that people can be shown its rows."""

from __future__ import annotations

import math
from typing import NamedTuple

from f3nb.ir import types
from f3nb.ir.durations import parse_duration
from f3nb.ir.node import Node, time_column


class Span(NamedTuple):
    """Of the rows that are known, those from `start` to `end`, both included, and of them the newest `last`."""

    start: float = -math.inf
    end: float = math.inf
    last: int | None = None
    # If it is a session, the longest pause between the key's events, which decides where it starts.
    pause: int | None = None
    # Whether it holds what became known before the asking event, and not what was known by then.
    precedes: bool = False


def span_of(selection: Node, now: int, since: int | None = None) -> Span:
    """`now` is the time of the request or of the asking event, and `since` the value of that input."""
    params = selection.params
    lengths = [parse_duration(params[name]) for name in ("size", "max_age", "within") if name in params]
    length = lengths[0] if lengths else math.inf
    if selection.op == "earlier":
        return Span(now - length, now + length, precedes=True)
    end, start = now - selection.operator.lead(selection), now - parse_duration(params.get("offset", 0)) - length
    if selection.type == types.ROW:
        return Span(start, end, 1) if time_column(selection) else Span(last=1)
    if selection.op == "session":
        return Span(start, end, params.get("last"), parse_duration(params["session"]))
    leaves_out_start = selection.param("closed") in ("right", "none")
    return Span((start if since is None else since) + leaves_out_start, end, params.get("last"))
