"""The manifest's format, and the names of the files that it lists."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from typing import Any

from f3nb.data.sources.locations import Location
from f3nb.errors import ConfigError, brief
from f3nb.export.model_files import ModelFile
from f3nb.export.snapshot import Snapshot
from f3nb.ir.reads import SourceReads, reads_of, strictest
from f3nb.ir.types import DATETIME

FORMAT = 1
MANIFEST = "manifest.json"
CONFIG_FILE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\.[0-9a-f]{32}\.json")

_KIND = "f3nb export"
_dump = json.JSONEncoder(ensure_ascii=False).encode


class NewerFormatError(ConfigError):
    """The manifest is sound, but a later f3nb wrote it."""


@dataclass(frozen=True)
class Manifest:
    files: dict[str, str]
    releases: dict[str, int]
    models: dict[str, tuple[str, ...]]
    model_files: dict[str, ModelFile]
    shadow_files: dict[str, str]


def folder_location(folder: object) -> Location:
    # Empty text, as from an unset shell variable, would mean the working folder.
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise ConfigError(f'An export is a folder, so give its path, such as "production", not {brief(folder)}.')
    return Location.of(folder)


def file_name(feature: str, digest: str) -> str:
    return f"{feature}.{digest}.json"


def render_manifest(snapshot: Snapshot) -> bytes:
    """One entry to a line, and nothing that depends on when or where it is written."""
    plan = snapshot.plan()
    needed = reads_of(plan.nodes)
    sections: dict[str, dict[str, Any]] = {
        "sources": {name: _describe(source) for name, source in needed.sources.items()},
        "request_fields": strictest(needed.fields),
        "models": dict(snapshot.models),
        "features": {
            name: {"release": snapshot.releases[name], "type": config.type, "file": file_name(name, config.digest)}
            for name, config in plan.configs.items()
        },
    }
    if snapshot._model_files:  # Readers from before there were any pass over it.
        sections["model_files"] = {name: file.name for name, file in snapshot._model_files.items()}
    if snapshot.shadows:  # Likewise.
        sections["shadows"] = {name: file_name(name, config.digest) for name, config in snapshot.shadows.items()}
    parts = [f'  "kind": "{_KIND}"', f'  "format": {FORMAT}', f'  "plan_id": "{plan.id}"']
    for title, entries in sections.items():
        lines = ",\n".join(f"    {_dump(name)}: {_dump(entries[name])}" for name in sorted(entries))
        parts.append(f'  "{title}": {{\n{lines}\n  }}' if entries else f'  "{title}": {{}}')
    return ("{\n" + ",\n".join(parts) + "\n}\n").encode()


def _describe(source: SourceReads) -> dict[str, Any]:
    known_at = sorted({layout.known_at for layout in source.layouts if layout.known_at})
    return {
        "kind": source.kind,
        "time": source.time,
        **({"known_at": known_at} if known_at else {}),
        "keys": sorted(source.keys),
        # Features may order one source by different columns. Its `time` names one, and production needs all.
        "columns": strictest(source.values | {time: {DATETIME} for time in source.times - {source.time}}),
    }


def manifest_text(folder: Location) -> bytes:
    """A store is asked for the size and then for the bytes, so a read that an export overtakes can be torn."""
    text = (folder / MANIFEST).read_bytes()
    for _ in range(0 if folder.local else 5):
        earlier, text = text, (folder / MANIFEST).read_bytes()
        if text == earlier:
            break
    return text


def parse_manifest(text: bytes, path: Location) -> Manifest:
    damaged = ConfigError(f"{str(path)!r} is damaged, or is not the manifest of an f3nb export. Export again.")
    try:
        record = json.loads(text)
        if record["kind"] != _KIND or type(record["format"]) is not int:
            raise damaged
        if record["format"] > FORMAT:
            raise NewerFormatError(
                f"The export in {str(path.parent)!r} has format {record['format']}, "
                f"but this f3nb reads {FORMAT}. Upgrade f3nb."
            )
        features = sorted(record["features"].items())
        files = {name: entry["file"] for name, entry in features}
        releases = {name: int(entry["release"]) for name, entry in features}
        models = {name: tuple(names) for name, names in record["models"].items()}
        listed = record.get("model_files", {})
        model_files = {name: file for name in listed if (file := ModelFile.named(listed[name]))}
        sound = all(_is_file_of(name, file) for name, file in files.items())
        if (
            not sound
            or len(model_files) < len(listed)
            or any(name not in files for names in models.values() for name in names)
        ):
            raise damaged
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        raise damaged from None
    # Nothing that is wrong with a shadow may keep the live features from loading.
    shadows = record["shadows"] if isinstance(record.get("shadows"), dict) else {}
    shadow_files = {name: shadows[name] for name in sorted(shadows) if _is_file_of(name, shadows[name])}
    return Manifest(files, releases, models, model_files, shadow_files)


def _is_file_of(feature: str, file: object) -> bool:
    """The pattern also keeps a manifest from naming a file outside its folder."""
    return isinstance(file, str) and bool(CONFIG_FILE.fullmatch(file)) and file.startswith(f"{feature}.")
