"""The commands that work on a registry: submit, worker, status, rollback and export."""

from __future__ import annotations

import argparse
import functools
import json
import logging
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from f3nb.cli.options import Commands, add_data_flags, add_registry_command, data_paths, open_registry, read_options
from f3nb.data.sources.locations import is_url, without_secrets
from f3nb.errors import ConfigError, F3Error
from f3nb.ir.config import Config

if TYPE_CHECKING:
    from f3nb.release import Registry, Release

_SHOWN = 20


def add_commands(commands: Commands) -> None:
    command = functools.partial(add_registry_command, commands)

    submit = command("submit", _submit, "queue configs for release")
    submit.add_argument("configs", nargs="+", type=Path, metavar="CONFIG", help="a config's JSON file, or a folder")
    submit.add_argument("--priority", type=int, default=0, metavar="N", help="higher goes first (default: 0)")
    submit.add_argument("--force", action="store_true", help="allow a version that was rolled back")
    submit.add_argument("--wait", action="store_true", help="see them through, and exit with 1 unless all go live")
    submit.add_argument("--requests", metavar="PATH", help="check on these rows and --data, not on the default sample")
    submit.add_argument("--time", default="ts", metavar="COLUMN", help="the requests' time column (default: ts)")
    submit.add_argument("--label", metavar="COLUMN", help="the requests' label column")
    _add_guards(submit)
    add_data_flags(submit)

    worker = command("worker", _worker, "validate and deploy queued releases")
    worker.add_argument("--lane", choices=["standard", "model"], help="work on one lane (default: both)")
    lease = "how long after this worker dies another takes over (default: 30s)"
    worker.add_argument("--lease", default="30s", metavar="DURATION", help=lease)
    worker.add_argument("--drain", action="store_true", help="exit when nothing is left to take")

    status = command("status", _status, "show the queue and the latest releases, or one feature's history")
    status.add_argument("feature", nargs="?", metavar="NAME")
    status.add_argument("--json", action="store_true", help="print the releases as JSON")

    rollback = command("rollback", _rollback, "put a feature's previous release back, at once")
    rollback.add_argument("feature", metavar="NAME")
    rollback.add_argument("--to", type=int, metavar="RELEASE", help="go back to this release instead")
    rollback.add_argument("--reason", default="", metavar="TEXT", help="why, for the history")
    _add_guards(rollback)

    export = command("export", _export, "write the live configs to a folder")
    export.add_argument("folder", metavar="FOLDER")
    export.add_argument("--model", metavar="NAME", help="only the features of this model")


def _add_guards(parser: argparse.ArgumentParser) -> None:
    live = "refuse unless this release is the live one (0: none is)"
    parser.add_argument("--expected", type=int, metavar="RELEASE", help=live)
    queued = "refuse to displace an unfinished release other than this one (0: any)"
    parser.add_argument("--expected-queued", type=int, metavar="RELEASE", help=queued)


def _guards(options: argparse.Namespace) -> dict[str, Any]:
    return {name: id for name in ("expected", "expected_queued") if (id := getattr(options, name)) is not None}


def _submit(options: argparse.Namespace) -> int:
    configs = [config for path in options.configs for config in _read_configs(path)]
    if not options.requests and (options.data or options.label):
        raise F3Error("--data and --label describe a sample, which also needs --requests PATH.")
    if (guards := _guards(options)) and len(configs) != 1:
        raise F3Error("--expected and --expected-queued name releases of one feature. Submit its config alone.")
    registry = open_registry(options, create=bool(options.requests))
    sample = _store_sample(registry, configs, options) if options.requests else None
    how = {"priority": options.priority, "sample": sample, "force": options.force}
    releases = [registry.submit(configs[0], **how, **guards)] if guards else registry.submit_many(configs, **how)
    if options.wait:
        releases = _see_through(registry, releases)
    _print_table(releases)
    _say_if_unattended(registry, releases)
    return int(options.wait and any(release.state != "live" for release in releases))


def _read_configs(path: Path) -> list[Config]:
    from f3nb.export import load
    from f3nb.export.manifest import MANIFEST

    if is_url(path) or (path / MANIFEST).is_file():
        return list(load(path).configs.values())
    if path.is_dir():
        if not (files := sorted(path.glob("*.json"))):
            raise ConfigError(f"The folder {str(path)!r} has no .json file. Save each config's to_json() there.")
        return [config for file in files for config in _read_configs(file)]
    try:
        return [Config.from_json(path.read_bytes())]
    except OSError as error:
        raise ConfigError(f"Cannot read {str(path)!r}: {error.strerror}. Give a config's JSON file.") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def _store_sample(registry: Registry, configs: Sequence[Config], options: argparse.Namespace) -> str:
    from f3nb.data import open_dataset
    from f3nb.ir.reads import reads_of

    sources = reads_of(node for config in configs for node in config.nodes).sources
    times = {name: source.time for name, source in sources.items()}
    flags = read_options(options)
    data = {name: open_dataset(path, time=times.get(name), **flags) for name, path in data_paths(options).items()}
    requests = open_dataset(options.requests, time=options.time, **flags)
    return registry.store_sample(requests, data, time=options.time, label=options.label)


def _see_through(registry: Registry, releases: Sequence[Release]) -> list[Release]:
    from f3nb.release.registry import when_finished, worker_for

    worker = worker_for(registry).start()
    try:
        return when_finished(registry, releases)
    finally:
        worker.stop()


def _worker(options: argparse.Namespace) -> None:
    from f3nb.release.registry import worker_for
    from f3nb.release.workers.worker import log

    registry = open_registry(options, create=True)
    worker = worker_for(registry, lane=options.lane, lease=options.lease)
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, _exit_in_order)
    log.info("Working on %s of %s.", f"the {options.lane} lane" if options.lane else "both lanes", registry.location)
    if options.drain:
        worker.drain()
    else:
        worker.run()


def _exit_in_order(*_: object) -> None:
    raise SystemExit(0)


def _status(options: argparse.Namespace) -> None:
    from f3nb.release.registry import last_changed

    registry = open_registry(options)
    if options.feature:
        releases = registry.history(options.feature)
        if not releases:
            raise F3Error(f"Feature {options.feature!r} has no releases. Run f3nb status to see the latest.")
    else:
        shown = [
            *registry.queue(None if options.json else _SHOWN),
            *registry.recent(_SHOWN),
            *last_changed(registry, _SHOWN),
        ]
        releases = list({release.id: release for release in shown}.values())
    if options.json:
        print(json.dumps([_as_record(release) for release in releases], indent=2))
        return
    if not options.feature:
        counts = ", ".join(f"{count:,} {state}" for state, count in sorted(registry.counts().items()))
        print(f"{registry.location}: {counts or 'no releases yet'}")
    _print_table(releases)
    if options.feature:
        print("\n".join(map(_printable, _details(registry, releases[-1]))))
    _say_if_unattended(registry, releases)


def _say_if_unattended(registry: Registry, releases: Sequence[Release]) -> None:
    from f3nb.release.records import UNFINISHED
    from f3nb.release.registry import unattended_lanes
    from f3nb.release.workers.worker import no_worker_hint

    if lanes := unattended_lanes(registry) & {release.lane for release in releases if release.state in UNFINISHED}:
        print(no_worker_hint(lanes, registry.location), file=sys.stderr)


def _details(registry: Registry, release: Release) -> Iterator[str]:
    yield ""
    yield f"Release {release.id}:"
    for step in registry.transitions(release.id):
        yield f"  {step.at:%Y-%m-%d %H:%M:%S} UTC  {step.state:<11}  {step.actor}  {step.reason}".rstrip()
    for check in release.checks:
        yield f"  {check.status}  {check.name}: {check.message}"


def _as_record(release: Release) -> dict[str, Any]:
    names = ("id", "feature", "lane", "state", "reason", "digest", "priority", "author")
    record = {name: getattr(release, name) for name in names}
    return record | {"submitted_at": release.submitted_at.isoformat(), "checks": list(map(vars, release.checks))}


def _rollback(options: argparse.Namespace) -> None:
    release = open_registry(options).rollback(options.feature, to=options.to, reason=options.reason, **_guards(options))
    print(f"{release.feature} is back at release {release.id}.")


def _export(options: argparse.Namespace) -> None:
    plan = open_registry(options).export(options.folder, model=options.model)
    count, folder = len(plan.features), without_secrets(options.folder)
    print(f"Exported {count:,} feature{'' if count == 1 else 's'} to {folder}, as plan {plan.id}.")


def _print_table(releases: Sequence[Release]) -> None:
    rows = [["RELEASE", "FEATURE", "LANE", "PRIORITY", "STATE", "AUTHOR", "REASON"]] if releases else []
    rows += [[str(r.id), r.feature, r.lane, str(r.priority), r.state, r.author, r.reason] for r in releases]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(_printable("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip())


def _printable(text: str) -> str:
    """Reasons quote other people's data, which must not steer the terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)
