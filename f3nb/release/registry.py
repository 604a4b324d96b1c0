"""The registry as its users see it. The work is done in the modules that it calls."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from time import sleep
from typing import TYPE_CHECKING, Any

import pandas as pd
from sqlalchemy import func, select, update

from f3nb.data.erasing import read_key
from f3nb.errors import DataError, F3Error
from f3nb.export import ModelFile, Snapshot, write_export
from f3nb.ir.config import Config
from f3nb.plan import Plan
from f3nb.release import records
from f3nb.release.changes import erasure, promotion, submission, withdrawal
from f3nb.release.changes.conflicts import refuse_if_changed
from f3nb.release.changes.queue import Queue
from f3nb.release.lineage import lineage
from f3nb.release.records import Model, Release, Transition
from f3nb.release.settings import Settings, settings_with
from f3nb.release.store import consumers, pruning
from f3nb.release.store.blobs import get_blob, put_sample, take
from f3nb.release.store.database import Database, in_batches
from f3nb.release.store.declared import rows_by_source
from f3nb.release.store.ledger import (
    IS_SHADOW,
    RELEASES,
    changing,
    chosen_settings,
    not_live,
    read_release,
    read_releases,
    release_row,
    storable,
)
from f3nb.release.store.samples import Sample
from f3nb.release.store.schema import registry, releases, transitions
from f3nb.release.store.snapshots import Snapshots
from f3nb.release.workers.worker import Worker

if TYPE_CHECKING:
    from f3nb.language.expr import Expr
    from f3nb.release.models.predictor import Predictor
    from f3nb.release.models.stored import StoredModel

_POLL_SECONDS = 0.05


class Registry:
    """Features, their releases and the models that consume them, in a SQLite file or a PostgreSQL database.

    Any number of threads, processes and (with PostgreSQL) machines may use one registry at once.
    With `create=False`, a location that holds no registry is an error, and does not become an empty one.

    >>> f3.Registry(folder / "features.db", create=False).plan().features
    ('spend', 'visits')
    """

    def __init__(self, location: str | os.PathLike[str], *, create: bool = True) -> None:
        self._database = Database(location, create=create)
        self._snapshots = Snapshots(self._database)
        self._loaded = lru_cache(maxsize=4)(partial(_load_model, self._database))

    @property
    def location(self) -> str:
        """The path, or the URL without its password.

        >>> Path(registry.location).name
        'features.db'
        """
        return self._database.location

    def __repr__(self) -> str:
        return f"<Registry {self.location}>"

    def store_sample(self, requests: Any, data: Any, *, time: str = "ts", label: str | None = None) -> str:
        """Copies rows into the registry, once by content, and gives the ID that `submit(sample=)` takes.

        `data` maps the sources' names to their rows, or lists declared sources, as in `[log, ads]`.

        >>> sample = registry.store_sample(requests[:2], data)
        >>> registry.submit(new_spend, sample=sample).sample == sample
        True
        """
        return put_sample(self._database, Sample(requests, rows_by_source(data), time, label).to_blobs())

    def set_sample(self, requests: Any, data: Any, *, time: str = "ts", label: str | None = None) -> str:
        """Stores a sample and makes it the default for releases submitted from now on.

        >>> sample = registry.set_sample(holdout, data, label="orders")
        >>> registry.submit(new_spend).sample == sample, registry.release(1).sample == sample
        (True, False)
        """
        id = self.store_sample(requests, data, time=time, label=label)
        with self._database.writing() as connection:
            id = take(connection, id)
            connection.execute(update(registry).values(default_sample=id))
        return id

    def erase(self, /, **key: Any) -> int:
        """Removes every row whose columns have these values from all samples and holdouts, and from the stored bytes.

        Gives how many, counting a row in each sample that held it. If it fails or is cut short, call it again.

        >>> registry.erase(user=2) > 0, registry.erase(user=2)
        (True, 0)
        """
        return erasure.erase(self._database, read_key(key))

    def settings(self) -> Settings:
        """The thresholds of the checks.

        >>> registry.settings().min_hit_share
        0.5
        """
        with self._database.reading() as connection:
            return settings_with(chosen_settings(connection))

    def configure(self, **changes: Any) -> Settings:
        """Changes thresholds for every worker, from each one's next release on.

        >>> registry.configure(min_hit_share=0.8, fail_on=["lookups"]).fail_on
        ('lookups',)
        """
        with self._database.writing() as connection:
            chosen = chosen_settings(connection) | changes
            settings = settings_with(chosen)
            stored = json.dumps({name: getattr(settings, name) for name in chosen})
            connection.execute(update(registry).values(settings=stored))
        return settings

    def submit(
        self,
        config: Config,
        *,
        priority: int = 0,
        sample: str | None = None,
        force: bool = False,
        shadow: bool = False,
        cell: str | None = None,
        expected: int | None = None,
        expected_queued: int | None = None,
        expected_shadow: int | None = None,
    ) -> Release:
        """Queues a version of a feature, in place of its unfinished release. A version already there is left alone.

        Args:
            priority: Higher goes first. Ten minutes of waiting count as one point.
            sample: An ID from `store_sample`. The default is the registry's default sample.
            force: Allows a version that was rolled back. It skips no check.
            shadow: After its checks it becomes the feature's shadow, which servers compute and log but never return.
                Without it, submitting the shadow's version promotes that.
            cell: The text that defined the feature. It is kept and never run.
            expected: The ID of the release that you saw live, or 0 for none. It refuses if that has changed.
            expected_queued: Likewise for the unfinished release. It refuses to displace any other.
            expected_shadow: Likewise for the shadow.

        >>> registry.submit(new_spend, expected=1)
        Release(id=3, feature='spend', lane='standard', state='queued', reason='')
        """
        (release,) = submission.submit(
            self._database,
            [config],
            priority=priority,
            sample=sample,
            force=force,
            shadow=shadow,
            cell=cell,
            expected=expected,
            expected_queued=expected_queued,
            expected_shadow=expected_shadow,
        )
        return release

    def submit_many(
        self,
        configs: Iterable[Config],
        *,
        priority: int = 0,
        sample: str | None = None,
        force: bool = False,
        shadow: bool = False,
    ) -> list[Release]:
        """Queues all of the configs, or none. Each is then validated and deployed by itself.

        >>> [each.lane for each in registry.submit_many([new_spend, f3.compile("visits", day.count(log.price))])]
        ['standard', 'model']
        """
        return submission.submit(self._database, configs, priority=priority, sample=sample, force=force, shadow=shadow)

    def promote(self, name: str, *, expected: int | None = None, expected_shadow: int | None = None) -> Release:
        """Queues a feature's shadow to go live. It faces its checks and model tests again, and is a shadow meanwhile.

        Args:
            expected: The ID of the release that you saw live, or 0 for none. It refuses if that has changed.
            expected_shadow: The ID of the shadow that you saw. It refuses to promote any other.

        >>> shadow = registry.submit(new_spend, shadow=True)
        >>> registry.work()
        >>> registry.promote("spend", expected=1, expected_shadow=shadow.id).state
        'queued'
        >>> registry.work()
        >>> registry.live("spend").id == shadow.id
        True
        """
        with changing(self._database) as ledger:
            return promotion.promote(ledger, _text("name", name), expected, expected_shadow)

    def work(self, lane: str | None = None) -> None:
        """Validates and deploys until nothing is left that it can take, in both lanes side by side or in one.

        >>> release = registry.submit(f3.compile("price", day.mean(log.price), expect={"max": 5}))
        >>> registry.work()
        >>> registry.release(release.id).state
        'rejected'
        """
        worker_for(self, lane=lane).drain()

    def cancel(self, id: int) -> Release:
        """Stops a release that is queued or validating, or ends a shadow.

        >>> registry.cancel(registry.submit(new_spend).id).state
        'cancelled'
        """
        with changing(self._database) as ledger:
            return withdrawal.cancel(ledger, id)

    def rollback(
        self,
        name: str,
        *,
        to: int | None = None,
        reason: str = "",
        expected: int | None = None,
        expected_queued: int | None = None,
    ) -> Release:
        """Makes the previous live release, or release `to`, live again at once, and gives it.

        It cancels the feature's unfinished release. `expected` and `expected_queued` are as in `submit`.

        >>> release = registry.submit(new_spend)
        >>> registry.work()
        >>> registry.rollback("spend", expected=release.id).id, registry.release(release.id).state
        (1, 'rolled_back')
        """
        name = _text("name", name)
        with changing(self._database) as ledger:
            refuse_if_changed(ledger.connection, name, expected, expected_queued)
            return withdrawal.rollback(ledger, name, to, _text("reason", reason))

    def retire(self, name: str, *, reason: str = "") -> Release:
        """Takes a feature out of the plan at once. `rollback` brings it back.

        >>> registry.retire("spend").state, registry.plan().features
        ('retired', ('visits',))
        """
        with changing(self._database) as ledger:
            return withdrawal.retire(ledger, _text("name", name), _text("reason", reason))

    def release(self, id: int) -> Release:
        """A release as it is now.

        >>> registry.release(2).feature, registry.release(2).state
        ('visits', 'live')
        """
        with self._database.reading() as connection:
            return read_release(connection, id)

    def history(self, name: str) -> list[Release]:
        """A feature's releases, oldest first.

        >>> release = registry.submit(new_spend)
        >>> [(each.id, each.state) for each in registry.history("spend")]
        [(1, 'live'), (3, 'queued')]
        """
        return self._releases(RELEASES.where(releases.c.feature == _text("name", name)).order_by(releases.c.id))

    def live(self, name: str) -> Release | None:
        """A feature's live release, if it has one.

        >>> registry.live("spend").id, registry.live("unknown")
        (1, None)
        """
        live = RELEASES.where(releases.c.feature == _text("name", name), releases.c.state == records.LIVE)
        return next(iter(self._releases(live)), None)

    def shadow(self, name: str) -> Release | None:
        """A feature's shadow, if it has one. While its promotion waits, its state is "queued" or "validating".

        >>> release = registry.submit(new_spend, shadow=True)
        >>> registry.work()
        >>> registry.shadow("spend").id, registry.live("spend").id, registry.shadow("visits")
        (3, 1, None)
        """
        return next(iter(self._releases(RELEASES.where(releases.c.feature == _text("name", name), IS_SHADOW))), None)

    def feature(self, name: str) -> Expr:
        """A live feature as an expression to build on. What is built keeps this version when the feature changes.

        >>> f3.compile("spend_again", registry.feature("spend")).id == registry.live("spend").config.id
        True
        """
        if release := self.live(name):
            return release.config.expr
        with self._database.reading() as connection:
            raise not_live(connection, name)

    def queue(self, limit: int | None = None) -> list[Release]:
        """The unfinished releases of both lanes: those being validated, then the rest in the order they will run.

        >>> releases = registry.submit(new_spend), registry.submit(f3.compile("hour", f3.now.hour()), priority=1)
        >>> [each.feature for each in registry.queue()]
        ['hour', 'spend']
        """
        unfinished = RELEASES.where(releases.c.state.in_(records.UNFINISHED))
        in_order = unfinished.order_by(releases.c.state == records.QUEUED, releases.c.place, releases.c.id)
        return self._releases(in_order.limit(_checked_limit(limit)))

    def recent(self, limit: int = 20) -> list[Release]:
        """The releases that were submitted last, in any state, newest first.

        >>> [each.feature for each in registry.recent()]
        ['visits', 'spend']
        """
        return self._releases(RELEASES.order_by(releases.c.id.desc()).limit(_checked_limit(limit)))

    def counts(self) -> dict[str, int]:
        """How many releases are in each state that has any.

        >>> registry.counts()
        {'live': 2}
        """
        with self._database.reading() as connection:
            by_state = select(releases.c.state, func.count()).group_by(releases.c.state)
            return {row[0]: row[1] for row in connection.execute(by_state)}

    def transitions(self, id: int) -> list[Transition]:
        """Every state that a release has entered, oldest first. The database refuses edits to this history.

        >>> [each.state for each in registry.transitions(1)]
        ['queued', 'validating', 'live']
        """
        with self._database.reading() as connection:
            entries = select(transitions).where(transitions.c.release_id == release_row(connection, id).id)
            return list(map(records.transition_from_row, connection.execute(entries.order_by(transitions.c.id))))

    def revision(self) -> int:
        """A number, cheap to read, that grows whenever a release or a model changes.

        >>> before, release = registry.revision(), registry.submit(new_spend)
        >>> registry.revision() > before
        True
        """
        with self._database.reading() as connection:
            return int(connection.execute(select(registry.c.revision)).scalar_one())

    def snapshot(self) -> Snapshot:
        """The live configs, their release IDs, the shadows and the models, all as of one moment.

        >>> dict(registry.snapshot().releases)
        {'spend': 1, 'visits': 2}
        """
        return self._snapshots.now()

    def plan(self, *, at: Any = None, errors: str = "raise") -> Plan:
        """What is live, or was at a past time. With errors="isolate", a config that cannot be loaded is left out.

        >>> registry.plan().features, registry.plan(at="2020-01-01").features
        (('spend', 'visits'), ())
        """
        return (self._snapshots.now() if at is None else self._snapshots.at(at)).plan(errors)

    def export(self, folder: str | os.PathLike[str], *, model: str | None = None) -> Plan:
        """Writes what is live, or only what one model consumes, for `f3.load` to read. Gives the plan it wrote.

        >>> registry.export(folder / "export", model="orders").features
        ('visits',)
        """
        snapshot = self.snapshot if model is None else lambda: self.snapshot().of_model(_text("model", model))
        return write_export(folder, snapshot, lambda: retired_features(self), partial(read_model, self)).plan()

    def add_model(
        self,
        name: str,
        model: Any,
        *,
        features: Sequence[str] | None = None,
        holdout: Any,
        label: str,
        data: Any = None,
        time: str = "ts",
        tolerances: Mapping[str, float] | None = None,
        group: str | Sequence[str] | None = None,
    ) -> Model:
        """Registers a model, in place of any of that name. Every change to its features must then pass its test.

        Args:
            model: A fitted scikit-learn, LightGBM or XGBoost model, the path or bytes of a booster's file or of an
                ONNX model, a ModelProto, or what `model(name)` gives.
            features: The live features that it takes, in its order. The default is the names that the model holds.
            holdout: Request rows, with the column `label`.
            data: The sources' rows by name, or declared sources. The default is the default sample's, as it is now.
            tolerances: How much worse a change may make "loss" (0.005), "calibration" (0.05) and "auc" (no limit),
                both by itself and together with all changes from now on.
            group: The holdout's column, or columns, that the rows of one ranking share. It is then judged by NDCG.

        >>> registry.add_model("strict", model, holdout=holdout, label="orders", tolerances={"loss": 0.001})
        Model(name='strict', features=('visits',))
        """
        from f3nb.release.models.registration import register

        return register(
            self._database, self._snapshots, name, model, features, holdout, label, data, time, tolerances, group
        )

    def model(self, name: str) -> StoredModel:
        """A registered model, loaded so that it predicts.

        >>> registry.model("orders").predict({"visits": [3, 0]}).round(1).tolist()
        [4.9, 0.9]
        """
        from f3nb.release.models.stored import StoredModel

        with self._database.reading() as connection:
            model, file, types = consumers.find_model(connection, _text("name", name))
        try:
            content, predictor = self._loaded(file)
        except F3Error as error:
            raise type(error)(f"Model {name!r} cannot be loaded. {error}") from None
        return StoredModel(**vars(model), _types=types, _format=file.format, _file=content, _predictor=predictor)

    def remove_model(self, name: str) -> None:
        """Forgets a model. Its features are no longer consumed by it.

        >>> registry.remove_model("orders")
        >>> registry.submit(f3.compile("visits", day.count(log.price))).lane
        'standard'
        """
        with changing(self._database) as ledger:
            consumers.remove_model(ledger, _text("name", name))

    def models(
        self, *, feature: str | None = None, source: str | None = None, column: str | None = None
    ) -> list[Model]:
        """The models by name, or only those with a live feature that has this name and reads this source and column.

        >>> registry.models(source="log", column="user"), registry.models(feature="spend")
        ([Model(name='orders', features=('visits',))], [])
        """
        _require_names(feature=feature, source=source, column=column)
        with self._database.reading() as connection:
            found = consumers.list_models(connection)
        names = {name for model in found for name in model.features if feature in (None, name)}
        if source is not None or column is not None:
            paths = lineage(self._snapshots.of(names), source=source, column=column)
            # A field of the request is no source's column.
            names = set(paths["feature"][paths["source"].notna() | paths["column"].isna()])
        return [model for model in found if names.intersection(model.features)]

    def lineage(
        self,
        *,
        source: str | None = None,
        column: str | None = None,
        feature: str | None = None,
        model: str | None = None,
    ) -> pd.DataFrame:
        """The paths from columns through live features to models, or those that fit all that is given.

        >>> registry.lineage(column="log.user")[["feature", "model"]].fillna("").to_numpy().tolist()
        [['spend', ''], ['visits', 'orders']]
        """
        _require_names(source=source, column=column, feature=feature, model=model)
        return lineage(self.snapshot(), source=source, column=column, feature=feature, model=model)

    def _releases(self, query: Any) -> list[Release]:
        with self._database.reading() as connection:
            return list(map(records.release_from_row, connection.execute(query)))


def worker_for(of: Registry, **options: Any) -> Worker:
    return Worker(of._database, **options)


def when_finished(of: Registry, waiting: Sequence[Release]) -> list[Release]:
    """Waits for some worker to finish each. An interrupt ends the waiting, not the releases."""
    ids = [release.id for release in waiting]
    for batch in in_batches(ids):
        unfinished = RELEASES.where(releases.c.id.in_(batch), releases.c.state.in_(records.UNFINISHED))
        while of._releases(unfinished.limit(1)):
            sleep(_POLL_SECONDS)
    with of._database.reading() as connection:
        return read_releases(connection, ids)


def unattended_lanes(of: Registry) -> frozenset[str]:
    """Where releases wait with no worker on them, also after one has died."""
    return Queue(of._database).unattended()


def same_rows(of: Registry, old: str, new: str) -> bool:
    """Whether two samples hold the same rows, as far as can be told once the old one is pruned."""
    if old == new:
        return True
    fetch = partial(get_blob, of._database)
    with contextlib.suppress(DataError):  # All its requests were erased.
        return bool(fetch(old)) and Sample.from_blobs(new, fetch).has_rows_of(Sample.from_blobs(old, fetch))
    return False


def read_sample(of: Registry, id: str) -> Sample:
    return Sample.from_blobs(id, partial(get_blob, of._database))


def retired_features(of: Registry) -> set[str]:
    """The features that were taken out of the plan on purpose, and so may leave an export."""
    with of._database.reading() as connection:
        return set(connection.scalars(select(releases.c.feature).where(releases.c.state == records.RETIRED)))


def prune(of: Registry, *, dry_run: bool, aggressive: bool) -> pruning.Pruned:
    return pruning.prune(of._database, dry_run=dry_run, aggressive=aggressive)


def read_model(of: Registry, file: ModelFile) -> bytes:
    return _model_bytes(of._database, file)


def _model_bytes(database: Database, file: ModelFile) -> bytes:
    if not file.holds(content := get_blob(database, file.id)):
        raise F3Error("The registry no longer has the model's file. If the model was just replaced, try again.")
    return content


def _load_model(database: Database, file: ModelFile) -> tuple[bytes, Predictor]:
    from f3nb.release.models.predictors import from_file

    content = _model_bytes(database, file)
    return content, from_file(file.format, content)


def _text(argument: str, value: object) -> str:
    if not isinstance(value, str):
        raise F3Error(f"{argument} must be text, not {type(value).__name__}. Give it in quotes.")
    return storable(value)


def _require_names(**names: object) -> None:
    """An expression would match nothing, and so say that nothing needs it."""
    for argument, value in names.items():
        if value is not None:
            _text(argument, value)


def _checked_limit(limit: int | None) -> int | None:
    if limit is not None and (not isinstance(limit, int) or limit < 0):
        raise F3Error(f"limit must be a whole number, 0 or more, not {limit!r}.")
    return limit and min(limit, 2**31 - 1)
