"""Runs files of definitions, each once, and lets them import each other.

They are known by their paths and never enter `sys.path`. So two folders may each have a sources.py, and a file named
random.py or requests.py hides nothing from the libraries.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from f3nb.definitions.guarding import FAILED, GUARD, Use, UsesFailure, guard_statements
from f3nb.errors import F3Error
from f3nb.ir.config import Config

_INIT = "__init__.py"


class Modules:
    def __init__(self, tops: Sequence[Path]) -> None:
        """A file imports from its own folder, then from those above it up to one of `tops`, then from `tops`."""
        self._tops = tops
        # None for a file that stopped at an error.
        self._loaded: dict[Path, ModuleType | None] = {}
        self.imported: set[Path] = set()
        self.errors: list[tuple[str, Path, int | None]] = []
        # Where each config was first seen, which is where it was defined and not where it was imported.
        self.origins: dict[Config, tuple[Path, int]] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """What the files print goes to standard error, and they leave no bytecode or module behind."""
        sys.stdout.flush()
        stdout, saved = os.dup(1), (sys.argv, sys.dont_write_bytecode, list(sys.path))
        os.dup2(2, 1)
        sys.argv, sys.dont_write_bytecode = [""], True
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout, 1)
            os.close(stdout)
            sys.argv, sys.dont_write_bytecode, sys.path[:] = saved
            for number in range(len(self._loaded)):
                sys.modules.pop(_module_name(number), None)

    def load(self, path: Path) -> ModuleType | None:
        """The module of a file or a folder. None if it stopped at an error, since it may have meant to change more."""
        file = Path(os.path.realpath(path / _INIT if path.is_dir() else path))
        if file not in self._loaded:
            module = ModuleType(_module_name(len(self._loaded)))
            sys.modules[module.__name__] = self._loaded[file] = module  # Dataclasses look their module up.
            try:
                if not path.is_dir() or file.exists():
                    self._run(file, module)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                self._loaded[file] = None
                self._report(error, file)
        return self._loaded[file]

    def _run(self, file: Path, module: ModuleType) -> None:
        tree = ast.parse(file.read_bytes(), file)
        guard_statements(tree.body)
        own = {"__import__": partial(self._import, file), GUARD: partial(self._guard, file)}
        vars(module).update(__file__=str(file), __builtins__=vars(builtins) | own)
        if file.name == _INIT:
            vars(module).update(__package__=module.__name__, __path__=[str(file.parent)])
        with contextlib.chdir(Path.cwd()):
            exec(compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True), vars(module))

    def _guard(self, file: Path, compute: Callable[[], object], line: int, use: Use) -> object:
        try:
            value = compute()
        except UsesFailure:
            value = FAILED
        except Exception as error:
            self._report(error, file)
            value = FAILED
        if type(value) is Config and use == "dropped":
            message = f"The config of {value.name!r} is not kept. Assign it to a variable, or add it to a list."
            self.errors.append((message, file, line))
        elif type(value) is Config:
            self.origins.setdefault(value, (file, line))
        return [value] if use == "spread" and value is FAILED else value

    def _report(self, error: BaseException, file: Path) -> None:
        """At the file's own line, and with the line that raised if that is in another file of definitions."""
        frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
        ours = [(path, line) for path, line in frames if path in self._loaded]
        line = next((line for path, line in reversed(ours) if path == file), None)
        message = _explained(error)
        if isinstance(error, SyntaxError) and error.filename == str(file):
            line, message = error.lineno, f"{type(error).__name__}: {error.msg}"
        elif isinstance(error, OSError) and not ours:
            message = f"Cannot read it: {error.strerror}."
        elif ours and ours[-1][0] != file:
            message += f" (raised in {ours[-1][0].name}:{ours[-1][1]})"
        self.errors.append((message, file, line))

    def _import(
        self, file: Path, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        parts = name.split(".") if name else []
        if level:
            path, rest = file.parents[level - 1], parts
        elif found := self._find(parts[0], file):
            path, rest = found, parts[1:]
        else:
            return builtins.__import__(name, globals, locals, fromlist)
        chain = [path]
        for part in rest:
            if (inner := _module_in(chain[-1], part)) is None:
                raise ModuleNotFoundError(f"No module named {'.' * level + name!r}")
            chain.append(inner)
        if not fromlist:
            modules = list(map(self._imported, chain))
            for parent, part, module in zip(modules, rest, modules[1:], strict=False):
                vars(parent).setdefault(part, module)
            return modules[0]
        # The packages on the way are not run, so that a fault in one's __init__.py costs only those who need it.
        module = self._imported(chain[-1])
        for wanted in fromlist:
            if wanted == "*" or hasattr(module, wanted):
                continue
            if (inner := _module_in(chain[-1], wanted)) is None:
                raise ImportError(f"cannot import name {wanted!r} from {chain[-1].name}")
            setattr(module, wanted, self._imported(inner))
        return module

    def _imported(self, path: Path) -> ModuleType:
        self.imported.add(path.resolve())
        if (module := self.load(path)) is None:
            raise _BrokenImport(path.name)
        return module

    def _find(self, name: str, file: Path) -> Path | None:
        """As in Python, but f3nb and the standard modules come first, and a file does not find itself."""
        if name in sys.stdlib_module_names or name == "f3nb":
            return None
        above = [folder for folder in file.parents if any(map(folder.is_relative_to, self._tops))]
        candidates = [_module_in(folder, name) for folder in [file.parent, *above, *self._tops]]
        candidates += [folder for folder in file.parents if folder.name == name]
        paths = [path for path in candidates if path and path != file]
        if regular := [path for path in paths if path.is_file() or (path / _INIT).is_file()]:
            return regular[0]
        installed = importlib.util.find_spec(name) if paths else None
        return None if installed and installed.origin else next(iter(paths), None)


class _BrokenImport(UsesFailure):
    pass


def _module_name(number: int) -> str:
    return f"_f3nb_definitions_{number}"


def _module_in(folder: Path, name: str) -> Path | None:
    package, file = folder / name, folder / f"{name}.py"
    if (package / _INIT).is_file():
        return package
    return file if file.is_file() else package if package.is_dir() else None


def _explained(error: BaseException) -> str:
    if isinstance(error, _BrokenImport):
        return f"It imports {error}, which failed, so none of its features is used."
    if isinstance(error, UsesFailure):
        return "This needs a value that failed, so none of the file's features is used."
    if isinstance(error, SystemExit):
        return f'It calls exit({error.code!r}). Put what is only for running it under if __name__ == "__main__".'
    if isinstance(error, F3Error):
        return str(error)
    return traceback.format_exception_only(error)[0].strip()
