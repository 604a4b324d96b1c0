"""What depends on what: features on columns and on each other, and models on features."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from f3nb.errors import F3Error, did_you_mean
from f3nb.export import Snapshot
from f3nb.ir.config import Config
from f3nb.ir.reads import reads_of
from f3nb.names import folded


class Input(NamedTuple):
    """A column of a source, or with no source a field of the request."""

    source: str | None
    column: str

    def __str__(self) -> str:
        return f"{self.source or 'request'}.{self.column}"

    def is_within(self, source: str | None, column: str | None) -> bool:
        """Whether it would go with them. A column may be given with its source, and takes its nested fields along."""
        # Features may spell one column in several ways, as data is read whatever the case of its names.
        spellings = (f"{folded(name)}." for name in (self.column, str(self)))
        named = column is None or any(each.startswith(f"{folded(column)}.") for each in spellings)
        return named and source in (None, self.source)


def inputs_of(config: Config) -> list[Input]:
    reads = reads_of(config.nodes)
    columns = [Input(source, column) for source, read in reads.sources.items() for column in sorted(read.columns)]
    return columns + [Input(None, field) for field in sorted(reads.fields)]


def models_by_feature(snapshot: Snapshot) -> dict[str, list[str]]:
    models: dict[str, list[str]] = defaultdict(list)
    for model, features in snapshot.models.items():
        for feature in dict.fromkeys(features):
            models[feature].append(model)
    return dict(models)


def lineage(
    snapshot: Snapshot,
    *,
    source: str | None = None,
    column: str | None = None,
    feature: str | None = None,
    model: str | None = None,
) -> pd.DataFrame:
    """A row for each path from a column through a live feature to a model, or to none, that fits all that is given."""
    if feature is not None and feature not in snapshot.releases:
        raise F3Error(f"There is no live feature {feature!r}. {did_you_mean(feature, snapshot.releases)}")
    snapshot = snapshot if model is None else snapshot.of_model(model)
    models, rows = models_by_feature(snapshot), list[tuple[str | None, ...]]()
    for name in snapshot.releases:
        if feature not in (None, name):
            continue
        config = snapshot.configs.get(name)
        reads: list[tuple[str | None, str | None]] = [
            each for each in (inputs_of(config) if config else ()) if each.is_within(source, column)
        ]
        # One that cannot be loaded may read anything, so no query for a column leaves it out.
        if not reads and (config is None or (source, column) == (None, None)):
            reads = [(None, None)]
        owner = config.owner if config else None
        rows += [(*read, name, owner, consumer) for read in reads for consumer in models.get(name, (None,))]
    return pd.DataFrame(rows, columns=["source", "column", "feature", "owner", "model"])


def built_on(
    version: Sequence[str], successor: Sequence[str], holders: Callable[[str], Mapping[str, str]]
) -> list[str]:
    """The features that hold a copy of one version of a feature, and so keep it when another takes its place.

    Each version is the IDs of its nodes, with the result last. `holders` gives the features that run a node, each with
    the ID of its own result.
    """
    # To read a field of the request is not to build on a feature that is just that field.
    if len(version) == 1:
        return []
    old = version[-1]
    # Whatever is built on a successor also holds that successor's parts.
    up_to_date = holders(successor[-1]) if old in successor else ()
    return [name for name, result in holders(old).items() if result != old and name not in up_to_date]
