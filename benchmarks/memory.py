"""Measuring memory, and keeping its first touch out of timings."""

from __future__ import annotations

import multiprocessing
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import psutil


def touch(size: int) -> None:
    """On a virtual machine, memory that has lain free costs many times more to touch. This evens that out."""
    np.ones(size, np.uint8)


def peak_growth(work: Callable[[], Any]) -> tuple[int, Any]:
    """How far the process's resident memory rose while it worked, sampled every millisecond."""
    process, done = psutil.Process(), threading.Event()
    before = peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.001):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
    finally:
        done.set()
        watcher.join()
    return max(peak, process.memory_info().rss) - before, result


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that memory which earlier work freed cannot hide what this work needs."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
