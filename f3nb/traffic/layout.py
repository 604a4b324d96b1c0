"""What the columns of a log's files are called, and what each file says about them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, NamedTuple

import pyarrow as pa

from f3nb.errors import DataError
from f3nb.ir.config import Config
from f3nb.names import folded

FORMAT: Final = 1
_KEY: Final = b"f3nb"
_VERSIONS: Final = ("features", "shadows")
# No feature's name has a colon.
_OWN, _SHADOW, _FIELD = "f3:", "shadow:", "request:"
# The rows of one call share a number that no other call has.
CALL: Final = f"{_OWN}call"
POSITION: Final = f"{_OWN}position"
LOGGED_AT: Final = f"{_OWN}logged_at"
# The columns of features and shadows that hold no value for this row, as opposed to a null.
FAILED: Final = f"{_OWN}failed"
# Those of them that the call did not ask for.
UNASKED: Final = f"{_OWN}unasked"

# A row that reached the server after a newer one of its source, and after a logged call that could have read it.
LATE_ROWS: Final = pa.schema({"source": pa.string(), "position": pa.int64(), "time": pa.timestamp("ns", "UTC")})


class Version(NamedTuple):
    id: str
    digest: str


def versions_of(configs: Mapping[str, Config]) -> dict[str, Version]:
    return {name: Version(config.id, config.digest) for name, config in configs.items()}


@dataclass(frozen=True)
class Header:
    """What holds for every row of a file."""

    plan: str
    # The request's field that holds its time.
    time: str
    features: Mapping[str, Version]
    shadows: Mapping[str, Version] = field(default_factory=dict)

    def to_metadata(self) -> dict[bytes, bytes]:
        return {_KEY: json.dumps({"format": FORMAT, **vars(self)}).encode()}

    @staticmethod
    def from_metadata(metadata: Mapping[bytes, bytes] | None) -> Header:
        try:
            record: dict[str, Any] = json.loads((metadata or {})[_KEY])
            if record["format"] > FORMAT:
                raise DataError(f"It has format {record['format']}, but this f3nb reads {FORMAT}. Upgrade f3nb.")
            features, shadows = ({name: Version(*it) for name, it in record[key].items()} for key in _VERSIONS)
            return Header(record["plan"], record["time"], features, shadows)
        except (KeyError, TypeError, ValueError):
            raise DataError("It does not say which configs served it. Move it out of the log.") from None

    def field_columns(self, fields: Iterable[str]) -> dict[str, str]:
        """The column of each field of a request: its own name, unless that is taken."""
        taken = set(map(folded, self.features))
        return {
            name: _FIELD + name if folded(name) in taken or folded(name).startswith((_OWN, _SHADOW, _FIELD)) else name
            for name in fields
        }

    def fields_among(self, columns: Iterable[str]) -> dict[str, str]:
        """The inverse of `field_columns`, for all columns of a file."""
        others = (name for name in columns if name not in self.features and not name.startswith((_OWN, _SHADOW)))
        return {name.removeprefix(_FIELD): name for name in others}


def shadow_column(feature: str) -> str:
    return _SHADOW + feature


def newest_column(source: str) -> str:
    """The time of the newest row that the call could see. Null if the source had none."""
    return f"{_OWN}newest:{source}"


def horizon_column(source: str) -> str:
    """The time before which retention had dropped rows. Null, or no such column, if it had dropped none."""
    return f"{_OWN}horizon:{source}"
