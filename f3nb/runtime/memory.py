"""Allocators keep freed memory for their next request, which after building an index may never come."""

from __future__ import annotations

import ctypes
import sys

import pyarrow as pa

# Only glibc has it, and only glibc needs it.
_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if _trim:
        _trim(ctypes.c_size_t(0))
