"""`%f3write`: features as a file of definitions, for git."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from f3nb.errors import F3Error
from f3nb.language.writing import definitions_text
from f3nb.notebook.state import State
from f3nb.phrases import counted


def write(state: State, file: str, names: Sequence[str], *, force: bool) -> str:
    if (path := Path(file).expanduser()).suffix != ".py":
        raise F3Error(f"{file!r} is not the name of a Python file. Write: %f3write FILE.py [NAME ...]")
    if not (configs := list(map(state.config, names))):
        raise F3Error("There is nothing to write yet. Define a feature with %%f3feature NAME.")
    text = _signed(definitions_text(configs, state.names(), state.sources()))
    try:
        old = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        if old and old != _signed(old.partition("\n")[2]) and not force:
            raise F3Error(f"{file} was written or edited by hand, so it is unchanged. To replace it, add --force.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        raise F3Error(f"Cannot write {file}: {error.strerror}. Choose another place.") from None
    compare = f"f3nb diff {shlex.quote(file)} compares the file with what is live."
    return f"Wrote {counted(len(configs), 'feature')} to {file}. {compare}"


def _signed(code: str) -> str:
    """The first line tells whether the rest has been edited, also in another checkout."""
    mark = hashlib.sha256(code.encode()).hexdigest()[:8]
    return f"# Written by %f3write ({mark}), which replaces this file only while nobody has edited it.\n{code}"
