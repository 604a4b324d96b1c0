"""Everything about the plan being served that a reply needs, worked out once for each deploy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Final

from f3nb.errors import did_you_mean
from f3nb.ir import types
from f3nb.ir.entry import Family, Work
from f3nb.ir.node import Node, known_column
from f3nb.ir.probes import visited_lists
from f3nb.ir.reads import SourceReads
from f3nb.plan import Plan
from f3nb.serving.engine.retention import Reach
from f3nb.serving.errors import RequestError

_FEW_NODES: Final = 2000
_FEW_ELEMENTS: Final = 2**16


@dataclass(frozen=True)
class Served:
    plan: Plan
    models: Mapping[str, Sequence[str]]
    # Why features did not load or bind, or exceed the retention.
    failures: Mapping[str, str]
    # What the features that run read, by source.
    working: Mapping[str, SourceReads]
    # The same, with the features that failed to bind.
    wanted: Mapping[str, SourceReads]
    reach: Reach

    @cached_property
    def is_quick(self) -> bool:
        """Whether one row takes next to no time, whatever the data."""
        nodes = self.plan.nodes
        if len(nodes) > _FEW_NODES or any(map(_can_be_slow, nodes)):
            return False
        lists = [each for node in nodes if node.source is None for each in visited_lists(node)]
        if any(types.item_type(each.type) == types.STR for each in lists):
            return False
        return sum(each.operator.length(each) or types.MAX_LENGTH for each in lists) <= _FEW_ELEMENTS

    def selection(self, features: Sequence[str] | None, model: str | None) -> tuple[str, ...] | None:
        """The features that a call asks for. None is all of them."""
        if model is not None:
            if features is not None:
                raise _invalid("Give either features or model, not both.", "model")
            if model not in self.models:
                raise _invalid(f"There is no model {model!r}. {did_you_mean(model, self.models)}", "model")
            features = self.models[model]
        if features is None:
            return None
        configs = self.plan.configs
        for name in features:
            if name not in configs:
                message = f"The plan has no feature {name!r}. {did_you_mean(name, configs)}"
                raise _invalid(message, "features" if model is None else "model")
        return tuple(dict.fromkeys(features))


def _can_be_slow(node: Node) -> bool:
    """Work for each event was done when the event came. Text can be long, and rows known late lie scattered."""
    if not node.per_request:
        return False
    is_scattered = node.family is Family.SELECTION and bool(known_column(node))
    return node.operator.work is Work.SCAN or node.family is Family.TEXT or is_scattered


def _invalid(message: str, field: str) -> RequestError:
    return RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
