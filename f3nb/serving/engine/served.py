"""Everything about the plan being served that a reply needs, worked out once for each deploy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus
from typing import Final

from f3nb.errors import did_you_mean
from f3nb.export import ModelFile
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
    model_files: Mapping[str, ModelFile]
    # Why features did not load or bind, or exceed the retention.
    failures: Mapping[str, str]
    # Those of them that have no version to run.
    null: Set[str]
    # What the runtime says, in every call, of those that run an earlier version because the new one did not bind.
    held_back: Mapping[str, str]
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

    def model_file(self, model: str) -> ModelFile:
        if model not in self.model_files:
            message = f"The export lists the features of {model!r}, but not its file. Export again with this f3nb."
            raise _invalid(message, "predict")
        return self.model_files[model]

    def require_values(self, model: str, failures: Mapping[str, str]) -> None:
        """A model would take a failed feature's nulls for real ones. `failures` are those of one call."""
        for name in self.models[model]:
            if name in self.null or failures.get(name) not in (None, self.held_back.get(name)):
                reason = failures.get(name) or self.failures[name]
                raise _invalid(
                    f"Model {model!r} cannot predict, since its feature {name!r} failed. {reason}", "predict"
                )


def _can_be_slow(node: Node) -> bool:
    """Work for each event was done when the event came. Text can be long, and rows known late lie scattered."""
    if not node.per_request:
        return False
    is_scattered = node.family is Family.SELECTION and bool(known_column(node))
    return node.operator.work is Work.SCAN or node.family is Family.TEXT or is_scattered


def _invalid(message: str, field: str) -> RequestError:
    return RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
