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
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, wraps
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import f3nb
from f3nb.definitions.guarding import FAILED, GUARD, USES_FAILURE, Guarding, UsesFailure
from f3nb.errors import F3Error
from f3nb.ir.config import Config

_INIT = "__init__.py"


class Modules:
    def __init__(self, tops: Sequence[Path]) -> None:
        """A file imports from its own folder, then from those above it up to one of `tops`, then from `tops`."""
        self._tops = tops
        # None for a file that stopped at an error.
        self._loaded: dict[Path, ModuleType | None] = {}
        self._handling_lines: dict[Path, set[int]] = {}
        self.imported: set[Path] = set()
        self.errors: list[tuple[str, Path, int | None]] = []
        # The top-level line that first compiled each config, whether or not anything kept it.
        self.origins: dict[Config, tuple[Path, int]] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """What the files print goes to standard error, and they leave no bytecode or module behind."""
        sys.stdout.flush()
        stdout, saved = os.dup(1), (sys.argv, sys.dont_write_bytecode, list(sys.path), f3nb.compile)
        os.dup2(2, 1)
        sys.argv, sys.dont_write_bytecode, f3nb.compile = [""], True, self._noting_origins(f3nb.compile)
        try:
            with contextlib.redirect_stdout(sys.stderr):
                yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout, 1)
            os.close(stdout)
            sys.argv, sys.dont_write_bytecode, sys.path[:], f3nb.compile = saved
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
        guarding = Guarding()
        tree = guarding.visit(ast.parse(file.read_bytes(), file))
        self._handling_lines[file] = guarding.handling_lines
        own = {"__import__": partial(self._import, file), GUARD: self._guard, USES_FAILURE: UsesFailure}
        vars(module).update(__file__=str(file), __builtins__=vars(builtins) | own)
        if file.name == _INIT:
            vars(module).update(__package__=module.__name__, __path__=[str(file.parent)])
        with contextlib.chdir(Path.cwd()):
            exec(compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True), vars(module))

    def _noting_origins(self, compile: Callable[..., Config]) -> Callable[..., Config]:
        @wraps(compile)
        def noting(*arguments: Any, **named: Any) -> Config:
            config = compile(*arguments, **named)
            if place := self._running_line():
                self.origins.setdefault(config, place)
            return config

        return noting

    def _guard(self, function: object, call: Callable[[], object]) -> object:
        try:
            return call()
        except (Exception, UsesFailure) as error:
            callers = self._own(traceback.walk_stack(sys._getframe()))[::-1]
            may_be_handled = any(line in self._handling_lines[file] for file, line in callers)
            if function is not f3nb.compile or may_be_handled or not (place := self._running_line()):
                raise
            if not isinstance(error, UsesFailure):
                self._report(error, place[0], callers)
            return FAILED

    def _running_line(self) -> tuple[Path, int] | None:
        """At the top level of the innermost module that runs. None if that is a library's, or in another thread."""
        tops = [each for each in traceback.walk_stack(sys._getframe()) if each[0].f_code.co_name == "<module>"]
        return next(iter(self._own(tops[:1])), None)

    def _own(self, frames: Iterable[tuple[FrameType, int]]) -> list[tuple[Path, int]]:
        places = [(Path(frame.f_code.co_filename), line) for frame, line in frames]
        return [(file, line) for file, line in places if file in self._loaded]

    def _report(self, error: BaseException, file: Path, callers: Sequence[tuple[Path, int]] = ()) -> None:
        """At the file's own line, and with the line that raised if that is in another file of definitions."""
        ours = [*callers, *self._own(traceback.walk_tb(error.__traceback__))]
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
        return "This needs a config that failed, so none of the file's features is used."
    if isinstance(error, SystemExit):
        return f'It calls exit({error.code!r}). Put what is only for running it under if __name__ == "__main__".'
    if isinstance(error, F3Error):
        return str(error)
    return traceback.format_exception_only(error)[0].strip()
