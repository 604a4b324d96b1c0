"""Reads an export. A config is parsed again only if its file has changed."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from f3nb.errors import ConfigError
from f3nb.export.manifest import MANIFEST, Manifest, file_name, folder_path, parse_manifest
from f3nb.export.snapshot import Snapshot
from f3nb.ir.config import Config
from f3nb.plan import Plan


def load(folder: str | os.PathLike[str], *, errors: str = "raise") -> Plan:
    """The plan that was exported to a folder. With errors="isolate", a config that cannot be loaded is left out."""
    return read_export(folder).plan(errors)


def read_export(folder: str | os.PathLike[str]) -> Snapshot:
    """The features of one whole export, with the reason for each that cannot be loaded."""
    return _reader_of(folder_path(folder).absolute()).read()


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parsed: dict[tuple[str, int, int], Config] = {}

    def read(self) -> Snapshot:
        text = self._manifest_text()
        while True:
            snapshot = self._read_configs(parse_manifest(text, self._folder / MANIFEST))
            # A reader that two exports overtook finds files missing, and starts again from the newest.
            if not snapshot.failures or (newest := self._manifest_text()) == text:
                return snapshot
            text = newest

    def _manifest_text(self) -> bytes:
        try:
            return (self._folder / MANIFEST).read_bytes()
        except OSError as error:
            raise ConfigError(
                f"Cannot read {MANIFEST} in {str(self._folder)!r}: {error.strerror}. "
                "Give the folder that a registry was exported to."
            ) from None

    def _read_configs(self, manifest: Manifest) -> Snapshot:
        configs, failures, parsed = {}, {}, {}
        prefix = f"{self._folder}{os.sep}"  # Building 20,000 Path objects costs more than the stat calls.
        for name, file in manifest.files.items():
            try:
                status = os.stat(prefix + file)  # noqa: PTH116
                version = (file, status.st_mtime_ns, status.st_size)
                configs[name] = parsed[version] = self._parsed.get(version) or _parse(prefix + file, file)
            except OSError as error:
                failures[name] = f"Cannot read {file}: {error.strerror}. Export again."
            except ConfigError as error:
                failures[name] = f"{file}: {error}"
        self._parsed = parsed
        return Snapshot(configs, failures, manifest.releases, manifest.models)


def _parse(path: str, file: str) -> Config:
    with open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        config = Config.from_json(stream.read())
    if file_name(config.name, config.digest) != file:
        raise ConfigError("The file holds another config than its name says. Export again.")
    return config


_reader_of = functools.lru_cache(maxsize=4)(_Reader)
