"""What a column is good for, by its type, its name and its values."""

from __future__ import annotations

import enum
from typing import Final

import numpy as np

from f3nb.data.values import Floats
from f3nb.release.checks.outcome_names import words


class Role(enum.Enum):
    # An ID or a category: a key, or something to compare with, but never a number.
    CODE = enum.auto()
    NUMBER = enum.auto()
    FLAG = enum.auto()
    TIME = enum.auto()


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These make an ID wherever they stand in a name, and the others only at its end.
_SURE_ID_WORDS: Final = _listed("id ids uid uuid guid pk fk")
_ID_WORDS: Final = _SURE_ID_WORDS | _listed("key code no nr nbr num number idx index ref")
_NOT_GLUED: Final = tuple(_listed("aid bid oid uid valid grid hybrid solid rapid humid acid lipid covid"))
_ENTITY_WORDS: Final = _listed(
    "user customer client member household person account visitor player patient driver author seller buyer sender "
    "receiver merchant vendor supplier manufacturer store shop branch site product item article sku upc ean isbn ad "
    "campaign creative advertiser publisher order basket invoice session device terminal card phone ip flight route "
    "station movie song track video page post brand department region country city machine sensor"
)
_KIND_WORDS: Final = _listed(
    "category group segment type kind class status state channel source mode zip zipcode postcode postal mcc hash "
    "week weekday month day hour"
)
_CODE_WORDS: Final = _ID_WORDS | _ENTITY_WORDS | _KIND_WORDS
_MEASURE_WORDS: Final = _listed(
    "count cnt quantity qty amount amt price cost value total sum revenue spend fee balance income salary discount "
    "age tenure delay duration latency distance length size weight height width volume speed score rating stars "
    "points rank position rate percent pct year years days hours minutes mins seconds secs ms bytes cents units "
    "seats clicks views visits items orders temperature temp sales paid spent sold usd eur gbp"
)
_COUNT_PREFIXES: Final = _listed("n num nb number total")
_MOST_MEASURE, _LOWEST_MEASURE = 2**31, -(10**6)
_FEWEST_VALUES, _SHAPE_BINS, _LEAST_SLOPE, _LEAST_TAIL, _MOST_COUNTED = 5, 10, 4, 0.08, 30


def stem(name: str, owner: str = "") -> tuple[str, ...]:
    """The same for `user_id`, `UserID`, `userid`, `user`, and the `id` of `users`."""
    found = [word for word in _words(name) if word not in _ID_WORDS] or _words(owner)[-1:]
    return tuple(word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s") for word in found)


def short(name: str) -> str:
    """For a feature's name."""
    for ending in ("_id", "_ID", "Id", " id", " ID"):
        name = name.removesuffix(ending) or name
    return name


def is_an_id(name: str) -> bool:
    """Whatever its values are. `n_ids` and `id_count` are not."""
    found = _words(name) or [""]
    return found[-1] == "id" or (not _SURE_ID_WORDS.isdisjoint(found) and not is_a_measure(name))


def is_an_entity(name: str, distinct: int) -> bool:
    """Whether a code says who or what a row is about. Any other, such as a status, might say how it ended."""
    last = next((word for word in reversed(_words(name)) if word not in _ID_WORDS), "")
    return last in _ENTITY_WORDS or (distinct > _MOST_COUNTED and last not in _KIND_WORDS)


def is_a_measure(name: str) -> bool:
    found = _words(name) or [""]
    return found[-1] in _MEASURE_WORDS or "per" in found or (found[0] in _COUNT_PREFIXES and len(found) > 1)


def of_whole_numbers(name: str, values: Floats, *, is_shared: bool) -> Role:
    """In doubt they are IDs. `is_shared` is for a name that other rows have too, as keys do."""
    last = (_words(name) or [""])[-1]
    if last in _ID_WORDS and not is_a_measure(name):
        return Role.CODE
    if np.isin(values, (0, 1)).all():
        return Role.FLAG
    if is_a_measure(name):
        return Role.NUMBER
    if last in _CODE_WORDS or np.abs(values).max() >= _MOST_MEASURE or (is_shared and _may_be_ranked(values)):
        return Role.CODE
    # -1 often stands for a missing ID, and hashes reach far below it. Many amounts are mostly 0.
    is_amount = _LOWEST_MEASURE < values.min() < -1 or _has_a_peak(values) or _has_a_peak(values[values != 0])
    return Role.NUMBER if is_amount else Role.CODE


def _words(name: str) -> list[str]:
    *others, last = words(name) or [""]
    is_glued = last.endswith("id") and (last[:-2] in _CODE_WORDS or (last[4:] and not last.endswith(_NOT_GLUED)))
    return [*others, last[:-2], "id"] if is_glued else words(name)


def _may_be_ranked(values: Floats) -> bool:
    """As IDs that were numbered from the commonest on."""
    counts = np.unique(values, return_counts=True)[1]
    return len(counts) > _MOST_COUNTED and bool(counts[0] >= counts[1] >= counts[2:].max())


def _has_a_peak(values: Floats) -> bool:
    """Amounts thin out from one peak into a tail. IDs end abruptly, even if the first ones are the commonest."""
    low, high = np.quantile(values, (0.005, 0.995), method="nearest")
    if high - low + 1 < _FEWEST_VALUES or np.ptp(values) < (1 + _LEAST_TAIL) * (high - low):
        return False
    width = -(-(high - low + 1) // _SHAPE_BINS)
    counts = np.bincount(((values[(values >= low) & (values <= high)] - low) // width).astype(int))
    # The last bin may be narrower than the others.
    counts = counts[:-1] if (high - low + 1) % width else counts
    peak, noise = int(counts.argmax()), 3 * np.sqrt(counts[1:] + counts[:-1])
    away = np.diff(counts) * np.where(np.arange(len(counts) - 1) < peak, -1, 1)
    return bool((away <= noise).all() and counts.max() >= _LEAST_SLOPE * max(counts.min(), _FEWEST_VALUES))
