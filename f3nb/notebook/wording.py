"""Nodes in plain words: a short label for each, and a sentence for a whole feature."""

from __future__ import annotations

from collections.abc import Sequence

from f3nb.ir.node import Node, conditions, key_pairs, source_name
from f3nb.ir.operators import OPERATORS
from f3nb.ir.text import SYMBOLS, infix, spell, spell_value

_RENAMED = {"count_values": "count", "whole": "as key"}

# {0} and {1} are the inputs in words; the other names are parameters.
_PHRASES = {
    "count": "the number of {0}",
    "count_values": "the number of {1} values in {0}",
    "sum": "the sum of {1} over {0}",
    "mean": "the mean of {1} over {0}",
    "var": "the variance of {1} over {0}",
    "std": "the standard deviation of {1} over {0}",
    "n_unique": "the number of different {1} values in {0}",
    "quantile": "the {q} quantile of {1} over {0}",
    "min": "the least {1} of {0}",
    "max": "the greatest {1} of {0}",
    "first": "the oldest {1} of {0}",
    "last": "the newest {1} of {0}",
    "decayed_sum": "the sum of {1}, halved every {half_life}, over {0}",
    "time_since_last": "the seconds since the newest of {0}",
    "last_k": "the newest {k} {1} values of {0}",
    "top_k": "the {k} most frequent {1} values of {0}",
    "lookup": "the {1} in {0}",
    "add": "{0} plus {1}",
    "subtract": "{0} minus {1}",
    "multiply": "{0} times {1}",
    "divide": "{0} divided by {1}",
    "power": "{0} to the power of {1}",
    "negate": "minus {0}",
    "minimum": "the lesser of {0} and {1}",
    "maximum": "the greater of {0} and {1}",
    "seconds_between": "the seconds from {1} to {0}",
    "hour": "the hour of {0} in {tz}",
    "weekday": "the weekday of {0} in {tz}",
    "whole": "{0}",
    "equal": "{0} is {1}",
    "not_equal": "{0} is not {1}",
    "less": "{0} is below {1}",
    "less_equal": "{0} is at most {1}",
    "and": "{0} and {1}",
    "or": "{0} or {1}",
    "not": "it is false that {0}",
    "where": "{1} if {0}, else {2}",
    "is_null": "{0} is null",
    "isin": "{0} is one of {values}",
    "fill_null": "{0}, or {1} if that is null",
    "abs": "the absolute value of {0}",
    "log": "the logarithm of {0}",
    "log1p": "the logarithm of one plus {0}",
    "exp": "e to the power of {0}",
    "sqrt": "the square root of {0}",
    "boxcox": "the Box-Cox transform ({lmbda}) of {0}",
    "bucketize": "the bucket of {0} among the edges {edges}",
}
_MIRRORED_PHRASES = {"less": "{0} is above {1}", "less_equal": "{0} is at least {1}"}
_MOST_PHRASES = 14


def label(node: Node) -> str:
    """What one node does, as in "last 7d" or "clicked == 1". Computed inputs are x, or a, b and c."""
    match node.op:
        case "events" | "table":
            return f"{node.op} {source_name(node)}"
        case "column":
            return str(node.params["name"])
        case "request":
            return f"request {node.params['name']}"
        case "constant" | "now":
            return spell(node)
        case "filter":
            return "filter"
        case "by":
            keys = [
                column.params["name"] + (f"={spell(value)}" if value.op == "constant" else "")
                for column, value in key_pairs(node)
            ]
            return f"by {', '.join(keys)}" if keys else "all events"
        case "window":
            return _window_label(node)
        case "row":
            return _row_label(node)
    arguments = _arguments(node)
    if node.op in SYMBOLS:
        return " ".join(infix(node, arguments))
    arguments += [f"{name}={value}" for name, value in _parameters(node).items() if name in node.params]
    name = "cross" if node.op == "hash" and len(node.operands) > 1 else _RENAMED.get(node.op, node.op)
    return f"{name}({', '.join(arguments)})" if arguments else name


def reads_rows(node: Node) -> bool:
    """Whether it turns a window or a table's row into a value."""
    return node.family in ("aggregate", "list", "lookup")


def letters(node: Node) -> dict[str, str]:
    """The letter that `label` gives to each computed input, where there are several to tell apart."""
    if node.family == "rows":
        return {}
    computed = dict.fromkeys(each.id for each in node.operands if each.family not in ("leaf", "rows", "source"))
    return dict(zip(computed, "abcdefghijklmnopqrstuvwxyz", strict=False)) if len(computed) > 1 else {}


def sentence(root: Node) -> str:
    """A whole feature in one sentence. A very large one trails off."""
    text = _Phraser().phrase(root)
    if root.type == "bool" and root.family == "logic" and root.op not in ("where", "fill_null"):
        text = f"whether {text}"
    start = len(text) - len(text.lstrip("("))
    return f"{text[:start]}{text[start].upper()}{text[start + 1 :]}."


class _Phraser:
    def __init__(self) -> None:
        self._left = _MOST_PHRASES

    def phrase(self, node: Node) -> str:
        match node.op:
            case "column" | "constant":
                return label(node)
            case "request":
                return f"the request's {node.params['name']}"
            case "now":
                return "the request's time"
            case "window":
                return self._window(node)
            case "row":
                age = " as of the request" + _row_limits(node) if "time" in (node.source or node).params else ""
                return f"{source_name(node)}{self._keys(node.operands[0], 'for')}{age}"
        self._left -= 1
        if self._left < 0:
            return "…"
        template, operands = _PHRASES.get(node.op, ""), node.operands
        if operands[0].op == "constant" and (OPERATORS[node.op].commutative or node.op in _MIRRORED_PHRASES):
            template, operands = _MIRRORED_PHRASES.get(node.op, template), operands[::-1]
        words = [self._nested(operand, alone=len(operands) == 1) for operand in operands]
        if node.op == "clip":
            limits = [f"{side} {_parameters(node)[name]}" for name, side in _CLIP_SIDES if name in node.params]
            return f"{words[0]}, clipped to {' and '.join(limits) or 'any value'}"
        if node.op == "hash":
            return f"{' and '.join(words)}, hashed into {node.params['buckets']:,} buckets"
        # Without the comma, "in the last 3h plus 1" reads as a longer window.
        if reads_rows(operands[0]) and template.startswith("{0} ") and node.family != "logic":
            words[0] += ","
        return template.format(*words, **_parameters(node))

    def _nested(self, node: Node, alone: bool) -> str:
        text = self.phrase(node)
        binds_loosely = node.op in (*SYMBOLS, "where", "fill_null", "clip", "hash")
        return f"({text})" if text != "…" and (binds_loosely or (not alone and node.family == "normalise")) else text

    def _window(self, node: Node) -> str:
        by = node.operands[0]
        passed = " and ".join(map(self.phrase, conditions(by)))
        events = f"{source_name(node)}{self._keys(by, 'with')}{f' where {passed}' if passed else ''}"
        size, offset, last = node.param("size"), node.params.get("offset"), node.param("last")
        if offset:
            span = f"in the {size} that ended {offset} ago" if size else f"until {offset} ago"
        else:
            span = f"in the last {size}" if size else "so far"
        return f"{f'the newest {last:,} ' if last else ''}{events} {span}"

    def _keys(self, by: Node, word: str) -> str:
        keys = []
        for column, value in key_pairs(by):
            name = column.params["name"]
            same = value.op == "request" and value.params["name"] == name
            phrase = self.phrase(value) if value.family == "leaf" else f"({self.phrase(value)})"
            keys.append(f"this {name}" if same else f"{name} equal to {phrase}")
        return f" {word} {' and '.join(keys)}" if keys else ""


_CLIP_SIDES: Sequence[tuple[str, str]] = (("lo", "at least"), ("hi", "at most"))


def _arguments(node: Node) -> list[str]:
    named = letters(node)
    values = [operand for operand in node.operands if operand.family not in ("rows", "source")]
    return [
        str(each.params.get("name") or spell(each)) if each.family == "leaf" else named.get(each.id, "x")
        for each in values
    ]


def _parameters(node: Node) -> dict[str, str]:
    values = {name: node.param(name) for name in OPERATORS[node.op].params}
    return {name: v if isinstance(v, str) else spell_value(v, node.operands[0].type) for name, v in values.items()}


def _window_label(node: Node) -> str:
    parts = [f"last {node.params['size']}" if "size" in node.params else "all history"]
    details = {"offset": "{} ago", "closed": "closed {}", "last": "newest {}"}
    return ", ".join(parts + [text.format(node.params[name]) for name, text in details.items() if name in node.params])


def _row_label(node: Node) -> str:
    if "time" not in (node.source or node).params:
        return "row"
    moment = f"{node.params['offset']} ago" if "offset" in node.params else "now"
    return f"as of {moment}" + (f", max age {node.params['max_age']}" if "max_age" in node.params else "")


def _row_limits(node: Node) -> str:
    details = {"offset": ", {} earlier", "max_age": ", at most {} old"}
    return "".join(text.format(node.params[name]) for name, text in details.items() if name in node.params)
