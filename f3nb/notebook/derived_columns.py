"""What the notebook calls its derived columns. Configs and IDs hold no such names, so they come from its sources."""

from __future__ import annotations

from collections.abc import Iterable

from f3nb.ir.config import Config
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, key_pairs, source_name
from f3nb.ir.text import Names
from f3nb.language.sources import Source, derived_names
from f3nb.names import folded


class DerivedColumns:
    """It forgets none, since a feature keeps its columns when the variable that held them is given another source."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._nodes: dict[tuple[str, str], Node] = {}
        self._seen: set[int] = set()
        self._sources: list[Source] = []

    @property
    def names(self) -> Names:
        return self._names

    def learn(self, sources: Iterable[Source]) -> None:
        """Of two names for one computation, that of the source which is new here wins."""
        self._sources = list(sources)  # Held, so that no other object takes the place of one in memory.
        for source in (it for it in self._sources if id(it) not in self._seen):
            self._names |= derived_names(source)
            for name, column in source._f3_derived.items():
                if (own := column._readings.own).source:
                    self._nodes[source_name(own), folded(name)] = own
        self._seen = set(map(id, self._sources))

    def names_in(self, config: Config) -> Names:
        return {node.id: self._names[node.id] for node in config.nodes if node.id in self._names}

    def as_field(self, field: str, source: str, config: Config) -> Node | None:
        """What an event gives for a field that it has no column for: the feature's key, or its column of that name."""
        pairs = (pair for node in config.nodes if node.family is Family.KEY for pair in key_pairs(node))
        keys = (
            key for key, value in pairs if key.source and value.family is Family.FIELD and value.params["name"] == field
        )
        return next((key for key in keys if source_name(key) == source), self._nodes.get((source, folded(field))))
