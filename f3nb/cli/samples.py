"""The flags that give a sample to check on, in place of the registry's default."""

from __future__ import annotations

import argparse
import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from f3nb.cli.options import add_data_flags, data_paths, read_options
from f3nb.data import Dataset, open_dataset
from f3nb.data.context import NO_OPTIONS
from f3nb.errors import DataError, F3Error
from f3nb.ir.config import Config
from f3nb.ir.entry import Family
from f3nb.ir.node import source_name, time_column

if TYPE_CHECKING:
    from f3nb.release import Registry


def add_sample_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--requests", metavar="PATH", help="check on these rows and --data, not on the default sample")
    parser.add_argument("--time", default="ts", metavar="COLUMN", help="the requests' time column (default: ts)")
    parser.add_argument("--label", metavar="COLUMN", help="the requests' label column")
    add_data_flags(parser)


def gives_sample(options: argparse.Namespace) -> bool:
    if not options.requests and (options.data or options.label):
        raise F3Error("--data and --label describe a sample, which also needs --requests PATH.")
    return bool(options.requests)


def read_sample(options: argparse.Namespace, configs: Sequence[Config]) -> tuple[Dataset, dict[str, Dataset]]:
    """The requests, and the sources' rows."""
    flags = read_options(options)
    sources = [node for config in configs for node in config.nodes if node.family is Family.SOURCE]
    data = {}
    for name, path in data_paths(options).items():
        times = Counter(time_column(node) for node in sources if source_name(node) == name)
        data[name] = _ordered(open_dataset(path, **flags), [time for time, _ in times.most_common() if time])
    return open_dataset(options.requests, time=options.time, **flags), data


def store_sample(registry: Registry, options: argparse.Namespace, configs: Sequence[Config]) -> str | None:
    """The ID of the sample that the flags give, if they give one."""
    if not options.requests:
        return None
    return registry.store_sample(*read_sample(options, configs), time=options.time, label=options.label)


def _ordered(rows: Dataset, times: Sequence[str]) -> Dataset:
    """By the first of these columns that it has. A config that names another fails its own checks, and no other's."""
    for time in times:
        with contextlib.suppress(DataError):
            return rows.reopened("", time, NO_OPTIONS)
    return rows
