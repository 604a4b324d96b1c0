"""The rows behind sources that were declared with `f3.events` and `f3.table`.

Nothing in this package may import the language, so a source is known by its attributes.
"""

from __future__ import annotations

from collections.abc import Mapping, ValuesView
from typing import Any

from f3nb.errors import DataError


def rows_by_source(data: Any) -> dict[str, Any]:
    """From a dict of rows or sources, a list of sources, or one. A derived source brings those that it reads."""
    if isinstance(data, Mapping):
        named, sources = dict(data), list(filter(_is_source, data.values()))
    else:
        sources = list(data) if isinstance(data, list | tuple | set | ValuesView) else [data]
        if not all(map(_is_source, sources)):
            raise DataError(
                'data must map source names to their rows, as in {"clicks": frame}, or list sources that were '
                "declared with f3.events and f3.table."
            )
        # As in a notebook, the later of two declarations with one name counts.
        sources.sort(key=lambda source: source._f3_declaration.precedence)
        named = {source._f3_declaration.name: source for source in sources}
    read = [each for source in sources for column in source._f3_derived.values() for each in column._sources.values()]
    behind = {each.name: each.dataset for each in sorted(read, key=lambda it: it.precedence) if each.has_rows}
    return behind | {name: it._f3_declaration.dataset if _is_source(it) else it for name, it in named.items()}


def _is_source(value: object) -> bool:
    return hasattr(type(value), "_f3_declaration")
