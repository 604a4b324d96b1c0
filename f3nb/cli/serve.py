"""`f3nb serve`."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

from f3nb.cli.ingest import add_kafka_flags, kafka_settings
from f3nb.cli.options import Commands, add_data_flags, data_paths, given_read_options, start_logging
from f3nb.errors import F3Error, require
from f3nb.ir.durations import parse_duration
from f3nb.serving.settings import TOKEN_VARIABLE, LogSettings, Settings, read_token, state_location


def add_commands(commands: Commands) -> None:
    parser = commands.add_parser(
        "serve",
        help="score over HTTP",
        description="Scores over HTTP, and takes up each deploy and rollback without a restart.",
    )
    origin = parser.add_mutually_exclusive_group(required=True)
    origin.add_argument("folder", nargs="?", metavar="FOLDER", help="an export to serve and follow: a folder or a URL")
    origin.add_argument("--registry", metavar="LOCATION", help="a registry to follow")
    add_data_flags(parser)
    add = parser.add_argument
    add("--time", default=Settings.time, metavar="FIELD", help="the time field of requests (default: %(default)s)")
    add("--host", default=Settings.host, help="the address; any but loopback needs a token (default: %(default)s)")
    add("--port", type=int, default=Settings.port, metavar="N", help="0 takes a free one (default: %(default)s)")
    add(
        "--workers",
        type=int,
        default=Settings.workers,
        metavar="N",
        help="processes to score in (default: %(default)s)",
    )
    add("--token-file", type=Path, metavar="PATH", help=f"holds the bearer token (default: ${TOKEN_VARIABLE})")
    add("--state", metavar="LOCATION", help="a folder or a PostgreSQL URL for posted rows (default: in memory)")
    add("--adopt-data", action="store_true", help="makes the --data files those that all servers of --state must have")
    add("--retention", metavar="DURATION", help="how long rows are kept, such as 30d (default: for ever)")
    add("--max-body", type=int, default=Settings.max_body, metavar="BYTES", help="per call (default: %(default)s)")
    add("--max-candidates", type=int, default=Settings.max_candidates, metavar="N", help="(default: %(default)s)")
    for flag, default, meaning in [
        ("--keep-alive", Settings.keep_alive, "how long an idle connection stays open"),
        ("--stall-timeout", Settings.stall_timeout, "how long to wait for a client that stops sending or reading"),
    ]:
        add(flag, type=int, default=default, metavar="SECONDS", help=f"{meaning} (default: %(default)s)")
    add("--log", metavar="LOCATION", help="a folder or a URL for a share of the scored rows; also runs the shadows")
    add("--log-share", type=float, metavar="SHARE", help=f"of the calls (default: {LogSettings.share})")
    add("--log-max-bytes", type=int, metavar="BYTES", help=f"older files go (default: {LogSettings.max_bytes})")
    add_kafka_flags(parser)
    parser.set_defaults(run=_serve)


def _log_settings(options: argparse.Namespace) -> LogSettings | None:
    given = {name: it for name in ("share", "max_bytes") if (it := getattr(options, f"log_{name}")) is not None}
    if options.log is None and given:
        raise F3Error(f"--log-{min(given).replace('_', '-')} needs --log. Give it a folder, such as ./log.")
    return None if options.log is None else LogSettings(options.log, **given)


def _serve(options: argparse.Namespace) -> None:
    paths = data_paths(options)
    settings = Settings(
        host=options.host,
        port=options.port,
        workers=options.workers,
        token=read_token(options.token_file),
        state=None if options.state is None else state_location(options.state),
        adopts_data=options.adopt_data,
        retention=None if options.retention is None else parse_duration(options.retention),
        time=options.time,
        max_body=options.max_body,
        max_candidates=options.max_candidates,
        keep_alive=options.keep_alive,
        stall_timeout=options.stall_timeout,
        read_options=given_read_options(options),
        kafka=kafka_settings(options),
        log=_log_settings(options),
    )
    for module in ("fastapi", "httptools", "orjson", "prometheus_client", "uvicorn"):
        require(module, "serve")
    from f3nb.serving.engine.feeds import folder_feed, registry_feed

    start_logging()
    if options.registry is None:
        open_feed = functools.partial(folder_feed, options.folder)
    else:
        open_feed = functools.partial(registry_feed, options.registry)
    if settings.workers == 1:
        from f3nb.serving.server import serve

        serve(open_feed(), paths, settings)
    else:
        from f3nb.serving.pool.parent import serve_with_workers

        serve_with_workers(open_feed, paths, settings)
