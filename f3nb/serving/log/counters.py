"""What the log counts for /metrics."""

from __future__ import annotations

import enum
from collections.abc import Iterator

from prometheus_client import Counter


class Drop(enum.StrEnum):
    """Why rows did not reach the log."""

    BUFFER = "buffer"
    SIZE = "size"
    FIELDS = "fields"
    WRITE = "write"
    ERASED = "erased"
    ERROR = "error"


class Counters:
    def __init__(self) -> None:
        self.logged = Counter("f3nb_logged_rows", "Rows written to the log.", registry=None)
        self.dropped = Counter("f3nb_log_dropped_rows", "Rows drawn and not logged.", ["reason"], registry=None)
        self.late = Counter("f3nb_logged_late_rows", "Late rows written to the log.", registry=None)
        self.late_dropped = Counter("f3nb_log_dropped_late_rows", "Late rows not logged.", ["reason"], registry=None)
        self.shadows = Counter("f3nb_shadow_values", "Logged rows times shadows.", ["outcome"], registry=None)
        for reason in Drop:  # A rate needs the zero.
            self.dropped.labels(reason)

    def drop(self, reason: Drop, rows: int) -> None:
        self.dropped.labels(reason).inc(rows)

    def __iter__(self) -> Iterator[Counter]:
        return iter(vars(self).values())
