"""From the dict that `x.map` is given to its node's parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from f3nb.errors import DefinitionError, brief
from f3nb.ir import types as t
from f3nb.ir.params import MAX_VALUES
from f3nb.ir.text import spell
from f3nb.language.readings import Readings, plain, shared_type


def map_parameters(x: Readings, mapping: Any, default: object) -> tuple[str, dict[str, Any]]:
    """The type that `x` is read as, and the parameters. A pandas Series counts as a mapping."""
    if not hasattr(mapping, "items"):
        fix = "Write a function with expressions" if callable(mapping) else "Pair each value with its constant"
        raise DefinitionError(f'map() takes a dict, such as {{"web": 1}}, not {brief(mapping)}. {fix}.')
    if len(mapping) >= MAX_VALUES:
        raise DefinitionError(f"map() takes fewer than {MAX_VALUES:,} values. Look them up in a table instead.")
    pairs = list(mapping.items())
    key_type, keys = _constants("keys", [key for key, _ in pairs])
    type_, values = _constants("results", [*[value for _, value in pairs], default])
    if None in keys:
        raise DefinitionError("map() cannot look for a null, which equals nothing. Add .fill_null(...) after it.")
    if len(set(keys)) < len(keys):
        raise DefinitionError("map() has a key twice. Give each once.")
    if type_ is None:
        raise DefinitionError("map() would always be null. Give it a constant for at least one value.")
    kind = t.kind(x.type or key_type or t.NUMBER)
    if key_type and t.kind(key_type) != kind:
        raise DefinitionError(
            f"map() cannot mix {spell(x.own)}, which is {t.in_words(kind)}, with {brief(pairs[0][0])}, which is "
            f"{t.in_words(key_type)}. Use one type, or pin the column's type with types=."
        )
    if type_ == t.FLOAT:
        values = [None if value is None else float(value) for value in values]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return kind, {"keys": [keys[at] for at in order], "values": [values[at] for at in [*order, -1]], "type": type_}


def _constants(what: str, given: Sequence[object]) -> tuple[str | None, list[Any]]:
    if any(hasattr(type(value), "_readings") for value in given):
        raise DefinitionError("map() takes constants, not expressions. Choose between those with f3.where(c, a, b).")
    found = [plain(value) for value in given]
    types = {type_ for type_, _ in found if type_}
    if len(set(map(t.kind, types))) > 1:
        kinds = " and ".join(sorted({t.in_words(t.kind(type_)) for type_ in types}))
        raise DefinitionError(f"The {what} of map() mix {kinds}. Use one type.")
    return shared_type([Readings(type_, {}) for type_ in types]), [value for _, value in found]
