"""How much memory the rows of a file hold, once its reader is done."""

import time

import pyarrow as pa


def wait_until_arrow_holds_under(limit, seconds=5):
    """Arrow's threads may free a reader's buffers some milliseconds after it has returned."""
    deadline = time.monotonic() + seconds
    while (held := pa.total_allocated_bytes()) >= limit:
        assert time.monotonic() < deadline, f"Arrow holds {held - limit:,.0f} bytes too many."
        time.sleep(0.01)
