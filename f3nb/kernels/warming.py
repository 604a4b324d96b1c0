"""Compiles every kernel ahead of its use. As a program, it is the child that `cache.fill_in_background` starts."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
import threading

import f3nb.kernels
from f3nb.kernels import cache
from f3nb.kernels.jit import UNITS, Unit

# Nearly every plan needs these modules, and only after its own loops, so the child compiles them meanwhile.
_FIRST = ("graph", "interpreter", "keys", "texts", "segments", "directories", "buckets")


def units() -> list[Unit]:
    for module in pkgutil.iter_modules(f3nb.kernels.__path__, "f3nb.kernels."):
        importlib.import_module(module.name)
    places = {name: place for place, name in enumerate(_FIRST)}
    return sorted(UNITS, key=lambda unit: (places.get(unit.name.partition(".")[0], len(places)), unit.name))


def load_kernels() -> None:
    """Afterwards nothing is compiled, whatever the plan. It starts at the far end from the child, to share the work."""
    for unit in reversed(units()):
        unit.load()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _fill_cache() -> None:
    """Holds no kernel's lock, so that nobody waits for a process of low priority."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)
    with cache.turn("background", wait=False) as is_the_only_one:
        for unit in units() if is_the_only_one else ():
            with cache.turn(unit.name, wait=False) as is_free:
                is_wanted = is_free and not unit.is_cached()
            if is_wanted:
                unit.compile()


if __name__ == "__main__":
    _fill_cache()
