"""The nodes that f3nb makes for itself: to measure other nodes, or to stand in for them."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from f3nb.ir import types
from f3nb.ir.build import make_node
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node, key_pairs, time_column
from f3nb.ir.params import MAX_BUCKETS


def null() -> Node:
    return make_node("constant", type=types.FLOAT)


def is_null(node: Node) -> Node:
    return make_node("is_null", node)


def field(name: str, type_: str) -> Node:
    return make_node("request", name=name, type=type_)


def as_type(node: Node, type_: str) -> Node:
    """The same values under a wider type of their kind."""
    return node if node.type == type_ else make_node("fill_null", node, make_node("constant", type=type_))


def as_value(node: Node) -> Node:
    """A node that stands for rows is shown by how many events it holds, or by whether it finds a row."""
    if node.type in (types.KEYED_EVENTS, types.KEYED_TABLE):
        node = make_node("window" if node.type == types.KEYED_EVENTS else "row", node)
    if node.type == types.ROW:
        (key, _), *_ = key_pairs(node.input("table"))
        return make_node("not", is_null(make_node("lookup", node, key)))
    return make_node("count", node) if node.type == types.WINDOW else node


def finds_rows(selection: Node) -> Node:
    """The condition that a window holds an event, or that a lookup's row exists."""
    found = as_value(selection)
    return make_node("less", _zero(), found) if selection.type == types.WINDOW else found


def column(source: Node, name: str, type_: str) -> Node:
    return make_node("column", source, name=name, type=type_)


def all_history(events: Node) -> Node:
    """Every event up to and at the request's time, whatever its key."""
    return make_node("window", make_node("by", events), closed="both")


def reading_all(values: Node) -> Node:
    """A feature that makes a runtime compute a value of events."""
    assert values.source is not None
    return make_node("count_values", all_history(values.source), values)


def count_of_events(source: str, time: str) -> Node:
    return as_value(all_history(make_node("events", source=source, time=time)))


def over_all_events(value: Node, *, distinct: bool) -> Node:
    """The mean of a value of events, or else how many different ones it takes."""
    assert value.source is not None
    return make_node("n_unique" if distinct else "mean", all_history(value.source), value)


def count_of_nulls(value: Node) -> Node:
    """Among all events, for a value of each."""
    assert value.source is not None
    return as_value(all_history(make_node("filter", value.source, is_null(value))))


def includes_instant(window: Node) -> bool:
    return window.operator.lead(window) == 0


def has_event_at_instant(window: Node) -> Node:
    return finds_rows(make_node("window", window.input("events"), size="1ns", closed="right"))


def finds_rows_if_asked(selection: Node, since: int) -> Node:
    """As `finds_rows`, but null for an event before `since` or without the key, which a log's other kinds may lack."""
    found = finds_rows(selection)
    if selection.asker is None:
        return found
    is_old = make_node("less", _clock(selection), make_node("constant", type=types.DATETIME, value=since))
    for is_left_out in [is_old, *[is_null(value) for _, value in key_pairs(selection.operands[0])]]:
        found = make_node("where", is_left_out, make_node("constant", type=types.BOOL), found)
    return found


def finds_later_time(row: Node, name: str, lead: int) -> Node:
    """The condition that a time in the row is over `lead` nanoseconds after that of whoever looks it up."""
    assert row.source is not None
    found = make_node("lookup", row, column(row.source, name, types.DATETIME))
    delay = make_node("seconds_between", found, _clock(row))
    return make_node("less", make_node("constant", type=types.FLOAT, value=lead / 1e9), delay)


def _clock(selection: Node) -> Node:
    """The time of the request or event that it is chosen for."""
    asker = selection.asker
    return column(asker, str(time_column(asker)), types.DATETIME) if asker else make_node("now")


def is_meant_to_hold_rows(node: Node) -> bool:
    """Whether it is a selection, and not one that looks for repeats, of which there may well be none."""
    return node.family is Family.SELECTION and node.op != "earlier"


def unhandled_nulls(nodes: Sequence[Node]) -> set[str]:
    """The IDs of a feature's nodes that it does more with than fill in their nulls or test for them."""
    handled = [node.op in ("fill_null", "is_null") for node in nodes]
    return {nodes[-1].id}.union(*[node.inputs[skip:] for node, skip in zip(nodes, handled, strict=True)])


def makes_null(step: Node) -> Node:
    known = [make_node("not", is_null(operand)) for operand in step.operands]
    return functools.reduce(functools.partial(make_node, "and"), known, is_null(step))


def changes_input(step: Node) -> Node:
    return make_node("not_equal", step, step.operands[0])


def length(list_: Node) -> Node:
    return make_node("list_len", list_)


def visited_lists(node: Node) -> list[Node]:
    """The inputs of which it goes through every element. Lookups and the like pass a list on unread."""
    visits = node.family in (Family.ELEMENTS, Family.HASH) or node.operator.work is Work.SCAN
    if not visits or node.op in ("list_len", "list_get"):
        return []
    return [operand for operand in node.operands if operand.type in types.LISTS]


def partitioned_by(condition: Node) -> Node:
    """The value that it compares with a constant, or else itself. Of such conditions on one value, a row meets one."""
    values = [operand for operand in condition.operands if operand.family is not Family.CONSTANT]
    return values[0] if condition.op == "equal" and len(values) == 1 else condition


def without_collisions(hashed: Node) -> Node:
    """With this many buckets there are as good as none, so the hash tells its inputs apart."""
    return make_node(hashed.operator, *hashed.operands, buckets=MAX_BUCKETS)


def _zero() -> Node:
    return make_node("constant", type=types.FLOAT, value=0.0)
