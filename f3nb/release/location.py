"""Where a registry is, and how to speak of that without giving away a password."""

from __future__ import annotations

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from f3nb.errors import require
from f3nb.release.records import RegistryError

DEFAULT_LOCATION = ".f3nb/registry.db"

_HINT = "Give the path of a SQLite file, or postgresql://USER:PASSWORD@HOST/DATABASE with the password URL-encoded."


def parse_location(location: str | os.PathLike[str]) -> URL:
    if not isinstance(location, str | os.PathLike):
        raise RegistryError(f"A registry's location cannot be a {type(location).__name__}. {_HINT}")
    text = os.fspath(location)
    # A mistyped URL must not become a file that is named after a password.
    if not any(mark in text for mark in ("://", "password=")) and not text.startswith(("postgres:", "postgresql:")):
        return _sqlite_file(text)
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = None
    if url is None or ("@" in f"{url.host}{url.database}" and url.get_backend_name() != "sqlite"):
        raise RegistryError(f"The registry's URL cannot be read. {_HINT}")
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
    secrets = [key for key in url.query if "password" in key]
    return url.set(drivername="postgresql").difference_update_query(secrets).render_as_string(hide_password=True)


def _sqlite_file(path: str) -> URL:
    if path in ("", ":memory:"):
        raise RegistryError(f"A registry cannot be nameless or in memory, since workers must share it. {_HINT}")
    return URL.create("sqlite", database=str(Path(path).expanduser().absolute()))
