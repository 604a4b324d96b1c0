"""What shows during a long wait: the progress of a backfill, and a notice while the kernels compile."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import DisplayHandle
from tqdm import tqdm

from f3nb.notebook.views.markup import tag
from f3nb.runtime import Runtime

T = TypeVar("T")

QUIET_SECONDS = 1.0
# For work that is expected to take a moment.
_PATIENT_SECONDS = 5.0


class PassingNotice:
    """One output of the running cell, however many kernels that waits for. It is emptied when the cell ends."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._output: Any = None
        self._is_in_cell = True
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self._after_cell)

    @contextlib.contextmanager
    def __call__(self, message: str) -> Iterator[None]:
        if self._is_in_cell and not self._output:
            self._output = DisplayHandle()  # type: ignore[no-untyped-call]
            self._output.display({"text/html": str(tag("i", message)), "text/plain": message}, raw=True)
        yield

    def _before_cell(self, _: object) -> None:
        self._is_in_cell = True

    def _after_cell(self, _: object) -> None:
        output, self._output, self._is_in_cell = self._output, None, False
        if output:
            output.update({"text/plain": ""}, raw=True)


def with_progress(items: Sequence[T], unit: str) -> Iterator[T]:
    yield from tqdm(items, unit=f" {unit}", delay=_PATIENT_SECONDS, leave=False, file=sys.stdout)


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
