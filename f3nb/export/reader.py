"""Reads an export. A config is parsed again only if its file has changed."""

from __future__ import annotations

import functools
import os

from f3nb.concurrency import map_requests
from f3nb.data.sources.locations import Location
from f3nb.errors import ConfigError
from f3nb.export.manifest import MANIFEST, Manifest, file_name, folder_location, manifest_text, parse_manifest
from f3nb.export.model_files import ModelFile
from f3nb.export.snapshot import Snapshot
from f3nb.ir.config import Config
from f3nb.plan import Plan


def load(folder: str | os.PathLike[str], *, errors: str = "raise") -> Plan:
    """The plan that was exported to a folder or URL. With errors="isolate", a damaged config is left out.

    >>> exported = registry.export(folder / "export")
    >>> f3.load(folder / "export").id == exported.id
    True
    """
    return read_export(folder, shadows=False).plan(errors)


def read_export(folder: str | os.PathLike[str], *, shadows: bool = True) -> Snapshot:
    """The features of one whole export, with the reason for each that cannot be loaded. Such a shadow is left out."""
    return _reader_of(folder_location(folder)).read(shadows)


def read_exported_model(folder: str | os.PathLike[str], file: ModelFile) -> bytes:
    path = folder_location(folder) / file.name
    with path.reporting(error_type=ConfigError):
        content = path.read_bytes()
    if not file.holds(content):
        raise ConfigError(f"{str(path)!r} is damaged, or is still being copied. Export again.")
    return content


def export_version(folder: str | os.PathLike[str]) -> object:
    """Cheap to read, and different whenever the manifest may be."""
    manifest = folder_location(folder) / MANIFEST
    try:
        with manifest.reporting(error_type=ConfigError):
            if manifest.local:
                status = manifest.local.stat()
                return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size
            # A store's times are whole seconds, which two exports can share. The metadata has a tag of the content.
            with manifest.filesystem.open_input_file(manifest.path) as file:
                return file.metadata() or file.read()
    except ConfigError:
        return None  # Reading the export says what is wrong.


class _Reader:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._parsed: dict[object, Config] = {}

    def read(self, shadows: bool) -> Snapshot:
        text = self._manifest_text()
        while True:
            snapshot = self._read_configs(parse_manifest(text, self._folder / MANIFEST), shadows)
            # A reader that two exports overtook finds files missing, and starts again from the newest.
            if not snapshot.failures or (newest := self._manifest_text()) == text:
                return snapshot
            text = newest

    def _manifest_text(self) -> bytes:
        with self._folder.reporting(f"read {MANIFEST} in", ConfigError):
            try:
                return manifest_text(self._folder)
            except (FileNotFoundError, NotADirectoryError):
                raise ConfigError(
                    f"There is no {MANIFEST} in {str(self._folder)!r}. Give the folder that a registry was exported to."
                ) from None

    def _read_configs(self, manifest: Manifest, with_shadows: bool) -> Snapshot:
        beside = manifest.shadow_files if with_shadows else {}
        files = [*manifest.files.values(), *beside.values()]
        parsed: dict[object, Config] = {}
        read = functools.partial(self._read_config, parsed)
        with self._folder.reporting("read the export in", ConfigError):
            results = dict(zip(files, map_requests(read, files, remote=not self._folder.local), strict=True))
        self._parsed, found = parsed, {name: results[file] for name, file in manifest.files.items()}
        shadows = {name: each for name, file in beside.items() if isinstance(each := results[file], Config)}
        configs = {name: each for name, each in found.items() if isinstance(each, Config)}
        failures = {name: each for name, each in found.items() if isinstance(each, str)}
        return Snapshot(configs, failures, manifest.releases, manifest.models, manifest.model_files, shadows)

    def _read_config(self, parsed: dict[object, Config], file: str) -> Config | str:
        """Or the reason why it cannot be loaded."""
        try:
            version = self._version(file)
            parsed[version] = self._parsed.get(version) or _parse(self._folder, file)
        except OSError as error:
            # A store that fails for a moment says nothing about this config, and must not take it out of a plan.
            if self._folder.scheme and not isinstance(error, FileNotFoundError):
                raise
            return f"Cannot read {file}: {self._folder.explain(error)} Export again."
        except ConfigError as error:
            return f"{file}: {error}"
        return parsed[version]

    def _version(self, file: str) -> object:
        if self._folder.scheme:
            return file  # It holds the digest, and asking the store for more costs as much as reading the file.
        status = os.stat(f"{self._folder.key}/{file}")  # noqa: PTH116 (20,000 Path objects cost more than the calls.)
        return file, status.st_mtime_ns, status.st_size


def _parse(folder: Location, file: str) -> Config:
    config = Config.from_json((folder / file).read_bytes())
    if file_name(config.name, config.digest) != file:
        raise ConfigError("The file holds another config than its name says. Export again.")
    return config


_reader_of = functools.lru_cache(maxsize=4)(_Reader)
