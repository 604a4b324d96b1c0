"""The same features in NumPy, given each user's views as one slice of sorted arrays, and each item's row."""

from __future__ import annotations

import numpy as np

from benchmarks.sequences.workload import COMPARED, LONGER, NOW, RECENT, TASTE, TOP, Ask, Shop


class Histories:
    def __init__(self, views: dict[str, np.ndarray]) -> None:
        order = np.argsort(views["user"], kind="stable")
        self._columns = {name: views[name][order] for name in COMPARED}
        self._times = views["ts"][order].view(np.int64)
        self._starts = np.searchsorted(views["user"][order], np.arange(views["user"].max() + 2)).tolist()

    def before_now(self, user: int) -> dict[str, np.ndarray]:
        """Newest first."""
        rows = self._rows(user)
        return {name: values[rows][::-1] for name, values in self._columns.items()}

    def items_before_now(self, user: int) -> np.ndarray:
        return self._columns["item"][self._rows(user)][::-1]

    def _rows(self, user: int) -> slice:
        start = self._starts[user]
        return slice(start, start + self._times[start : self._starts[user + 1]].searchsorted(NOW.value))


class Peer:
    def __init__(self, shop: Shop) -> None:
        self._vectors, self._views = shop.vectors, Histories(shop.views)
        self._clicks = Histories({name: values[shop.views["clicked"]] for name, values in shop.views.items()})

    def affinity(self, precision: type, ask: Ask) -> np.ndarray:
        """f3nb computes in float64. Staying in the table's float32 is quicker, and right to about seven digits."""
        taste = self._vectors.take(self._views.items_before_now(ask.user)[:TASTE], axis=0).mean(0, precision)
        vectors = self._vectors.take(ask.candidates["item"], axis=0).astype(precision, copy=False)
        return (vectors @ taste / np.sqrt(np.einsum("ij,ij->i", vectors, vectors) * (taste @ taste)))[:, None]

    def history(self, ask: Ask) -> np.ndarray:
        views, clicks = self._views.before_now(ask.user), self._clicks.before_now(ask.user)
        out = np.empty((10 * len(COMPARED), len(ask.candidates["item"])))
        for name, rows in zip(COMPARED, out.reshape(len(COMPARED), 10, -1), strict=True):
            # Searching is several times quicker for sorted values, and one sort serves four lists.
            order = ask.candidates[name].argsort()
            sought, found = ask.candidates[name][order], np.empty_like(rows)
            for at, history in enumerate([views[name][:RECENT], views[name][:LONGER], clicks[name][:RECENT]]):
                values, firsts, counts = np.unique(history, return_index=True, return_counts=True)
                places, is_there = _search(values, sought)
                found[3 * at], found[3 * at + 1] = is_there, counts[places] * is_there
                found[3 * at + 2] = np.where(is_there, firsts[places], np.nan)
            values, firsts, counts = np.unique(views[name], return_index=True, return_counts=True)
            best = np.sort(np.lexsort([firsts, -counts])[:TOP])
            places, is_there = _search(values[best], sought)
            found[9] = counts[best][places] * is_there
            rows[:, order] = found
        return out.T


def _search(values: np.ndarray, sought: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = values[:-1].searchsorted(sought)
    return places, values[places] == sought
