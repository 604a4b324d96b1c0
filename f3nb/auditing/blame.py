"""From many features that went wrong to the few inputs that they share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from typing import NamedTuple

from f3nb.ir.reads import Reads
from f3nb.release.lineage import Input


class Suspect(NamedTuple):
    input: Input
    features: frozenset[str]
    # The share of all its readers that went wrong.
    fit: float


def whole(source: str) -> Input:
    """Stands for which rows a source has, as opposed to what one column of them holds."""
    return Input(source, "")


def label(input_: Input) -> str:
    return str(input_) if input_.column else str(input_.source)


def readers_of(features: Mapping[str, Reads]) -> dict[Input, set[str]]:
    """Sources come first, then fields, then columns: of inputs with the same readers, the first is the likeliest."""
    sources, fields, columns = (defaultdict[Input, set[str]](set) for _ in range(3))
    for name, reads in features.items():
        for field in reads.fields:
            fields[Input(None, field)].add(name)
        for source, read in reads.sources.items():
            sources[whole(source)].add(name)
            for column in read.values:
                columns[Input(source, column)].add(name)
    return {input_: part[input_] for part in (sources, fields, columns) for input_ in sorted(part)}


def suspects(
    wrong: Iterable[str], readers: Mapping[Input, Set[str]], counts: Callable[[Input], bool] = lambda _: True
) -> Iterator[Suspect]:
    """Each in turn accounts for most of those that are left, while few of its readers are well."""
    left = set(wrong)
    fits = {it: len(names & left) / len(names) for it, names in readers.items() if counts(it) and names & left}
    while left and fits:
        best = max(fits, key=lambda it: len(readers[it] & left) * fits[it] ** 2)
        if not (found := frozenset(readers[best] & left)):
            return
        yield Suspect(best, found, fits.pop(best))
        left -= found
