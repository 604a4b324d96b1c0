"""The models that calls predict with. None is loaded, and no library for one imported, until a call asks for it."""

from __future__ import annotations

import threading
from collections.abc import Collection
from http import HTTPStatus
from typing import TYPE_CHECKING

from f3nb.errors import F3Error
from f3nb.export import ModelFile, ReadModel
from f3nb.serving.errors import RequestError

if TYPE_CHECKING:
    from f3nb.release.models.predictor import Predictor


class _Slot:
    def __init__(self) -> None:
        self.loading = threading.Lock()
        self.predictor: Predictor | None = None


class Models:
    def __init__(self, read: ReadModel) -> None:
        self._read = read
        self._slots: dict[ModelFile, _Slot] = {}

    def get(self, name: str, file: ModelFile) -> Predictor:
        """Calls that come while it loads wait for that."""
        slot = self._slots.setdefault(file, _Slot())
        with slot.loading:
            slot.predictor = slot.predictor or self._load(name, file)
            return slot.predictor

    def keep_only(self, files: Collection[ModelFile]) -> None:
        for file in set(self._slots.copy()).difference(files):
            del self._slots[file]

    def _load(self, name: str, file: ModelFile) -> Predictor:
        from f3nb.release.models.predictors import from_file

        try:
            content = self._read(file)
        except F3Error as error:
            message = f"Model {name!r} cannot be read at the moment. {error}"
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, message, "model") from None
        try:
            # Calls already run side by side.
            return from_file(file.format, content, threads=1)
        except F3Error as error:
            message = f"This server cannot load model {name!r}. {error}"
            raise RequestError(HTTPStatus.UNPROCESSABLE_ENTITY, message, "predict") from None
