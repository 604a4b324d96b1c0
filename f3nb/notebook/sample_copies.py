"""The copies of the notebook's sample that releases are checked on."""

from __future__ import annotations

from collections.abc import Hashable

from f3nb.ir.config import Config
from f3nb.notebook import source_rows
from f3nb.notebook.state import State
from f3nb.phrases import counted
from f3nb.release import Registry


class SampleCopies:
    """Each has only the columns that a feature and its checks read, since a registry is shared."""

    def __init__(self, state: State, registry: Registry) -> None:
        self.registry, self._state = registry, state
        self._ids: dict[Hashable, str] = {}
        self._parts: list[str] = []
        state.sources()

    def id_for(self, config: Config) -> str:
        trial = self._state.one_of_many(config)
        data = source_rows.checked_by(config, trial.sources)
        key = trial.asks, *[(name, *rows.names) for name, rows in data.items()]
        if key not in self._ids:
            requests = trial.requests
            columns = list(dict.fromkeys([*trial.fields, *([requests.label] if requests.label else [])]))
            frame, time, label = requests.frame[columns], requests.time, requests.label
            self._ids[key] = self.registry.store_sample(frame, data, time=time, label=label)
            self._parts.append(f"{counted(len(frame), 'request')} ({', '.join(columns)})")
            for name, rows in data.items():
                self._parts.append(f"{counted(len(rows), 'row')} of {name} ({', '.join(rows.names)})")
        return self._ids[key]

    def notes(self) -> list[str]:
        lines = ["Stored in the registry, for the checks:", *dict.fromkeys(self._parts)]
        return ["\n  ".join(lines)] if self._parts else []
