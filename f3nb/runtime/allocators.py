"""Allocators keep freed memory for their next request, which after building an index may never come."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from pathlib import Path
from typing import Final

import pyarrow as pa

_LIBC: Final = ctypes.CDLL(None) if sys.platform == "linux" else None
# Only glibc has these, and only glibc needs them.
_GLIBC: Final = _LIBC if hasattr(_LIBC, "malloc_trim") else None
_M_ARENA_MAX: Final = -8
_STATM: Final = Path("/proc/self/statm")
_LITTLE_GROWTH: Final = 64 * 2**20


def share_one_heap() -> None:
    """Otherwise Arrow and each thread take new memory, beside what the others have freed."""
    if _GLIBC and "MALLOC_ARENA_MAX" not in os.environ:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
    if _GLIBC and "ARROW_DEFAULT_MEMORY_POOL" not in os.environ:
        pa.set_memory_pool(pa.system_memory_pool())


def release_freed_memory() -> None:
    pa.default_memory_pool().release_unused()
    if _GLIBC:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))


class Growth:
    """For work that is too frequent to release memory after each time."""

    def __init__(self) -> None:
        self._least = _resident_bytes()

    def release_if_large(self) -> None:
        """Growing streams leave holes. Many are filled again, which takes longer once they are released."""
        resident = _resident_bytes()
        if resident > self._least + max(self._least // 5, _LITTLE_GROWTH):
            release_freed_memory()
            self._least = _resident_bytes()
        else:
            self._least = min(self._least, resident)


def _resident_bytes() -> int:
    """Or 0 where Linux does not tell."""
    try:
        return int(_STATM.read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0
