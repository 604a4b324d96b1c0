"""Finds live features by what people remember of them."""

from __future__ import annotations

import fnmatch
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from f3nb.export import Snapshot
from f3nb.names import resembling
from f3nb.notebook.patterns import is_pattern
from f3nb.release.lineage import Input, inputs_of, models_by_feature

FIELDS = ("name", "owner", "source", "column", "model", "description")
MOST_WORDS = 20
_WORD = re.compile(rf"""(?:({"|".join(FIELDS)})[:=]\s*)?(?:"([^"]*)"?|'([^']*)'(?!\w)|([^\s,]*))""", re.IGNORECASE)
_WHOLE, _START, _PART = range(3)


class Word(NamedTuple):
    """Part of a query, in lower case. `field` is the one that it is confined to, if any."""

    field: str | None
    text: str


class Found(NamedTuple):
    # The best first.
    names: list[str]
    # Those that the query singles out, if it does.
    inputs: frozenset[Input] | None
    models: frozenset[str] | None


def words_of(query: str) -> list[Word]:
    words = [Word(field.lower() or None, "".join(texts).casefold()) for field, *texts in _WORD.findall(query)]
    return [word for word in dict.fromkeys(words) if word.text.strip()]


def query_for(field: str, value: str) -> str:
    """What to type for the features with this value."""
    quote = "" if re.fullmatch(r"[\w.-]+", value) else "'" if '"' in value else '"'
    return f"{field}:{quote}{value}{quote}"


class Finder:
    """What is live at one moment. A search looks at each different value once, however many features have it."""

    def __init__(self, snapshot: Snapshot, earlier: Finder | None = None) -> None:
        self.snapshot, self.models = snapshot, models_by_feature(snapshot)
        known = earlier._inputs if earlier else {}
        self._inputs: dict[str, list[Input]] = {
            config.id: known.get(config.id) or inputs_of(config) for config in snapshot.configs.values()
        }

    def inputs(self, name: str) -> list[Input]:
        config = self.snapshot.configs.get(name)
        return self._inputs[config.id] if config else []

    def owner(self, name: str) -> str:
        config = self.snapshot.configs.get(name)
        return config.owner if config else ""

    def find(self, query: str) -> Found:
        """The features that match every word."""
        words, ranks = words_of(query), dict.fromkeys(self.snapshot.releases, 0)
        inputs, models = set[Input](), set[str]()
        for word in words:
            best: dict[str, int] = {}
            for field, matches in self._matches(word).items():
                for value, closeness in matches.items():
                    rank = _rank(field, closeness)
                    best.update({name: rank for name in self._index[field][value] if rank < best.get(name, rank + 1)})
                if field == "column" and (word.field or "." in word.text):
                    inputs.update(each for each in self._readers if not matches.keys().isdisjoint(_spellings(each)))
                elif field == word.field == "model":
                    models.update(model for model in self.snapshot.models if model.casefold() in matches)
            ranks = {name: rank + best[name] for name, rank in ranks.items() if name in best}
        spelt_out = "_".join(word.text for word in words)
        names = sorted(ranks, key=lambda name: (name.casefold() != spelt_out, ranks[name]))
        return Found(names, frozenset(inputs) or None, frozenset(models) or None)

    def unknown(self, query: str) -> dict[str, str | None]:
        """The words that match nothing, each with what it may be a slip for."""
        unknown = [word for word in words_of(query) if not any(self._matches(word).values())]
        return {word.text: self._nearest(word) for word in unknown[:3]}

    def _nearest(self, word: Word) -> str | None:
        fields = [word.field] if word.field else FIELDS
        known = {value for field in fields if field != "description" for value in self._index[field]}
        # Comparing a word closely with every name would take seconds.
        letters = set(word.text)
        likely = sorted(known, key=lambda value: (len(letters.symmetric_difference(value)), len(value), value))[:200]
        return next(iter(resembling(word.text[:200], likely, 0.7)), None)

    def _matches(self, word: Word) -> dict[str, dict[str, int]]:
        """By field, how closely each value matches."""
        pattern = re.compile(fnmatch.translate(word.text)) if is_pattern(word.text) else None
        found = {}
        for field in [word.field] if word.field else FIELDS:
            values: Iterable[str] = self._index[field]
            if word.text in values and (word.field or (field == "column" and "." in word.text)):
                values = [word.text]
            elif field == "column" and "." not in word.text:
                values = self._bare_columns
            found[field] = {
                value: _WHOLE if value == word.text else _START if value.startswith(word.text) else _PART
                for value in values
                if word.text in value or (pattern and pattern.match(value))
            }
        return found

    @cached_property
    def _readers(self) -> Mapping[Input, list[str]]:
        readers: dict[Input, list[str]] = defaultdict(list)
        for name in self.snapshot.configs:
            for each in self.inputs(name):
                readers[each].append(name)
        return readers

    @cached_property
    def _bare_columns(self) -> set[str]:
        return {each.column.casefold() for each in self._readers}

    @cached_property
    def _index(self) -> Mapping[str, Mapping[str, list[str]]]:
        """By field, the features that have each value."""
        index: dict[str, dict[str, list[str]]] = {field: defaultdict(list) for field in FIELDS}
        for name in self.snapshot.releases:
            index["name"][name.casefold()].append(name)
            for model in self.models.get(name, ()):
                index["model"][model.casefold()].append(name)
        for name, config in self.snapshot.configs.items():
            index["owner"][config.owner.casefold()].append(name)
            index["description"][" ".join(config.description.casefold().split())].append(name)
        for each, names in self._readers.items():
            index["source"][(each.source or "request").casefold()] += names
            for spelling in _spellings(each):
                index["column"][spelling] += names
        return index


def _spellings(read: Input) -> Iterator[str]:
    """A column with and without its source, and likewise each column that it is nested in."""
    parts = read.column.split(".")
    for depth in range(len(parts), 0, -1):
        outer = read._replace(column=".".join(parts[:depth]))
        yield from (outer.column.casefold(), str(outer).casefold())


def _rank(field: str, closeness: int) -> int:
    """Whole values come before parts, and among either, names come first and descriptions last."""
    if field == "name":
        return {_WHOLE: 0, _START: 2, _PART: 3}[closeness]
    return 1 if closeness == _WHOLE else 5 if field == "description" else 4
