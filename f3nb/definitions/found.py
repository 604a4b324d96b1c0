"""What was read from some files: the features, and what went wrong with the rest."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from f3nb.ir.config import Config


class Place(NamedTuple):
    path: str
    line: int | None = None

    @staticmethod
    def of(file: Path, line: int | None = None) -> Place:
        """Relative to the working folder where it can be, as editors and CI logs link such paths."""
        here = Path.cwd()
        return Place(str(file.relative_to(here) if file.is_relative_to(here) else file), line)

    def __str__(self) -> str:
        return self.path if self.line is None else f"{self.path}:{self.line}"


class Problem(NamedTuple):
    message: str
    place: Place | None = None
    # Set if it is known to concern just this feature.
    feature: str | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


@dataclass(frozen=True)
class Definitions:
    configs: dict[str, Config]
    places: dict[str, Place]
    problems: list[Problem]
    # Those whose live features must all be defined here.
    owners: frozenset[str] = frozenset()
    # Where each was compiled that no top-level variable holds, by name.
    unkept: dict[str, Place] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether every feature that the files mean to define is known, at least by name."""
        return all(problem.feature for problem in self.problems)


def gathered(found: Iterable[tuple[Config, Place]], problems: Iterable[Problem]) -> Definitions:
    """A config that was found twice is one. Different configs of one name are a problem, and none of them is used."""
    versions: dict[str, dict[Config, Place]] = {}
    for config, place in found:
        versions.setdefault(config.name, {}).setdefault(config, place)
    definitions = Definitions({}, {}, list(dict.fromkeys(problems)))
    for name, ((config, place), *others) in ((name, each.items()) for name, each in versions.items()):
        if others:
            where = "here" if others[0][1] == place else f"here and in {others[0][1]}"
            message = f"Different configs are named {name!r}, {where}. Rename one, or leave one out."
            definitions.problems.append(Problem(message, place, name))
        else:
            definitions.configs[name], definitions.places[name] = config, place
    return definitions
