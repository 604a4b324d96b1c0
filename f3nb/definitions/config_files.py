"""Configs from JSON files, folders of them and exports. A damaged one costs no other."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from f3nb.data.sources.locations import is_url, without_secrets
from f3nb.definitions.found import Definitions, Place, Problem, gathered
from f3nb.errors import ConfigError, F3Error
from f3nb.export import read_export
from f3nb.export.manifest import MANIFEST
from f3nb.ir.config import Config


def read_configs(paths: Iterable[Path]) -> Definitions:
    found: list[tuple[Config, Place]] = []
    problems: list[Problem] = []

    def read(path: Path) -> None:
        place = Place(without_secrets(path))
        try:
            if is_url(path) or (path / MANIFEST).is_file():
                export = read_export(path, shadows=False)
                found.extend((config, place) for config in export.configs.values())
                problems.extend(Problem(why, place, name) for name, why in export.failures.items())
            elif path.is_dir():
                for file in _json_files(path):
                    read(file)
            elif path.suffix == ".py":
                raise ConfigError("This is Python, not a config's JSON. Release its features with f3nb apply.")
            else:
                found.append((Config.from_json(path.read_bytes()), place))
        except OSError as error:
            problems.append(Problem(f"Cannot read {str(path)!r}: {error.strerror}. Give a config's JSON file."))
        except F3Error as error:
            problems.append(Problem(str(error), place))

    for path in paths:
        read(path)
    return gathered(found, problems)


def _json_files(folder: Path) -> list[Path]:
    if files := sorted(folder.glob("*.json")):
        return files
    raise ConfigError("The folder has no .json file. Save each config's to_json() there, or give Python to f3nb apply.")
