"""Everything about the plan being served that a reply needs, worked out once for each deploy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Final, TypeAlias

from f3nb.errors import did_you_mean
from f3nb.export import ModelFile
from f3nb.ir.reads import SourceReads
from f3nb.plan import Plan
from f3nb.serving.engine.retention import Reach
from f3nb.serving.engine.selections import Selection
from f3nb.serving.errors import RequestError

# As many as the runtime keeps linked.
_KEPT_SELECTIONS: Final = 32
_Key: TypeAlias = tuple[tuple[str, ...] | None, str | None]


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
    # The most recently used is last.
    _selections: dict[_Key, Selection] = field(default_factory=dict, init=False, compare=False)

    def known_selection(self, features: Sequence[str] | None, model: str | None) -> Selection | None:
        """Takes next to no time, unlike making one or explaining why there is none."""
        return self._selections.get(_key(features, model))

    def selection(self, features: Sequence[str] | None, model: str | None) -> Selection:
        """The features that a call asks for."""
        key, kept = _key(features, model), self._selections
        if (found := kept.pop(key, None)) is None:
            found = Selection(self.plan, self._names(*key), self.failures)
            for oldest in list(kept)[: 1 - _KEPT_SELECTIONS]:
                kept.pop(oldest, None)
        kept[key] = found
        return found

    def _names(self, features: Sequence[str] | None, model: str | None) -> tuple[str, ...] | None:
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
        for name in self.models[model] if self.null or failures else ():
            if name in self.null or failures.get(name) not in (None, self.held_back.get(name)):
                reason = failures.get(name) or self.failures[name]
                raise _invalid(
                    f"Model {model!r} cannot predict, since its feature {name!r} failed. {reason}", "predict"
                )


def _key(features: Sequence[str] | None, model: str | None) -> _Key:
    return None if features is None else tuple(dict.fromkeys(features)), model


def _invalid(message: str, field: str) -> RequestError:
    return RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, field)
