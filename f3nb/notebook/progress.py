"""What shows during a long wait: the progress of a backfill, and a notice while the kernels compile."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from IPython.display import DisplayHandle
from tqdm import tqdm

from f3nb.notebook.views.markup import tag
from f3nb.runtime import Runtime

QUIET_SECONDS = 1.0


@contextlib.contextmanager
def passing_notice(message: str) -> Iterator[None]:
    """An output of the running cell that is emptied afterwards."""
    output = DisplayHandle()  # type: ignore[no-untyped-call]
    output.display({"text/html": str(tag("i", message)), "text/plain": message}, raw=True)  # type: ignore[no-untyped-call]
    try:
        yield
    finally:
        output.update({"text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]


class RuntimeWithProgress(Runtime):
    def backfill(
        self, requests: Any, *, progress: Callable[[int, int], object] | None = None, **options: Any
    ) -> pd.DataFrame:
        if progress is not None:
            return super().backfill(requests, progress=progress, **options)
        # Text, not a widget, because a saved notebook keeps text.
        with tqdm(desc="backfill", unit=" rows", unit_scale=True, delay=QUIET_SECONDS, file=sys.stdout) as bar:

            def advance(done: int, total: int) -> None:
                bar.total = total
                bar.update(done - bar.n)

            return super().backfill(requests, progress=advance, **options)
