"""The registry's tables, as of the newest migration. Times are microseconds since 1970, in UTC."""

from __future__ import annotations

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text, text

NEWEST_MIGRATION = "3"
# A role that may not migrate a registry can still use these, for all but shadows.
USABLE_VERSIONS = ("1", "2", NEWEST_MIGRATION)
VERSION_TABLE = "f3nb_version"

metadata = MetaData()


def _one_per_feature(name: str, condition: str) -> Index:
    return Index(name, "feature", unique=True, sqlite_where=text(condition), postgresql_where=text(condition))


def _required(name: str, *definition: Any) -> Column[Any]:
    return Column(name, *definition, nullable=False)


# One row. Every writer locks it first, so changes happen one at a time on any database.
registry = Table(
    "f3nb_registry",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("revision", BigInteger),
    _required("settings", Text),
    Column("default_sample", Text),
)

# Samples, their tables and model files, under the hash of their bytes.
blobs = Table(
    "f3nb_blobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("part", Integer, primary_key=True, autoincrement=False),
    _required("content", LargeBinary),
)

samples = Table("f3nb_samples", metadata, Column("id", Text, primary_key=True))

configs = Table(
    "f3nb_configs",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("node_ids", Text),
    _required("json", Text),
)

releases = Table(
    "f3nb_releases",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("feature", Text),
    _required("digest", Text, ForeignKey(configs.c.digest)),
    _required("computation", Text),
    _required("type", Text),
    _required("sample", Text, ForeignKey(samples.c.id)),
    _required("priority", Integer),
    # The place in the queue: the time of submission, less a head start for each point of priority.
    _required("place", BigInteger),
    _required("lane", Text),
    _required("state", Text),
    _required("reason", Text),
    _required("author", Text),
    _required("submitted_at", BigInteger),
    Column("lease", Text),
    Column("lease_ends", BigInteger),
    # When it last went live, and which release a rollback from it returns to.
    Column("live_at", BigInteger),
    Column("replaces", Integer),
    Column("cell", Text),
    Column("checks", Text),
    # From its submission as a shadow until its promotion. The database keeps such a release from going live.
    Column("shadow", Boolean),
    Index("f3nb_releases_by_feature", "feature", "state"),
    Index("f3nb_releases_in_order", "state", "lane", "place", "id"),
    _one_per_feature("f3nb_one_live", "state = 'live'"),
    _one_per_feature("f3nb_one_unfinished", "state IN ('queued', 'validating')"),
    _one_per_feature("f3nb_one_shadow", "state IN ('shadow', 'queued', 'validating') AND checks IS NOT NULL"),
)

# Triggers refuse every change but a new row.
transitions = Table(
    "f3nb_transitions",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("release_id", Integer, ForeignKey(releases.c.id)),
    _required("state", Text),
    _required("at", BigInteger),
    _required("actor", Text),
    _required("reason", Text),
    Column("checks", Text),
    Index("f3nb_transitions_by_release", "release_id"),
)

# How many live features use each computation, so that a release's added cost needs no other config.
live_nodes = Table("f3nb_live_nodes", metadata, Column("id", Text, primary_key=True), _required("uses", Integer))

models = Table(
    "f3nb_models",
    metadata,
    Column("name", Text, primary_key=True),
    _required("format", Text),
    _required("file", Text),
    _required("task", Text),
    _required("holdout", Text, ForeignKey(samples.c.id)),
    _required("tolerances", Text),
    _required("author", Text),
    _required("added_at", BigInteger),
)

model_features = Table(
    "f3nb_model_features",
    metadata,
    Column("model", Text, ForeignKey(models.c.name), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("feature", Text),
    Index("f3nb_models_by_feature", "feature"),
)
