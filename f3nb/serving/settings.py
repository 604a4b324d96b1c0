"""What the operator chooses."""

from __future__ import annotations

import ipaddress
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from f3nb.data.sources.connection_strings import is_path
from f3nb.errors import F3Error
from f3nb.serving.kafka_settings import KafkaSettings

TOKEN_VARIABLE: Final = "F3NB_TOKEN"
# In a reply, at 8 bytes each: 200 MB.
MAX_VALUES: Final = 25_000_000
# In one call of /score.
MAX_FIELDS: Final = 10_000
MAX_KEY: Final = 255
# Bytes in a call's first line and headers.
MAX_HEAD: Final = 2**20
# Bytes a second. An upload below this has stalled.
SLOWEST_RATE: Final = 500
# How long PostgreSQL may take over one statement, and a server to reach a call's min_position.
STATEMENT_SECONDS: Final = 10
POSITION_SECONDS: Final = 2
# How long the reply to a write waits for the other workers to apply it.
SIBLING_SECONDS: Final = 10
# After SIGTERM.
SECONDS_FOR_CALLS: Final = 10
SECONDS_FOR_THE_LOG: Final = 15
SECONDS_TO_CLEAN_UP: Final = 5
# What waits to be written to the log, at 8 bytes a value.
MAX_LOG_BUFFER: Final = 256 * 2**20
MAX_LOG_FILES: Final = 10_000
_SMALLEST_LOG: Final = 2**16
# It leaves out what was given, which may hold a password.
STATE_HINT: Final = (
    "--state takes a folder on a local disk, such as ./state, or postgresql://USER:PASSWORD@HOST/DATABASE "
    "with the password URL-encoded."
)


@dataclass(frozen=True)
class LogSettings:
    # A folder or a store's URL, which may hold a password.
    location: str = field(repr=False)
    share: float = 0.01
    max_bytes: int = 4 * 2**30

    def __post_init__(self) -> None:
        if not self.location.strip():
            raise F3Error("--log is empty. Give a folder, such as ./log, or a URL, such as s3://BUCKET/log.")
        if not 0 < self.share <= 1:
            raise F3Error(f"--log-share must be above 0 and at most 1, not {self.share}. For 1% of calls, give 0.01.")
        if self.max_bytes < _SMALLEST_LOG:
            raise F3Error(f"--log-max-bytes must be at least {_SMALLEST_LOG}, not {self.max_bytes}.")


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    token: str | None = field(default=None, repr=False)
    # A folder, or the address of a PostgreSQL database.
    state: Path | str | None = field(default=None, repr=False)
    # Whether the `--data` files replace those that the journal's servers are expected to have.
    adopts_data: bool = False
    # In nanoseconds. None keeps every row.
    retention: int | None = None
    time: str = "ts"
    max_body: int = 8 * 2**20
    max_candidates: int = 10_000
    # In seconds. A load balancer must be the one to close an idle connection, and Google's waits 600.
    keep_alive: int = 620
    stall_timeout: int = 20
    # The options of `f3.read` that were given.
    read_options: Mapping[str, Any] = field(default_factory=dict)
    kafka: KafkaSettings | None = None
    log: LogSettings | None = None

    def __post_init__(self) -> None:
        if self.token is None and not _is_loopback(self.host):
            raise F3Error(
                f"Other machines could reach {self.host!r}, so it needs a bearer token. "
                f"Set {TOKEN_VARIABLE} or give --token-file, or leave out --host."
            )
        if not 0 <= self.port <= 65_535:
            raise F3Error(f"--port must be from 0 to 65535, not {self.port}.")
        for flag, value in [
            ("--workers", self.workers),
            ("--retention", self.retention),
            ("--max-body", self.max_body),
            ("--max-candidates", self.max_candidates),
            ("--keep-alive", self.keep_alive),
            ("--stall-timeout", self.stall_timeout),
        ]:
            if value is not None and value <= 0:
                raise F3Error(f"{flag} must be more than zero.")
        if self.workers > 1 and os.name != "posix":
            raise F3Error("--workers needs Linux or macOS. Start several servers on one PostgreSQL --state instead.")

    @property
    def has_replicas(self) -> bool:
        return isinstance(self.state, str)

    @property
    def seconds_to_end(self) -> int:
        """Once the calls in flight have ended."""
        return SECONDS_TO_CLEAN_UP + (SECONDS_FOR_THE_LOG if self.log else 0)


def state_location(given: str) -> Path | str:
    if is_path(given):
        return Path(given)
    if os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises, and shows the text, if that is too long.)
        raise F3Error(
            "--state looks like a database's address, but an earlier run made a folder of that name, which holds "
            "the posted rows. Rename it, and then give its new name, or move it with f3nb move-state."
        )
    return given


def read_token(file: Path | None) -> str | None:
    """From the file, or else the environment. Never from the command line, which other users can see."""
    try:
        token = os.environ.get(TOKEN_VARIABLE) if file is None else file.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        name = f" {str(file)!r}" if is_path(str(file)) else ""
        raise F3Error(f"Cannot read the token file{name}: {error.strerror}. Give --token-file a local file.") from None
    if token is None:
        return None
    token = token.strip()
    if not token or not all("!" <= character <= "~" for character in token):
        raise F3Error(
            f"The token in {TOKEN_VARIABLE if file is None else repr(str(file))} must be one word of ASCII. "
            'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
