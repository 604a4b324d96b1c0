"""Flags that several commands share."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from f3nb.data.sources.locations import is_url, without_secrets
from f3nb.errors import F3Error

if TYPE_CHECKING:
    from f3nb.release import Registry

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_registry_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None], summary: str
) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    where = "a SQLite path or a PostgreSQL URL (default: $F3NB_REGISTRY, or else .f3nb/registry.db)"
    parser.add_argument("--registry", metavar="LOCATION", help=where)
    parser.set_defaults(run=run)
    return parser


def open_registry(options: argparse.Namespace, *, create: bool = False) -> Registry:
    from f3nb.release import Registry
    from f3nb.release.store.location import default_location

    # An export from a mistyped location, or from an unset shell variable, must not replace production.
    return Registry(default_location() if options.registry is None else options.registry, create=create)


def add_queue_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--priority", type=int, default=0, metavar="N", help="higher goes first (default: 0)")
    parser.add_argument("--force", action="store_true", help="allow a version that was rolled back")
    parser.add_argument("--shadow", action="store_true", help="as shadows, which servers log but never return")
    parser.add_argument("--wait", action="store_true", help="see them through, and exit with 1 unless all pass")


def wanted_states(options: argparse.Namespace) -> tuple[str, ...]:
    """In which a release that was queued with those flags has ended well."""
    return ("shadow", "live") if options.shadow else ("live",)


def add_data_flags(parser: argparse.ArgumentParser) -> None:
    """--data, and the options of `f3.read`, which apply to every file."""
    parser.add_argument("--data", nargs="+", action="extend", default=[], metavar="NAME=PATH", help="a source's rows")
    add_time_flags(parser)


def add_time_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--unit", choices=["s", "ms", "us", "ns"], help="the unit of times written as numbers")
    parser.add_argument("--timezone", metavar="ZONE", help="the zone of times written without one (default: UTC)")
    parser.add_argument("--dayfirst", action=argparse.BooleanOptionalAction, help="whether 03/04/2026 is 3 April")


def named_values(items: Sequence[str], usage: str) -> Iterator[tuple[str, str]]:
    for item in items:
        name, _, value = item.partition("=")
        if not name or not value or is_url(item):
            raise F3Error(f"{usage}, not {without_secrets(item)!r}.")
        yield name, value


def data_paths(options: argparse.Namespace) -> dict[str, str]:
    paths: dict[str, str] = {}
    for name, path in named_values(options.data, "--data takes NAME=PATH, as in clicks=clicks.parquet"):
        if name in paths:
            raise F3Error(f"--data names {name!r} twice. Put its files in one folder and give that.")
        paths[name] = path
    return paths


def read_options(options: argparse.Namespace) -> dict[str, Any]:
    return {"unit": options.unit, "timezone": options.timezone, "dayfirst": options.dayfirst}


def given_read_options(options: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name, value in read_options(options).items() if value is not None}


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("f3nb.serve").setLevel(logging.INFO)
