"""Writes an export: new configs first, then the manifest in one rename, then the clearing up."""

from __future__ import annotations

import os
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from f3nb.errors import ConfigError
from f3nb.export.manifest import (
    CONFIG_FILE,
    MANIFEST,
    NewerFormatError,
    file_name,
    folder_path,
    parse_manifest,
    render_manifest,
)
from f3nb.export.snapshot import Snapshot
from f3nb.ir.config import Config

_MANY_FILES = 500
_PARTIAL_FILE = re.compile(r"\.f3nb-[0-9a-f]{32}\.partial")


def write_export(folder: str | os.PathLike[str], take_snapshot: Callable[[], Snapshot]) -> Snapshot:
    """Exports a snapshot, taken once it is this writer's turn so that an older state never lands on a newer."""
    path = folder_path(folder)
    try:
        path.mkdir(parents=True, exist_ok=True)
        with _turn_in(path) as flush_folder:
            snapshot = take_snapshot()
            _write(path, snapshot, flush_folder)
    except OSError as error:
        raise ConfigError(f"Cannot export to {str(path)!r}: {error.strerror}. Give a folder you can write.") from None
    return snapshot


def _write(folder: Path, snapshot: Snapshot, flush_folder: Callable[[], None]) -> None:
    manifest = render_manifest(snapshot)
    present = {path.name for path in folder.iterdir()}
    previous = (folder / MANIFEST).read_bytes() if MANIFEST in present else None
    in_use = set() if previous is None else _files_in_use(folder, previous, present)
    texts = {file_name(name, config.digest): config.to_json().encode() for name, config in snapshot.configs.items()}
    in_use |= texts.keys()
    to_write = [file for file, text in texts.items() if file not in present or (folder / file).read_bytes() != text]
    # Flushing thousands of files one by one would take minutes.
    flush_together = len(to_write) > _MANY_FILES and hasattr(os, "sync")
    for file in to_write:
        _replace(folder / file, texts[file], flush=not flush_together)
    if flush_together:
        os.sync()
    flush_folder()
    if manifest == previous:
        return
    _replace(folder / MANIFEST, manifest, flush=True)
    flush_folder()
    for file in present - in_use:
        if _PARTIAL_FILE.fullmatch(file) or _is_exported_config(folder / file):
            (folder / file).unlink(missing_ok=True)


def _files_in_use(folder: Path, manifest: bytes, present: set[str]) -> set[str]:
    """The files that a reader of the outgoing manifest may still open."""
    try:
        return set(parse_manifest(manifest, folder / MANIFEST).files.values())
    except NewerFormatError:
        raise
    except ConfigError:
        if configs := set(filter(CONFIG_FILE.fullmatch, present)):
            return configs
        raise ConfigError(
            f"{str(folder)!r} has a {MANIFEST} that is not an f3nb export's. Move it, or export to another folder."
        ) from None


def _is_exported_config(path: Path) -> bool:
    """An exported file proves itself by its name and its bytes, so no list of past files has to be kept."""
    if not CONFIG_FILE.fullmatch(path.name) or path.is_symlink():
        return False
    try:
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


@contextmanager
def _turn_in(folder: Path) -> Iterator[Callable[[], None]]:
    """Keeps other writers out, and gives a function that makes the folder's renames durable."""
    if sys.platform == "win32":  # Where a folder can be neither locked nor flushed.
        yield lambda: None
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield lambda: os.fsync(descriptor)
    finally:
        os.close(descriptor)
