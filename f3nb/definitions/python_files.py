"""Which files of a folder hold definitions."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

_OTHER_FOLDERS = frozenset({"__pycache__", "node_modules", "site-packages", "tests"})
_OTHER_FILES = frozenset({"__main__.py", "conftest.py", "noxfile.py", "setup.py"})
_SIGNS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def python_files(folder: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """In order of their names, but a package's `__init__.py` first, as Python would run them."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(parent)
        if here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        folders[:] = sorted(name for name in folders if not _is_skipped(here / name))
        for name in sorted(files, key=lambda name: (name != "__init__.py", name)):
            if name.endswith(".py") and not name.startswith(".") and name not in _OTHER_FILES:
                yield here / name


def _is_skipped(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _OTHER_FOLDERS:
        return True
    return any(os.path.exists(folder / sign) for sign in _SIGNS_OF_AN_ENVIRONMENT)  # noqa: PTH110 (never raises)
