"""Scores 500 candidates against a user's history and taste, beside NumPy."""

from __future__ import annotations

import gc
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np

import f3nb as f3
from benchmarks.harness import duration, is_tiny, report, require_agreement, timed
from benchmarks.sequences.peer import Peer
from benchmarks.sequences.workload import COMPARED, Ask, Shop, asks, generate, history_plan, taste_plan

_ROUNDS = 10


def contest(what: str, shop: Shop, runtime: f3.Runtime, theirs: Callable[[Ask], np.ndarray], count: int) -> None:
    """No contestant meets a request twice, so neither finds its vectors in the cache."""

    def ours(ask: Ask) -> np.ndarray:
        return runtime.score(ask.request, ask.candidates).dense

    for ask in asks(shop, 5, seed=0):
        require_agreement(ours(ask), theirs(ask), "NumPy")
    seconds: dict[Callable[[Ask], np.ndarray], list[float]] = {ours: [], theirs: []}
    for turn in range(_ROUNDS):
        batch = asks(shop, count, seed=1 + turn)
        for contestant, times in seconds.items():
            times += [timed(contestant, ask)[0] for ask in batch]
    mine, peers = map(statistics.median, seconds.values())
    report(f"Sequences, {what}: speed against NumPy", f"{peers / mine:.2f}x", f"{duration(mine)}, {duration(peers)}")


def main(tiny: bool) -> None:
    size, count = (4_000, 2) if tiny else (1_000_000, 100)
    shop = generate(size)
    peer = Peer(shop)
    print(f"Sequences: {size:,} items and as many views")
    runtime = f3.Runtime(taste_plan(shop), {"items": shop.items(), "views": shop.log("item")})
    for precision in (np.float64, np.float32):
        contest(f"cosine, NumPy in {precision.__name__}", shop, runtime, partial(peer.affinity, precision), count)
    runtime = f3.Runtime(history_plan(shop), {"views": shop.log("clicked", *COMPARED)})
    contest(f"{len(runtime.plan.features)} history features", shop, runtime, peer.history, count)


if __name__ == "__main__":
    gc.freeze()
    main(is_tiny(__doc__))
