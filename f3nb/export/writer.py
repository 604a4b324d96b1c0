"""Writes an export: new configs and models first, then the manifest in one rename, then the clearing up."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import uuid
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pyarrow import fs

from f3nb.concurrency import map_requests
from f3nb.data.sources.locations import Location
from f3nb.errors import ConfigError, brief
from f3nb.export.manifest import (
    CONFIG_FILE,
    MANIFEST,
    NewerFormatError,
    file_name,
    folder_location,
    manifest_text,
    parse_manifest,
    render_manifest,
)
from f3nb.export.model_files import MODEL_FILE, ModelFile, ReadModel
from f3nb.export.snapshot import Snapshot
from f3nb.ir.config import Config

_LOCK_FILE = ".f3nb.lock"
_MANY_FILES = 500
_UPLOAD_ROUNDS = 3
_PARTIAL_FILE = re.compile(r"\.f3nb-[0-9a-f]{32}\.partial")

_Retired = Callable[[], Collection[str]]


class _Changes(NamedTuple):
    files: dict[str, bytes]
    """The configs and models that are missing or damaged."""
    manifest: bytes | None
    """None if it is there already."""
    unused: set[str]


def write_export(
    folder: str | os.PathLike[str],
    take_snapshot: Callable[[], Snapshot],
    retired: _Retired = tuple,
    read_model: ReadModel | None = None,
) -> Snapshot:
    """Exports a snapshot, taken so that an older state never stays in place of a newer.

    An empty snapshot replaces only an export whose features are all among those that `retired` names.
    `read_model` is for a snapshot with model files.
    """
    location = folder_location(folder)
    changes = functools.partial(_changes, location, retired, read_model)
    with location.reporting("export to", ConfigError):
        if (path := location.local) is None:
            return _export_without_lock(location, take_snapshot, changes)
        path.mkdir(parents=True, exist_ok=True)
        # Whoever may write to the folder must be able to open the lock.
        with FileLock(path / _LOCK_FILE, mode=0o666):
            try:
                snapshot = take_snapshot()
                _write(path, changes(snapshot))
            finally:
                # A writer that waits on the deleted file takes a new one. On Windows, filelock deletes it.
                with contextlib.suppress(OSError):
                    (path / _LOCK_FILE).unlink()
        return snapshot


def _changes(folder: Location, retired: _Retired, read_model: ReadModel | None, snapshot: Snapshot) -> _Changes:
    manifest = render_manifest(snapshot)
    present = _names_in(folder)
    previous = manifest_text(folder) if MANIFEST in present else None
    live, others = (set(), set()) if previous is None else _files_in_use(folder, previous, present)
    held = (file.partition(".")[0] for file in live)
    if not snapshot.configs and (lost := sorted(set(held).difference(retired()))):
        raise ConfigError(
            f"This registry has no live feature, so exporting it would empty {str(folder)!r}, which holds features "
            f"that it never released: {brief(lost)}. The export is unchanged. Check that this is the registry you "
            "mean, and that its releases have finished. To start afresh, delete the export or name another folder."
        )
    configs = [*snapshot.configs.items(), *snapshot.shadows.items()]
    texts = {file_name(name, config.digest): config.to_json().encode() for name, config in configs}
    there = [file for file in texts if file in present]
    contents = map_requests(lambda file: (folder / file).read_bytes(), there, remote=not folder.local)
    stored = dict(zip(there, contents, strict=True))
    to_write = {file: text for file, text in texts.items() if stored.get(file) != text}
    models = {file.name: file for file in snapshot._model_files.values()}
    for name, file in models.items():
        if name not in present or not file.holds((folder / name).read_bytes()):
            assert read_model
            to_write[name] = read_model(file)
    return _Changes(
        to_write, None if manifest == previous else manifest, present.difference(live, others, texts, models)
    )


def _names_in(folder: Location) -> set[str]:
    if folder.local:  # pyarrow would fail on any neighbour that it cannot look at, such as a link to itself.
        return {path.name for path in folder.local.iterdir()}
    listing = folder.filesystem.get_file_info(fs.FileSelector(folder.path, allow_not_found=True))
    return {info.base_name for info in listing}


def _export_without_lock(
    folder: Location, take_snapshot: Callable[[], Snapshot], changes: Callable[[Snapshot], _Changes]
) -> Snapshot:
    newest = take_snapshot()
    for _ in range(_UPLOAD_ROUNDS):
        snapshot = newest
        _upload(folder, changes(snapshot))
        # If the registry has moved on, this manifest may have landed on another writer's newer one.
        if (newest := take_snapshot()) == snapshot:
            break
    return snapshot


def _upload(folder: Location, changes: _Changes) -> None:
    """Deletes nothing, since another writer may be about to list the file in its manifest."""
    map_requests(lambda file: (folder / file).upload(changes.files[file]), changes.files, remote=True)
    if changes.manifest is not None:
        (folder / MANIFEST).upload(changes.manifest)


def _write(folder: Path, changes: _Changes) -> None:
    # Flushing thousands of files one by one would take minutes.
    flush_together = len(changes.files) > _MANY_FILES and hasattr(os, "sync")
    for file, text in changes.files.items():
        _replace(folder / file, text, flush=not flush_together)
    if flush_together:
        os.sync()
    _flush_renames(folder)
    if changes.manifest is None:
        return
    _replace(folder / MANIFEST, changes.manifest, flush=True)
    _flush_renames(folder)
    for file in changes.unused:
        if _PARTIAL_FILE.fullmatch(file) or _is_exported(folder / file):
            (folder / file).unlink(missing_ok=True)


def _files_in_use(folder: Location, manifest: bytes, present: set[str]) -> tuple[set[str], set[str]]:
    """The files that a reader of the outgoing manifest may still open: the live configs, and the others."""
    try:
        listed = parse_manifest(manifest, folder / MANIFEST)
    except NewerFormatError:
        raise
    except ConfigError:
        if configs := set(filter(CONFIG_FILE.fullmatch, present)):
            return configs, set(filter(MODEL_FILE.fullmatch, present))
        raise ConfigError(
            f"{str(folder)!r} has a {MANIFEST} that is not an f3nb export's. Move it, or export to another folder."
        ) from None
    return set(listed.files.values()), {
        *listed.shadow_files.values(),
        *(file.name for file in listed.model_files.values()),
    }


def _is_exported(path: Path) -> bool:
    """An exported file proves itself by its name and its bytes, so no list of past files has to be kept."""
    model = ModelFile.named(path.name)
    if not (model or CONFIG_FILE.fullmatch(path.name)) or path.is_symlink():
        return False
    try:
        if model:
            return model.holds(path.read_bytes())
        config = Config.from_json(text := path.read_bytes())
    except (ConfigError, OSError):
        return False
    return path.name == file_name(config.name, config.digest) and text == config.to_json().encode()


def _replace(path: Path, text: bytes, *, flush: bool) -> None:
    partial = path.with_name(f".f3nb-{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as stream:
            stream.write(text)
            if flush:
                stream.flush()
                os.fsync(stream.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def _flush_renames(folder: Path) -> None:
    if sys.platform != "win32":  # Where a folder cannot be opened.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
