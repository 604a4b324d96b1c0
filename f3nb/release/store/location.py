"""Where a registry is, and how to speak of that without giving away a password."""

from __future__ import annotations

import os
import re
import warnings
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from f3nb.data.sources.connection_strings import LIBPQ_KEYWORDS, is_path
from f3nb.errors import require
from f3nb.release.records import RegistryError

_HINT = (
    'Give the path of a local SQLite file, "host=HOST dbname=DATABASE user=USER", '
    "or postgresql://USER:PASSWORD@HOST/DATABASE with the password URL-encoded."
)
# SQLAlchemy's URLs have one host, and it cannot be a socket's encoded folder.
_LIBPQ_URL = re.compile(r"postgres(?:ql)?(?:\+\w+)?(://(?:[^@/]*@)?[^@/?]*[,%][^@/?]*(?:/[^@?]*)?(?:\?.*)?)")


def default_location() -> str:
    return os.environ.get("F3NB_REGISTRY") or ".f3nb/registry.db"


def has_default() -> bool:
    """Whether opening the default registry would create no file."""
    file = sqlite_path(parse_location(default_location()))
    return file is None or file.exists()


def parse_location(location: str | os.PathLike[str]) -> URL:
    if not isinstance(location, str | os.PathLike):
        raise RegistryError(f"A registry's location cannot be a {type(location).__name__}. {_HINT}")
    text = os.fspath(location)
    if is_path(text):
        return _sqlite_file(text)
    if os.path.isfile(text):  # noqa: PTH113 (Path.is_file raises, and shows the text, if that is too long.)
        warnings.warn(
            "The registry's location looks like a database's address, but a SQLite file of that name exists and is "
            "used. Rename the file, and then give its new path, or this address to use the database.",
            stacklevel=4,
        )
        return _sqlite_file(text)
    try:
        url = _url(text)
    except (ArgumentError, ValueError):
        raise RegistryError(f"The registry's location is neither a path nor a readable address. {_HINT}") from None
    if url.get_backend_name() == "sqlite":
        return _sqlite_file(url.database or "")
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise RegistryError(f"A registry cannot be kept in {url.get_backend_name()}. {_HINT}")
    require("psycopg", "postgres")
    return url.set(drivername="postgresql+psycopg")


def sqlite_path(url: URL) -> Path | None:
    return Path(str(url.database)) if url.get_backend_name() == "sqlite" else None


def describe(url: URL) -> str:
    if path := sqlite_path(url):
        return str(path)
    secrets = [key for key in url.query if re.search("password|secret|scram", key, re.IGNORECASE)]
    shown = url.set(drivername="postgresql").difference_update_query(secrets)
    return shown.render_as_string(hide_password=True).replace("%2C", ",")


def _url(text: str) -> URL:
    if LIBPQ_KEYWORDS.match(text):
        url = _from_libpq(text)
    elif match := _LIBPQ_URL.fullmatch(text):
        url = _from_libpq(f"postgresql{match[1]}")
    else:
        url = make_url(text)
    if url.get_backend_name() == "sqlite":
        return url
    hosts, ports = (",".join(url.normalized_query.get(key, ())) for key in ("host", "port"))
    # Each of these is where the rest of a password lands if it is not quoted.
    if "@" in f"{url.host}{url.database}{hosts[1:]}" or "=" in hosts or not re.fullmatch(r"[\d,]*", ports):
        raise ValueError
    if ports.isdecimal():  # To libpq one port serves all hosts, but SQLAlchemy needs one for each.
        return url.update_query_dict({"port": ",".join([ports] * (hosts.count(",") + 1))})
    return url


def _from_libpq(text: str) -> URL:
    psycopg = require("psycopg", "postgres")
    try:
        options = psycopg.conninfo.conninfo_to_dict(text)
    except psycopg.Error:
        raise ValueError from None
    user, database = options.pop("user", None), options.pop("dbname", None)
    return URL.create("postgresql", user, database=database, query=options)


def _sqlite_file(path: str) -> URL:
    if path in ("", ":memory:"):
        raise RegistryError(f"A registry cannot be nameless or in memory, since workers must share it. {_HINT}")
    return URL.create("sqlite", database=str(Path(path).expanduser().absolute()))
