"""From Python files, and folders of them, to the configs in their top-level variables."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import GeneratorType, ModuleType

from f3nb.definitions.found import Definitions, Place, Problem, gathered
from f3nb.definitions.modules import Modules
from f3nb.definitions.python_files import python_files
from f3nb.ir.config import Config
from f3nb.language.expr import Expr


def load_definitions(paths: Sequence[str]) -> Definitions:
    """Runs the files. Whatever goes wrong in them is among the problems, and is not raised."""
    problems: list[Problem] = []
    files = {path: _files_of(path, problems) for path in paths}
    modules = Modules([*(Path(path).resolve() for path in paths if files[path] and Path(path).is_dir()), Path.cwd()])
    with modules.running():
        loaded = {file: modules.load(file) for each in files.values() for file in each}
    problems += [Problem(message, Place.of(file, line)) for message, file, line in modules.errors]
    held = {file: list(_held_by(module)) for file, module in loaded.items() if module}
    found = []
    for file, values in held.items():
        for variable, value in values:
            if isinstance(value, Config):
                found.append((value, Place.of(*modules.origins.get(value, (file, None)))))
            elif isinstance(value, GeneratorType) and value.gi_frame:
                message = f"{variable} is a generator, which is not searched for features. Make it a list."
                problems.append(Problem(message, Place.of(file)))
    failed = {file for _, file, _ in modules.errors}
    for path, each in files.items():
        values = [pair for file in each for pair in held.get(file, ())]
        # A shell's *.py also gives the files that are only there to be imported.
        helps = found and any(file in modules.imported or file.name == "__init__.py" for file in each)
        if each and not helps and failed.isdisjoint(each) and not any(isinstance(it, Config) for _, it in values):
            problems.append(Problem(_no_features(values), Place(path)))
    return gathered(found, problems)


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


def _held_by(module: ModuleType) -> Iterator[tuple[str, Config | Expr | GeneratorType[object]]]:
    """With the variable that holds each. Only types are asked, since any use of a failed value raises."""
    pending = [(name, value) for name, value in reversed(vars(module).items()) if not name.startswith("__")]
    visited = set()
    while pending:
        variable, value = pending.pop()
        if issubclass(kind := type(value), Config | Expr | GeneratorType):
            yield variable, value
        elif issubclass(kind, list | tuple | set | frozenset | dict) and id(value) not in visited:
            visited.add(id(value))
            items = list(value.values() if issubclass(kind, dict) else value)
            pending += [(variable, item) for item in reversed(items)]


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
