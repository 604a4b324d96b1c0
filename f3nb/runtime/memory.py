"""Allocators keep freed memory for their next request, which after building an index may never come."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Final

import pyarrow as pa

_LIBC: Final = ctypes.CDLL(None) if sys.platform == "linux" else None
# Only glibc has these, and only glibc needs them.
_GLIBC: Final = _LIBC if hasattr(_LIBC, "malloc_trim") else None
_M_ARENA_MAX: Final = -8


def share_one_heap() -> None:
    """Otherwise each thread takes new memory for the arrays that it grows, beside what other threads have freed."""
    if _GLIBC and "MALLOC_ARENA_MAX" not in os.environ:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))
