"""What is live at one moment, whether it was read from a registry or from an export."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from f3nb.errors import ConfigError, F3Error, did_you_mean
from f3nb.export.model_files import ModelFile
from f3nb.ir.config import Config
from f3nb.plan import Plan


@dataclass(frozen=True, repr=False)
class Snapshot:
    """What is live, all as of one moment.

    Attributes:
        configs: The features that could be loaded, sorted by name.
        failures: Why each of the others could not.
        releases: The release ID of every feature, loaded or not.
        models: The features of each model, in the order that it takes them.
        shadows: The configs of the shadows that could be loaded, sorted by name. No plan has them.

    >>> dict(registry.snapshot().models)
    {'orders': ('visits',)}
    """

    configs: Mapping[str, Config]
    failures: Mapping[str, str]
    releases: Mapping[str, int]
    models: Mapping[str, tuple[str, ...]]
    _model_files: Mapping[str, ModelFile] = field(default_factory=dict)
    shadows: Mapping[str, Config] = field(default_factory=dict)

    def plan(self, errors: str = "raise") -> Plan:
        """The linked configs. With errors="isolate", those that could not be loaded are left out.

        >>> registry.snapshot().plan().features
        ('spend', 'visits')
        """
        if errors not in ("raise", "isolate"):
            raise F3Error(f'errors must be "raise" or "isolate", not {errors!r}.')
        if self.failures and errors == "raise":
            name, reason = next(iter(self.failures.items()))
            others = f" (and {len(self.failures) - 1:,} more)" if len(self.failures) > 1 else ""
            raise ConfigError(f"Feature {name!r}{others} cannot be loaded. {reason}")
        return Plan(dict(self.configs))

    def of_model(self, model: str) -> Snapshot:
        """Only what that model consumes.

        >>> dict(registry.snapshot().of_model("orders").releases)
        {'visits': 2}
        """
        if model not in self.models:
            raise F3Error(f"There is no model {model!r}. {did_you_mean(model, self.models)}")
        names = sorted(self.models[model])
        return Snapshot(
            {name: self.configs[name] for name in names if name in self.configs},
            {name: self.failures[name] for name in names if name in self.failures},
            {name: self.releases[name] for name in names},
            {model: self.models[model]},
            {name: file for name, file in self._model_files.items() if name == model},
            {name: self.shadows[name] for name in names if name in self.shadows},
        )

    def __repr__(self) -> str:
        return f"<Snapshot: {len(self.configs):,} features, {len(self.failures):,} failed, {len(self.models):,} models>"
