"""A notebook's features, and what a feature's own name stands for in its cell."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from f3nb.ir.config import Config
from f3nb.language.expr import Expr
from f3nb.language.sources import Source


@dataclass(frozen=True, eq=False)
class Origin:
    """How a cell's run began."""

    # The front end's name for the cell, if it gives one, and the body without its wording.
    cell_id: str | None = None
    code: str | None = None
    reads_own_name: bool = False
    # What the feature's name stood for while the cell ran, if anything, and the draft that it was, if it was read.
    shadowed: Mapping[str, Any] = field(default_factory=dict)
    built_on: Draft | None = None


@dataclass(frozen=True, eq=False)
class Draft:
    config: Config
    expr: Expr
    cell: str
    origin: Origin
    # The IDs of this notebook's earlier versions.
    earlier: frozenset[str]

    @property
    def hides_source(self) -> bool:
        """Whether the feature took the name of a variable that held a source, as `clicks` easily does."""
        return any(isinstance(value, Source) for value in self.origin.shadowed.values())

    def steps(self) -> Iterator[Draft]:
        """This draft, and those of its name that it was built on, newest first."""
        step: Draft | None = self
        while step:
            yield step
            step = step.origin.built_on

    def replaced_by(self, cell_id: str | None, code: str) -> Draft | None:
        """The step that a cell runs again, edited or not. That cell must see what the step saw, not its result."""
        for step in self.steps():
            if cell_id and step.origin.cell_id == cell_id and step.origin.reads_own_name:
                return step
        return self if self.origin.code == code or self.hides_source else None
