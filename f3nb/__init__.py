"""f3nb: write ML features in Jupyter, release each alone, run them all together."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from f3nb.data import read
from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.language.derived import derive, is_first
from f3nb.language.expr import Expr
from f3nb.language.functions import (
    compile,
    concat,
    cosine,
    cross,
    distance_km,
    dot,
    maximum,
    minimum,
    now,
    request,
    where,
)
from f3nb.language.sources import events, table
from f3nb.plan import Plan, link

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

    from f3nb.auditing import Audit, audit
    from f3nb.batch import backfill_dask
    from f3nb.export import load
    from f3nb.fitting import fit
    from f3nb.labels import label
    from f3nb.notebook import workspace
    from f3nb.release import Registry, Release
    from f3nb.runtime import CompactScores, Runtime, Scores
    from f3nb.searching import Search, search

__all__ = [
    "Audit",
    "CompactScores",
    "Config",
    "Expr",
    "F3Error",
    "Plan",
    "Registry",
    "Release",
    "Runtime",
    "Scores",
    "Search",
    "audit",
    "backfill_dask",
    "compile",
    "concat",
    "cosine",
    "cross",
    "derive",
    "distance_km",
    "dot",
    "events",
    "fit",
    "is_first",
    "label",
    "link",
    "load",
    "maximum",
    "minimum",
    "now",
    "read",
    "request",
    "search",
    "table",
    "where",
    "workspace",
]

# These bring numba, SQLAlchemy or IPython with them, so they load on first use.
_LAZY = {
    "Audit": "f3nb.auditing",
    "CompactScores": "f3nb.runtime",
    "Registry": "f3nb.release",
    "Release": "f3nb.release",
    "Runtime": "f3nb.runtime",
    "Scores": "f3nb.runtime",
    "Search": "f3nb.searching",
    "audit": "f3nb.auditing",
    "backfill_dask": "f3nb.batch",
    "fit": "f3nb.fitting",
    "label": "f3nb.labels",
    "load": "f3nb.export",
    "search": "f3nb.searching",
    "workspace": "f3nb.notebook",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'f3nb' has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_LAZY[name]), name)
        return value


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Called by `%load_ext f3nb`."""
    importlib.import_module("f3nb.notebook").load_extension(shell)
