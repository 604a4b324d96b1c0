"""A plan and its data, safe to use from many threads while both change."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Self, TypeVar

import pandas as pd
from numpy.typing import DTypeLike

from f3nb.concurrency import BusyError, Turn, Turns
from f3nb.data import Dataset, open_dataset
from f3nb.data.erasing import Key, read_key, unknown_columns
from f3nb.data.inputs import open_copy
from f3nb.errors import ConfigError, DataError, F3Error, brief, did_you_mean
from f3nb.ir.entry import Family
from f3nb.ir.node import source_name
from f3nb.plan.linked import Linked
from f3nb.plan.plan import Plan, linked
from f3nb.runtime import renewing
from f3nb.runtime.allocators import release_freed_memory
from f3nb.runtime.binding import Binding
from f3nb.runtime.calls.backfill import backfill
from f3nb.runtime.calls.scores import Scores
from f3nb.runtime.calls.scoring import Request, is_float32, score
from f3nb.runtime.chunks import Progress
from f3nb.runtime.failures import UnusableError, affected, refusal
from f3nb.runtime.index.logs import Log
from f3nb.runtime.shadows import NO_SHADOWS, Shadows, label
from f3nb.runtime.texts import TextPool
from f3nb.runtime.threads import claim_core, each, giving_way, threads_for, usable_cores

T = TypeVar("T")
# A tape is started afresh once most of it, and more than this many values, belongs to past plans.
_TAPE_SLACK = 10_000


class UnpicklableError(F3Error, TypeError):
    """Also a TypeError, which is what pickle raises."""


class _State:
    """One plan, bound. A call reads the runtime's state once, so it never sees parts of two plans."""

    def __init__(
        self, plan: Plan, shadows: Shadows, binding: Binding, failures: dict[str, str], null: frozenset[str], mark: int
    ) -> None:
        self.plan, self.binding, self.failures, self.null, self.mark = plan, binding, failures, null, mark
        self.shadows, whole = shadows, binding.linked
        self.linked = linked(plan, whole).without(null) if shadows.running else whole
        self.view = functools.lru_cache(maxsize=32)(functools.partial(_view, plan, _beside(plan, shadows), whole, null))

    def rebound(self, binding: Binding) -> _State:
        other = copy.copy(self)
        other.binding = binding
        return other


@dataclass
class _Current:
    state: _State
    # Whether a shallow copy of the runtime has this too.
    is_shared: bool = False


def _view(
    plan: Plan,
    bound: Plan,
    whole: Linked,
    null: frozenset[str],
    names: tuple[str, ...] | None,
    unusable: frozenset[str],
) -> tuple[Linked, dict[str, str]]:
    """Some of the plan's features, on the same tape. Those with unusable nodes are null, and listed with one."""
    chosen = plan if names is None else bound.select(names)
    configs = chosen.configs
    lost = affected({name: configs[name] for name in configs if name not in null}, unusable) if unusable else {}
    return linked(chosen, whole).without(null | lost.keys()), lost


def _beside(plan: Plan, shadows: Shadows) -> Plan:
    running = {label(config): config for config in shadows.running.values()}
    return Plan({**plan.configs, **running}) if running else plan


class Runtime:
    """Binds a plan to data, which maps source names to anything that `f3.read` takes.

    With `errors="isolate"`, a feature whose data is missing or unusable is null and the rest run.
    `threads` bounds the cores that indexing and backfills use; by default they use all.

    >>> f3.Runtime(plan, {"log": data["log"].drop(columns="price")}, errors="isolate").backfill(requests[:1])
       spend  same_ad
    0    NaN      2.0
    """

    def __init__(
        self,
        plan: Plan,
        data: Mapping[str, Any],
        *,
        errors: Literal["raise", "isolate"] = "raise",
        threads: int | None = None,
    ) -> None:
        if errors not in ("raise", "isolate"):
            raise F3Error(f'errors must be "raise" or "isolate", not {brief(errors)}.')
        if threads is not None and (not isinstance(threads, int) or threads < 1):
            raise F3Error(f"threads must be a whole number from 1 up, not {brief(threads)}.")
        self._isolate, self._threads = errors == "isolate", threads or usable_cores()
        # An append takes all three, in this order. So while it waits for a backfill, it holds up no score.
        self._changes, self._backfills, self._scores = Turns(), Turns(), Turns()
        self._next_mark = 0
        self._current = _Current(self._bind(plan, NO_SHADOWS, self._open(data), None, keep_working=False))

    @property
    def _state(self) -> _State:
        return self._current.state

    @_state.setter
    def _state(self, state: _State) -> None:
        self._current.state = state

    @property
    def plan(self) -> Plan:
        """The plan that runs now.

        >>> runtime.plan.features
        ('spend', 'same_ad')
        """
        return self._state.plan

    @property
    def failures(self) -> dict[str, str]:
        """Why features could not be bound, by name.

        >>> f3.Runtime(plan, {"log": data["log"].drop(columns="price")}, errors="isolate").failures
        {'spend': "There is no column 'price' in source 'log'. Choose from 'ts', 'user', 'ad', 'category'."}
        """
        return dict(self._state.failures)

    @property
    def index_bytes(self) -> int:
        """The memory that the indexes take, beside the data itself.

        >>> runtime.index_bytes > f3.Runtime(plan.select(["spend"]), data).index_bytes  # Each key has an index.
        True
        """
        return self._state.binding.nbytes

    def backfill(
        self,
        requests: Any,
        *,
        time: str = "ts",
        features: Iterable[str] | None = None,
        progress: Progress | None = None,
    ) -> pd.DataFrame:
        """One row for each request, as of its time, and one column for each feature (or for those named).

        `progress` is called with the rows done and the rows in all.

        >>> runtime.backfill(data["log"], features=["spend"])["spend"].tolist()  # No event sees itself.
        [0.0, 8.0, 8.0, 0.0, 12.0]
        """
        rows = open_dataset(requests, name="the requests")
        values, _, failures, _ = self._compute(
            # A signal handler that has interrupted a score must not wait for an append that waits for that score.
            self._scores if self._scores.is_held_here(Turn.READ) else self._backfills,
            lambda binding, view: giving_way(backfill, binding, view, rows, time, self._threads, progress),
            features,
        )
        return values.frame(rows.index, failures)

    def score(
        self,
        request: Mapping[str, Any],
        candidates: Any = None,
        *,
        time: str = "ts",
        features: Iterable[str] | None = None,
        dtype: DTypeLike = "float64",
    ) -> Scores:
        """The features of one request, whose time may be "now". `candidates` maps other fields to sequences.

        With `dtype="float32"`, the float features are rounded to that type once they are computed.

        >>> runtime.score({"user": 1, "ts": "2026-01-01 12:00"}, {"ad": [10, 11, 12]})["same_ad"].tolist()
        [2.0, 1.0, 0.0]
        """
        fields, is_narrow = Request(request, candidates, time), is_float32(dtype)
        claim_core()
        return Scores(
            *self._compute(self._scores, lambda binding, view: score(binding, view, fields, is_narrow), features)
        )

    def append(self, source: str, rows: Any, *, before_commit: Callable[[], object] | None = None) -> None:
        """Adds new or late rows, all of them or none.

        `before_commit` is called once the rows have passed every check. If it raises, none is added.

        >>> runtime.append("log", {"ts": at("08:00"), "user": [3], "ad": [12], "price": [2.5]})
        >>> runtime.backfill(requests)["spend"].tolist()
        [12.0, 1.0, 2.5]
        """
        self._change(lambda: self._append(source, rows, before_commit))

    def swap(self, plan: Plan, data: Mapping[str, Any] | None = None, *, keep_working: bool = False) -> None:
        """Runs another plan from now on, reusing the indexes that it shares. `data` adds or replaces sources.

        With `keep_working`, a feature whose new version cannot be bound keeps the version that ran before.

        >>> runtime.swap(plan.add(f3.compile("spend", day.max(log.price))))
        >>> runtime.backfill(requests)["spend"].tolist()
        [8.0, 1.0, nan]
        """
        self._swap(plan, NO_SHADOWS, {} if data is None else data, keep_working)

    def erase(self, /, **key: Any) -> int:
        """Removes every row whose columns have these values, from every source that has them all. Gives how many.

        Afterwards, every value is that of a runtime which never had the rows.

        >>> runtime.erase(user=1), runtime.backfill(requests)["spend"].tolist()
        (4, [0.0, 1.0, 0.0])
        """
        named = read_key(key)
        return self._change(lambda: self._erase(named))

    def __copy__(self) -> Self:
        """Shares the rows and the indexes, until either runtime swaps."""
        self._current.is_shared = True
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> NoReturn:
        raise UnpicklableError(
            "A runtime cannot be pickled or deep-copied, because its indexes hold memory addresses. "
            "Pickle runtime.plan and the data instead, and call f3.Runtime(plan, data) where it is needed."
        )

    def __repr__(self) -> str:
        return f"<Runtime of {self.plan!r}>"

    def _change(self, work: Callable[[], T]) -> T:
        if self._backfills.is_held_here(Turn.READ) or self._scores.is_held_here(Turn.READ):
            raise F3Error("A backfill's progress function cannot change the runtime. Do that after the backfill.")
        return self._changes.take(Turn.CHANGE, work)

    def _swap(self, plan: Plan, shadows: Shadows, data: Mapping[str, Any], keep_working: bool) -> None:
        logs = self._open(data)

        def bind() -> None:
            kept = self._state.binding.logs
            if self._current.is_shared:
                # Appends change indexes in place, so two plans cannot have one. Other logs get other indexes.
                kept = {name: copy.copy(log) for name, log in kept.items()}
            self._current = _Current(self._bind(plan, shadows, {**kept, **logs}, self._state, keep_working))

        self._change(bind)

    def _repair(self) -> _State:
        """Builds again, from the logs, the indexes that an append left half changed."""
        state = self._state
        if not state.binding.is_whole:
            self._state = state.rebound(state.binding.repaired())
        return self._state

    def _append(self, source: str, rows: Any, before_commit: Callable[[], object] | None) -> None:
        state = self._repair()
        binding = state.binding.appendable(source)
        if binding is not state.binding:
            state = self._state = state.rebound(binding)
        log = binding.logs.get(source)
        if not isinstance(log, Log):
            unknown = f"There is no source {source!r} to append to. {did_you_mean(source, binding.logs)}"
            raise DataError(str(log) if log else unknown)
        batch = open_copy(rows, f"the rows appended to {source!r}")
        try:
            commit = binding.prepare_append(source, log, batch) if len(batch) else None
        except DataError:
            if not self._drop_unfit_shadows(source, log, batch):
                raise
            return self._append(source, batch, before_commit)
        log.tidy()
        if before_commit:
            before_commit()
            if self._repair() is not state:  # It changed the runtime itself.
                return self._append(source, batch, None)
        if commit:

            def commit_marked() -> None:
                commit()
                state.mark = self._next_mark

            self._backfills.take(Turn.WRITE, lambda: self._scores.take(Turn.WRITE, commit_marked))
            self._state = state  # A signal handler that scored meanwhile has repaired it without these rows.
        return None

    def _drop_unfit_shadows(self, source: str, log: Log, batch: Dataset) -> bool:
        """Says whether there were any. Rows that the plan itself refuses cost no shadow."""
        state = self._state
        if not state.shadows.running:
            return False
        stored = (it for it in _beside(state.plan, state.shadows).nodes if it.family in (Family.SOURCE, Family.COLUMN))
        reasons = state.binding.unreadable(log, batch, [node for node in stored if source_name(node) == source])
        running = {name: config for name, config in state.plan.configs.items() if name not in state.null}
        for node in affected(running, frozenset(reasons)).values():
            raise DataError(f"{reasons[node]} No row was appended.") from None
        if (shadows := state.shadows.without(reasons)) == state.shadows:
            return False
        view = linked(_beside(state.plan, shadows), state.binding.linked).without(state.null)
        binding = Binding(view, state.binding.logs, state.binding.texts, state.binding, self._threads)
        self._state = _State(state.plan, shadows, binding, state.failures, state.null, state.mark)
        return True

    def _erase(self, key: Key) -> int:
        old = self._state
        logs = {name: log for name, log in old.binding.logs.items() if isinstance(log, Log)}
        holding = {name: log for name, log in logs.items() if all(map(log.has, key))}
        if not holding:
            raise unknown_columns(key, [batch for log in logs.values() for batch in log.batches], "source")
        rest = {name: log.without(key) for name, log in holding.items()}
        if count := sum(len(log) - len(rest[name]) for name, log in holding.items()):
            new = self._bind(old.plan, old.shadows, {**old.binding.logs, **rest}, old, keep_working=False)
            # Of the features whose previous versions keep running, the plan itself tells nothing.
            new.failures = {name: why for name, why in old.failures.items() if name not in old.null} | new.failures
            # As with an append, shallow copies follow.
            self._state = new
        return count

    def _open(self, data: Mapping[str, Any]) -> dict[str, Log | DataError]:
        if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
            raise DataError('data must map source names to their rows, as in {"clicks": "clicks.parquet"}.')
        logs: dict[str, Log | DataError] = {}
        for name, rows in data.items():
            try:
                logs[name] = Log(open_copy(rows, f"source {name!r}", self._copy_each))
            except DataError as error:
                if not self._isolate:
                    raise
                logs[name] = error
        return logs

    def _copy_each(self, copy_one: Callable[[Any], Any], columns: list[Any]) -> list[Any]:
        return each(copy_one, columns, threads_for(len(columns[0]), self._threads))

    def _bind(
        self, plan: Plan, shadows: Shadows, logs: Mapping[str, Log | DataError], old: _State | None, keep_working: bool
    ) -> _State:
        if not isinstance(plan, Plan):
            raise ConfigError(f"A runtime runs a plan, not a {type(plan).__name__}. Make one with f3.link(configs).")
        previous = old.binding if old else None
        after = previous.linked if previous else None
        if after and len(after.graph) > 2 * after.live_values + _TAPE_SLACK:
            after = None
        kept = previous and any(logs[name] is log for name, log in previous.logs.items())
        texts = previous.texts if previous and kept else TextPool()
        failures: dict[str, str] = {}
        null: frozenset[str] = frozenset()
        while True:
            view = linked(_beside(plan, shadows), after).without(null)
            try:
                binding = Binding(view, logs, texts, previous if kept else None, self._threads)
                return _State(plan, shadows, binding, failures, null, self._next_mark)
            except UnusableError as error:
                shadows = shadows.without(error.reasons)
                running = {name: config for name, config in plan.configs.items() if name not in null}
                lost = {name: error.reasons[node] for name, node in affected(running, frozenset(error.reasons)).items()}
            if not self._isolate:
                raise refusal(lost)
            earlier = old.plan.configs if old and keep_working else {}
            restored = {
                name: earlier[name]
                for name in lost
                if old and name in earlier and name not in old.null and earlier[name] != running[name]
            }
            if restored:
                plan = Plan({**plan.configs, **restored})
            failures |= lost | {name: f"{lost[name]} Its previous version keeps running." for name in restored}
            after, null = view, null | (lost.keys() - restored.keys())

    def _compute(
        self, turns: Turns, run: Callable[[Binding, Linked], T], features: Iterable[str] | None
    ) -> tuple[T, str, dict[str, str], int]:
        if isinstance(features, str):
            raise ConfigError(f"features takes a list of names. Write [{features!r}].")
        names = None if features is None else tuple(features)
        if names and not all(issubclass(class_, str) for class_ in set(map(type, names))):
            raise ConfigError('features takes a flat list of names, as in ["clicks_7d", "ctr"].')
        while (result := turns.take(Turn.READ, lambda: self._read(run, names))) is None:
            # A change that is ahead repairs it too, and may then wait long for a backfill.
            with contextlib.suppress(BusyError):
                self._changes.take(Turn.CHANGE, self._repair, is_patient=False)
        return result

    def _read(
        self, run: Callable[[Binding, Linked], T], names: tuple[str, ...] | None
    ) -> tuple[T, str, dict[str, str], int] | None:
        """None if the runtime needs repair."""
        state = self._state
        if not state.binding.is_whole:
            return None
        view = state.linked if names is None else state.view(names, frozenset())[0]
        failures = {name: reason for name, reason in state.failures.items() if name in view.configs}
        reasons: dict[str, str] = {}
        while True:
            try:
                return run(state.binding, view), state.plan.id, failures, state.mark
            except UnusableError as error:
                reasons |= error.reasons
            view, blamed = state.view(names, frozenset(reasons))
            lost = {name: reasons[node] for name, node in blamed.items()}
            if not self._isolate:
                raise refusal(lost)
            failures |= lost


def mark_changes(runtime: Runtime, mark: int) -> None:
    """From now on, an append or a swap leaves this mark, which `mark_of` finds on exactly the scores that see it."""
    runtime._next_mark = mark


def mark_of(scores: Scores) -> int:
    return scores._mark


def swap_with_shadows(runtime: Runtime, plan: Plan, shadows: Shadows, data: Mapping[str, Any]) -> None:
    """As `swap` with `keep_working`. A shadow is computed only if it is asked for by its `label`.

    One that does not fit the rows, now or at an append, fails by itself until the next swap.
    """
    runtime._swap(plan, shadows, data, keep_working=True)


def shadows_of(runtime: Runtime) -> Shadows:
    return runtime._state.shadows


def rows_of(runtime: Runtime, source: str) -> list[Dataset]:
    log = runtime._state.binding.logs.get(source)
    return list(log.batches) if isinstance(log, Log) else []


def inspected(runtime: Runtime, look: Callable[[Binding], T]) -> T:
    """What `look` finds in the runtime's binding, while nothing changes it."""
    return runtime._changes.take(Turn.CHANGE, lambda: look(runtime._repair().binding))


def renew(runtime: Runtime, source: str, read: Callable[[], Dataset], since: int | None) -> bool:
    """Replaces a source's rows by what `read` gives: those of them from that time on, or all, with any more columns.

    It takes little memory, and scores go on. If it says no, or raises, only `swap` can replace them.
    """

    def publish(binding: Binding | None) -> bool:
        if binding:
            runtime._state = runtime._state.rebound(binding)
        return bool(binding)

    def work() -> bool:
        if not publish(renewing.renewed(runtime._repair().binding, source, read, since)):
            return False
        release_freed_memory()
        for binding in () if since is None else renewing.shortened(runtime._state.binding, source, since):
            publish(binding)
            release_freed_memory()
        return True

    return runtime._changes.take(Turn.CHANGE, work)


def lasting_share(runtime: Runtime) -> float:
    """The bytes of its keys and texts, which `renew` never frees, for each other byte of its index."""
    return inspected(runtime, renewing.lasting_share)
