"""Runs Featuretools in the peers' environment, and exchanges Parquet files with it."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.search.task import Task

_ROOT = Path(__file__).parents[2]


def python() -> Path:
    """That of the environment which the Makefile makes, unless PEERS_VENV names another."""
    return _ROOT / os.environ.get("PEERS_VENV", ".venv/peers") / "bin" / "python"


def featuretools(name: str, task: Task) -> tuple[float, pd.DataFrame]:
    """Its seconds, which leave out the imports and the files, and its features."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for table, rows in (task.tables | {"requests": task.requests}).items():
            rows.to_parquet(folder / f"{table}.parquet", index=False)
        subprocess.run(
            [python(), "-W", "ignore", "-m", "benchmarks.search.deep_synthesis", name, folder],
            cwd=_ROOT,
            env=os.environ | {"ALTERYX_OPEN_SRC_UPDATE_CHECKER": "False"},
            check=True,
        )
        return float((folder / "seconds").read_text()), pd.read_parquet(folder / "features")
