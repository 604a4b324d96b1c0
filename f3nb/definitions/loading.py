"""From Python files, and folders of them, to the configs in their top-level variables."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import GeneratorType, ModuleType

from f3nb.definitions.found import Definitions, Place, Problem, gathered
from f3nb.definitions.guarding import UsesFailure
from f3nb.definitions.modules import Modules
from f3nb.definitions.python_files import python_files
from f3nb.ir.config import Config
from f3nb.language.expr import Expr

_LAZY = GeneratorType, map, filter, itertools.chain, itertools.starmap


def load_definitions(paths: Sequence[str]) -> Definitions:
    """Runs the files. Whatever goes wrong in them is among the problems, and is not raised."""
    problems: list[Problem] = []
    files = {path: _files_of(path, problems) for path in paths}
    modules = Modules([*(Path(path).resolve() for path in paths if files[path] and Path(path).is_dir()), Path.cwd()])
    with modules.running():
        loaded = {file: modules.load(file) for each in files.values() for file in each}
        held = {file: list(_held_by(module)) for file, module in loaded.items() if module}
        unsearched = [(file, name) for file, values in held.items() for name, it in values if _has_more_configs(it)]
    problems += [Problem(message, Place.of(file, line)) for message, file, line in modules.errors]
    problems += [
        Problem(f"{name} is an iterator, which is not searched for features. Make it a list.", Place.of(file))
        for file, name in unsearched
    ]
    found = [
        (value, Place.of(*modules.origins.get(value, (file, None))))
        for file, values in held.items()
        for _, value in values
        if isinstance(value, Config)
    ]
    failed = {file for _, file, _ in modules.errors}
    for path, each in files.items():
        values = [pair for file in each for pair in held.get(file, ())]
        # A shell's *.py also gives the files that are only there to be imported.
        helps = found and any(file in modules.imported or file.name == "__init__.py" for file in each)
        if each and not helps and failed.isdisjoint(each) and not any(isinstance(it, Config) for _, it in values):
            problems.append(Problem(_no_features(values), Place(path)))
    definitions, kept = gathered(found, problems), {config.name for config, _ in found}
    # A config that is only imported, as to build on it, must not put its owner's other features up for pruning.
    own = [it for it in definitions.configs.values() if it in modules.origins and modules.origins[it][0] in loaded]
    return dataclasses.replace(
        definitions,
        owners=frozenset(config.owner for config in own or definitions.configs.values()) - {""},
        unkept={it.name: Place.of(*origin) for it, origin in modules.origins.items() if it.name not in kept},
    )


def _files_of(given: str, problems: list[Problem]) -> list[Path]:
    def unreadable(error: OSError) -> None:
        problems.append(Problem(f"Cannot read it: {error.strerror}.", Place(str(error.filename))))

    path = Path(given)
    if not given:  # As from an unset shell variable. It would mean the working folder.
        why = "An empty PATH names nothing. Give a Python file or a folder of them."
    elif not os.path.exists(path):  # noqa: PTH110 (Path.exists can raise.)
        why = "There is no such file or folder, or it cannot be reached."
    elif path.is_dir():
        if files := list(python_files(path, unreadable)):
            return [file.resolve() for file in files]
        why = "The folder has no .py file. For configs in JSON files, use f3nb submit."
    elif path.suffix == ".py":
        return [path.resolve()]
    else:
        why = "This is not a .py file. Write a notebook's drafts out with %f3write, and give JSON to f3nb submit."
    problems.append(Problem(why, Place(given) if given else None))
    return []


def _held_by(module: ModuleType) -> Iterator[tuple[str, object]]:
    """With the variable that holds each. Only types are asked, since any use of a failed value raises."""
    pending = [(name, value) for name, value in reversed(vars(module).items()) if not name.startswith("__")]
    visited = set()
    while pending:
        variable, value = pending.pop()
        if issubclass(kind := type(value), (Config, Expr, *_LAZY)):
            yield variable, value
        elif issubclass(kind, list | tuple | set | frozenset | dict) and id(value) not in visited:
            visited.add(id(value))
            items = list(value.values() if issubclass(kind, dict) else value)
            pending += [(variable, item) for item in reversed(items)]


def _has_more_configs(value: object) -> bool:
    try:
        return isinstance(value, _LAZY) and isinstance(next(value, None), Config | list | tuple | dict)
    except (Exception, UsesFailure):
        return True


def _no_features(values: Sequence[tuple[str, object]]) -> str:
    if name := next((variable for variable, value in reversed(values) if isinstance(value, Expr)), None):
        return (
            f"It defines no features. {name} holds an expression, which becomes a feature once it is compiled: "
            f'{name} = f3.compile("{name}", ..., owner="team").'
        )
    return (
        "It defines no features. Keep each config in a top-level variable, list or dict: "
        'spend = f3.compile("spend", ..., owner="team").'
    )
