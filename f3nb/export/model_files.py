"""Stored models as an export and a server know them: as bytes under their hash. Only `release` can load one."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

MODEL_FILE: Final = re.compile(r"model-([0-9a-f]{32})\.([a-z0-9]+)")


class ModelFile(NamedTuple):
    id: str
    format: str

    @staticmethod
    def named(name: str) -> ModelFile | None:
        match = MODEL_FILE.fullmatch(name)
        return ModelFile(*match.groups()) if match else None

    @property
    def name(self) -> str:
        """In an export. A model's own name may be any text."""
        return f"model-{self.id}.{self.format}"

    def holds(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest().startswith(self.id)


ReadModel: TypeAlias = Callable[[ModelFile], bytes]
