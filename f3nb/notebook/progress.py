"""The workspace's runtime, whose long backfills show their progress."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import pandas as pd
from tqdm import tqdm

from f3nb.runtime import Runtime

QUIET_SECONDS = 1.0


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
