"""What f3nb must know of a model beyond its library's own file, and the ZIP archive that holds the two."""

from __future__ import annotations

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from f3nb.errors import F3Error

REGRESSOR: Final = "regressor"
RANKER: Final = "ranker"
CLASSIFIER: Final = "classifier"

_VERSION: Final = 1
_NOTES, _MODEL = "f3nb.json", "model"


@dataclass(frozen=True)
class Notes:
    kind: str | None = None
    """What a booster's scikit-learn wrapper was. With an objective of the user's own, the booster cannot tell."""
    classes: Sequence[Any] | None = None
    """The wrapper's labels, which the booster knows only by number."""
    missing: float | None = None
    """The number that XGBoost's wrapper takes for null."""
    categories: Mapping[str, Sequence[Any]] | None = None
    """By column, the values that a booster's codes stand for."""
    widths: Mapping[str, int] = field(default_factory=dict)
    """The length of each vector, which rows without any do not show."""
    group: Sequence[str] = ()
    """The holdout's columns that tell which rows are ranked against each other."""
    gives_pairs: bool = False
    """Whether its two outputs are scores, as before a softmax. A few rows of them can look like probabilities."""


def packed(content: bytes, notes: Notes) -> bytes:
    """Without notes, the file itself. An f3nb that would overlook them cannot open the archive."""
    if notes == Notes():
        return content
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        # ZipInfo has a fixed date, so that equal models give equal bytes.
        archive.writestr(zipfile.ZipInfo(_NOTES), json.dumps({"version": _VERSION, **vars(notes)}))
        archive.writestr(zipfile.ZipInfo(_MODEL), content)
    return file.getvalue()


def unpacked(content: bytes) -> tuple[bytes, Notes]:
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if _NOTES in archive.namelist():
                record = json.loads(archive.read(_NOTES))
                if record.pop("version") != _VERSION:
                    raise F3Error("A newer f3nb stored the model. Upgrade f3nb.")
                return archive.read(_MODEL), Notes(**record)
    return content, Notes()
