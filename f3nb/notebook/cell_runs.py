"""What a run of a `%%f3feature` cell defined, and what its own name stood for meanwhile."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import pandas as pd

from f3nb.ir.config import Config
from f3nb.language.expr import Expr
from f3nb.language.sources import Source

_WORTH_KEEPING = {Source: "a source", pd.DataFrame: "a frame", ModuleType: "a module"}


@dataclass(frozen=True, eq=False)
class Origin:
    """How a cell's run began."""

    # The front end's name for the cell, if it gives one, and the body without its wording.
    cell_id: str | None
    code: str
    reads_own_name: bool
    # What the name stood for before any cell of features took it, if anything.
    hidden: Mapping[str, Any]
    # What it stood for while the cell ran, and the run that had bound it, if it was read.
    shadowed: Mapping[str, Any]
    built_on: CellRun | None


@dataclass(frozen=True, eq=False)
class CellRun:
    name: str
    # What the name is bound to: an expression, or a family's dict.
    value: object
    configs: Mapping[str, Config]
    cell: str
    origin: Origin

    @property
    def is_family(self) -> bool:
        return not isinstance(self.value, Expr)

    def steps(self) -> Iterator[CellRun]:
        """This run, and those of its name that it was built on, newest first."""
        step: CellRun | None = self
        while step:
            yield step
            step = step.origin.built_on

    def replaced_by(self, cell_id: str | None, code: str) -> CellRun | None:
        """The step that a cell runs again, edited or not. That cell must see what the step saw, not its result."""
        for step in self.steps():
            if cell_id and step.origin.cell_id == cell_id and step.origin.reads_own_name:
                return step
        # A feature easily takes the name of its source, as `clicks` does.
        return self if self.origin.code == code or self._hides(Source) else None

    def what_it_hides(self) -> str | None:
        name, what = self.name, "family" if self.is_family else "feature"
        for kind, words in _WORTH_KEEPING.items():
            if self._hides(kind):
                return f"The variable {name} held {words}, and other cells now get this {what}. Rename one of them."
        if not self.origin.hidden and hasattr(builtins, name):
            return f"This {what} hides Python's {name} from other cells. Rename it, or run del {name}."
        return None

    def _hides(self, kind: type) -> bool:
        # `isinstance` would wake a lazy proxy.
        return any(issubclass(type(value), kind) for value in self.origin.hidden.values())
