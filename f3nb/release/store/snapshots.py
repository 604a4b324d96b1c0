"""Reads what is live, now or in the past, parsing only the configs that it has not seen."""

from __future__ import annotations

import contextlib
import datetime
from collections.abc import Iterable
from typing import Any

import pandas as pd
from sqlalchemy import Connection, func, select

from f3nb.errors import ConfigError, F3Error
from f3nb.export import Snapshot
from f3nb.ir.config import Config
from f3nb.release.records import EPOCH, LIVE
from f3nb.release.store.consumers import list_models, model_files
from f3nb.release.store.database import Database, in_batches, rows_among
from f3nb.release.store.ledger import IS_SHADOW
from f3nb.release.store.schema import configs, releases, transitions

_VERSIONS = select(releases.c.feature, releases.c.id, releases.c.digest)
_LIVE_NOW = _VERSIONS.where(releases.c.state == LIVE)
_SHADOWS_NOW = select(releases.c.feature, releases.c.digest).where(IS_SHADOW)


class Snapshots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._parsed: dict[str, Config] = {}

    def now(self) -> Snapshot:
        snapshot = self._read([_LIVE_NOW], with_shadows=True)
        self._parsed = {config.digest: config for config in [*snapshot.configs.values(), *snapshot.shadows.values()]}
        return snapshot

    def of(self, names: Iterable[str]) -> Snapshot:
        """Those of these features that are live."""
        return self._read([_LIVE_NOW.where(releases.c.feature.in_(batch)) for batch in in_batches(names)])

    def at(self, time: object) -> Snapshot:
        """The features of that time, beside the models of today."""
        newest = select(func.max(transitions.c.id)).where(transitions.c.at <= _microseconds(time))
        last_states = transitions.c.id.in_(newest.group_by(transitions.c.release_id))
        live_then = _VERSIONS.join(transitions).where(last_states, transitions.c.state == LIVE)
        return self._read([live_then.order_by(transitions.c.id)])

    def _read(self, queries: Iterable[Any], *, with_shadows: bool = False) -> Snapshot:
        known = self._parsed
        with self._database.reading() as connection:
            live = {name: (id, digest) for query in queries for name, id, digest in connection.execute(query).all()}
            beside = sorted(map(tuple, connection.execute(_SHADOWS_NOW))) if with_shadows else []
            texts = config_texts(connection, [digest for _, digest in [*live.values(), *beside] if digest not in known])
            models = {model.name: model.features for model in list_models(connection)}
            files = model_files(connection)
        loaded, failures, ids = {}, {}, {}
        for name in sorted(live):
            ids[name], digest = live[name]
            try:
                loaded[name] = known.get(digest) or Config.from_json(texts[digest])
            except ConfigError as error:
                failures[name] = str(error)
        shadows = {}
        for name, digest in beside:
            with contextlib.suppress(ConfigError):
                shadows[name] = known.get(digest) or Config.from_json(texts[digest])
        return Snapshot(loaded, failures, ids, models, files, shadows)


def config_texts(connection: Connection, digests: Iterable[str]) -> dict[str, str]:
    return dict(rows_among(connection, select(configs.c.digest, configs.c.json), configs.c.digest, digests))


def _microseconds(time: object) -> int:
    try:
        moment = pd.NaT if isinstance(time, int | float) else pd.Timestamp(time)
    except (TypeError, ValueError):
        moment = pd.NaT
    if moment is pd.NaT:
        raise F3Error(f'at must be a time, such as a datetime or "2026-03-01 12:00", not {time!r}.')
    if isinstance(time, str) and time == "now":
        moment = pd.Timestamp.now("UTC")
    aware = (moment if moment.tzinfo else moment.tz_localize("UTC")).to_pydatetime(warn=False)
    return int((aware - EPOCH) // datetime.timedelta(microseconds=1))
