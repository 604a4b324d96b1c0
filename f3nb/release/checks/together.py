"""The standard checks of many features on one sample, with the work that they share done once.

A value's bits do not depend on its neighbours, so the findings are those that each feature would get by itself. A
feature with which anything goes wrong gets none, and must be checked by itself: only there is an error surely its own.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

from f3nb.errors import DataError, F3Error
from f3nb.ir.config import Config
from f3nb.ir.entry import READERS, Family
from f3nb.ir.node import Node, conditions, source_name
from f3nb.ir.probes import partitioned_by
from f3nb.ir.reads import reads_of
from f3nb.plan import link
from f3nb.release.checks.advice import usual_probes
from f3nb.release.checks.cost import measure_prices
from f3nb.release.checks.findings import Findings
from f3nb.release.checks.measuring import Rig, Trial
from f3nb.release.checks.prices import Prices
from f3nb.release.checks.standard import checks_after_cost, checks_before_cost
from f3nb.release.records import Check
from f3nb.release.settings import Settings
from f3nb.release.store.samples import Sample
from f3nb.release.store.shelf import Shelf

# After this long, no further group of features is begun, so that the first need not wait for the last.
_ENOUGH_SECONDS: Final = 3
# For the indexes and values of the features that are bound at once, and again for their derived values.
_MOST_BYTES: Final = 2**30
# Their cost over all the sample's rows: some seconds of work.
_MOST_WORK: Final = 10**9
# For each row: a key's sorted order, a stream's times, and a value, which in a stream has summaries too.
_ORDER_BYTES, _TIME_BYTES, _VALUE_BYTES = 24, 8, 16

# Each feature's trial, and its checks before the cost.
_Group = dict[Config, tuple[Trial, list[Check]]]


def check_waiting(features: Mapping[str, Sequence[str]], shelf: Shelf, settings: Settings) -> dict[str, Any]:
    """From each one's sample and JSON, by digest, to the record of its findings. Those not reached are left out."""
    results: dict[str, Any] = {}
    first, deadline = next(iter(features)), time.monotonic() + _ENOUGH_SECONDS
    # Whose fault an error is shows when each is checked by itself.
    with contextlib.suppress(Exception):
        for found in _check_by_sample(features, shelf, settings):
            results |= {config.digest: findings and findings.to_record() for config, findings in found.items()}
            # A run that ended before the first would be made again, as vainly, for each release.
            if first in results and time.monotonic() > deadline:
                return results
    return dict.fromkeys(features) | results


def _check_by_sample(
    features: Mapping[str, Sequence[str]], shelf: Shelf, settings: Settings
) -> Iterator[dict[Config, Findings | None]]:
    ids: dict[Config, str] = {}
    for sample, text in features.values():
        with contextlib.suppress(F3Error):
            ids[Config.from_json(text)] = sample
    for own, whole in shelf.unions(ids.values()):
        yield from check_together({config: own[id] for config, id in ids.items() if id in own}, whole, settings)


def check_together(
    features: Mapping[Config, Sample], sample: Sample, settings: Settings
) -> Iterator[dict[Config, Findings | None]]:
    """Of features with their own samples, all of which `sample` holds. Some at a time, in order.

    None is for a feature that must be checked by itself.
    """
    rig, group, held = Rig(sample), _Group(), dict[object, int]()
    for config, own in features.items():
        try:
            _require_columns(config, own)
            before = list(checks_before_cost(config, sample))
        except F3Error:
            yield {config: None}
            continue
        parts = _parts(config, sample)
        if group and sum((held | parts).values()) > _MOST_BYTES:
            yield from _check_group(group, rig, settings)
            group, held = {}, {}
        group[config] = Trial(config, own, rig), before
        held |= parts
    yield from _check_group(group, rig, settings)


def _require_columns(config: Config, own: Sample) -> None:
    """A neighbour's sample must not make up for what its own lacks."""
    needed = reads_of(config.nodes)
    if not needed.sources.keys() <= own.data.keys():
        raise DataError("A source is missing.")
    columns = [(own.data[name], source.columns) for name, source in needed.sources.items()]
    for rows, names in [(own.requests, needed.fields), *columns]:
        for name in names:
            rows.resolve(name)


def _check_group(group: _Group, rig: Rig, settings: Settings) -> Iterator[dict[Config, Findings | None]]:
    waiting = dict(group)
    with contextlib.suppress(F3Error):
        measure_prices(rig, link(group).nodes)  # So that their probes run together.
        prices = {config: measure_prices(rig, config.nodes) for config in group}
        light = {config: own for config, own in prices.items() if _is_light(config, own, rig.sample, settings)}
        yield dict.fromkeys(group.keys() - light)
        waiting = {config: group[config] for config in light}
        for batch in _batches(light, rig.sample):
            rig.bind(batch)
            rig.means([node for config in batch for node in usual_probes(group[config][0])])
            found: dict[Config, Findings | None] = {}
            for config in batch:
                trial, before = group[config]
                found[config] = Findings(before, prices[config], list(checks_after_cost(trial, settings)))
            waiting = {config: each for config, each in waiting.items() if config not in found}
            yield found
    # Any that are left met an error. Halving finds those that the sample cannot serve.
    if len(rest := list(waiting.items())) < 2:
        yield dict.fromkeys(waiting)
        return
    for half in rest[: len(rest) // 2], rest[len(rest) // 2 :]:
        rig.bind([])
        yield from _check_group(dict(half), rig, settings)


def _is_light(config: Config, prices: Prices, sample: Sample, settings: Settings) -> bool:
    return prices.cost(config.nodes) <= settings.max_added_cost and _load(config.nodes, prices, sample) <= 1


def _batches(prices: Mapping[Config, Prices], sample: Sample) -> Iterator[list[Config]]:
    """In order, each with at most a full load. Shared nodes count once."""
    batch, counted, load = list[Config](), set[Node](), 0.0
    for config, own in prices.items():
        load += _load([node for node in config.nodes if node not in counted], own, sample)
        if load > 1:
            yield batch
            batch, counted, load = [], set(), _load(config.nodes, own, sample)
        batch.append(config)
        counted.update(config.nodes)
    if batch:
        yield batch


def _load(nodes: Sequence[Node], prices: Prices, sample: Sample) -> float:
    """The share that these take of the work, or of the memory for derived values, that one run may have."""
    events = max([len(sample.data[source_name(node)]) for node in nodes if node.source], default=0)
    of_events = [node for node in nodes if node.depth and not node.per_request]
    work = prices.cost([node for node in nodes if node.per_request]) * len(sample.requests)
    return max(
        (work + prices.cost(of_events) * events) / _MOST_WORK, prices.event_bytes(of_events) * events / _MOST_BYTES
    )


def _parts(config: Config, sample: Sample) -> dict[object, int]:
    """The bytes that running it may take, under names that other features have for what they share with it.

    Filters that differ only in the constants that values must equal share out the rows, and so count as one.
    """
    parts: dict[object, int] = {config: _VALUE_BYTES * len(sample.requests)}
    for node in config.nodes:
        if node.family is Family.COLUMN:
            parts[node] = _VALUE_BYTES * len(sample.data[source_name(node)])
        elif node.family in READERS:
            by, values = node.operands[0].operands[0], node.operands[1:]
            key, rows = (by.source, by.depth, *by.operands[1::2]), len(sample.data[source_name(by)])
            stream = key, *sorted(partitioned_by(condition).id for condition in conditions(by))
            parts |= {key: _ORDER_BYTES * rows, stream: _TIME_BYTES * rows}
            parts |= {(stream, value): _VALUE_BYTES * rows for value in values}
    return parts
