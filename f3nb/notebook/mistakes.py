"""A mistake is shown in a few lines: the cell's own line, the cause, the fix. `%xmode Verbose` shows everything."""

from __future__ import annotations

import linecache
import re
import traceback
from collections.abc import Iterator

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from f3nb.errors import F3Error

_BOLD, _PLAIN = "\x1b[1m", "\x1b[0m"
_MOST_FRAMES = 3


def install() -> None:
    """IPython asks an exception for this method before it draws a traceback."""
    F3Error._render_traceback_ = render  # type: ignore[attr-defined]


def shorten(error: Exception) -> None:
    """Shows any other exception in the same way."""
    vars(error)["_render_traceback_"] = lambda: render(error)


def render(error: BaseException) -> list[str]:
    shell = get_ipython()
    if shell is None:
        return traceback.format_exception(error)
    if shell.InteractiveTB.mode == "Verbose":
        return list(shell.InteractiveTB.structured_traceback(type(error), error, error.__traceback__))
    places = list(_places_in_cells(shell, error))[-_MOST_FRAMES:]
    name, _, message = traceback.format_exception_only(error)[0].rstrip().partition(":")
    # Python finds its "Did you mean" through the traceback, so only the full report has it.
    if isinstance(error, NameError | AttributeError) and not isinstance(error, F3Error):
        message = traceback.format_exception(error, chain=False)[-1].rstrip().partition(":")[2]
    return [*places, f"{_BOLD}{name.rpartition('.')[2]}{_PLAIN}:{message}"]


def _places_in_cells(shell: InteractiveShell, error: BaseException) -> Iterator[str]:
    cause = error.__cause__
    if isinstance(cause, SyntaxError) and (cell := _cell_name(shell, cause.filename or "")):
        code = "".join(traceback.format_exception_only(cause)[1:-1]).rstrip()
        yield f"{cell}, line {cause.lineno}\n{code}"
    for frame in traceback.extract_tb(error.__traceback__):
        cell = _cell_name(shell, frame.filename)
        if cell and frame.line and not frame.line.startswith("get_ipython()."):
            # The standard library underlines the part of the line that failed.
            code = traceback.format_list([frame])[0].rstrip().partition("\n")[2]
            yield f"{cell}, line {frame.lineno}\n{code}"


def _cell_name(shell: InteractiveShell, filename: str) -> str | None:
    """Such as "Cell In[3]", if the file stands for a cell."""
    if hasattr(shell.compile, "format_code_name"):
        return " ".join(shell.compile.format_code_name(filename) or ())
    # IPython 7 keeps its cells here, and their numbers only in some of their names.
    if filename not in vars(linecache)["_ipython_cache"]:
        return None
    numbered = re.match(r"<ipython-input-(\d+)-", filename)
    return f"Cell In[{numbered[1]}]" if numbered else "Cell"
