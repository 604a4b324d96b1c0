"""The notebook: magics, the state behind them, and the views that they show."""

from __future__ import annotations

from collections.abc import Mapping

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.kernels.jit import announce_with
from f3nb.notebook import completion, mistakes, progress
from f3nb.notebook.magics import FeatureMagics
from f3nb.notebook.workspaces import Workspace
from f3nb.searching import price_beside

__all__ = ["load_extension", "workspace"]


def load_extension(shell: InteractiveShell) -> None:
    """Adds the magics. Loading again changes nothing, so `%reload_ext` keeps the drafts."""
    if "f3nb" not in shell.meta:
        magics = shell.meta["f3nb"] = FeatureMagics(shell)
        magics.install()
        completion.install(shell, magics.state)
        mistakes.install()
        price_beside(_live_features)
        if hasattr(shell, "kernel"):
            announce_with(progress.PassingNotice(shell))


def workspace() -> Workspace:
    """The state behind the magics: `.configs`, `.plan`, `.runtime` and `.registry`.

    >>> f3.workspace()
    <Workspace: spend>
    """
    if (magics := _current()) is None:
        raise F3Error("There is no workspace yet. In IPython or Jupyter, run %load_ext f3nb first.")
    return magics.workspace


def _current() -> FeatureMagics | None:
    """Looked up each time, since a process may outlive its shell."""
    shell = get_ipython()
    return None if shell is None else shell.meta.get("f3nb")


def _live_features() -> Mapping[str, Config] | None:
    if (magics := _current()) is None:
        return None
    with magics.state.lock:
        return magics.state.releasing.live().configs
