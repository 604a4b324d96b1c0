"""The features that a cell's last expression, or the argument of `define`, stands for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from f3nb.errors import DefinitionError, brief
from f3nb.ir.config import Config
from f3nb.language.expr import Expr
from f3nb.language.functions import compile
from f3nb.language.unfinished import Unfinished
from f3nb.plan import link

# Each is compared with every other.
MOST_MEMBERS = 5000
_BETWEEN_WORDS = re.compile(r"(?<=[A-Za-z0-9])[ ./&:,-]+(?=[A-Za-z0-9])")


def of_cell(name: str, value: Any, **metadata: Any) -> dict[str, Config]:
    """One feature, or a family if the cell ends in a dict."""
    if isinstance(value, list | tuple) and value and all(isinstance(each, Expr) for each in value):
        raise DefinitionError(
            f"Feature {name!r} must be an expression, not a {type(value).__name__} of them. For a family, end the cell "
            'with a dict, as in {size: log.by("user").window(size).count() for size in sizes}.'
        )
    if not isinstance(value, Mapping):
        return {name: compile(name, value, **metadata)}
    if not value:
        raise DefinitionError(f"The dict of family {name!r} is empty. To remove a family, run %f3drop {name}.")
    if len(value) > MOST_MEMBERS:
        raise DefinitionError(
            f"Family {name!r} has {len(value):,} members, over the limit of {MOST_MEMBERS:,}. "
            "Split it, or add them without a card through f3.workspace().define."
        )
    keys: dict[str, object] = {}
    for key in value:
        if (member := _member_name(name, key)) in keys:
            raise DefinitionError(f"The keys {brief(keys[member])} and {brief(key)} both give {member!r}. Change one.")
        keys[member] = key
    return {member: _compiled(member, value[key], metadata) for member, key in keys.items()}


def of_argument(features: Any) -> Mapping[str, Config]:
    if isinstance(features, Mapping):
        return link(_named(name, value) for name, value in features.items()).configs
    is_many = isinstance(features, Iterable) and not isinstance(features, str | Expr | Unfinished)
    given = list(features) if is_many else [features]
    for each in given:
        if not isinstance(each, Config):
            raise DefinitionError(
                f"define takes a dict of name to expression, or configs from f3.compile, not {brief(each)}."
            )
    return link(given).configs


def _named(name: str, value: Any) -> Config:
    if not isinstance(value, Config):
        return _compiled(name, value, {})
    if value.name != name:
        raise DefinitionError(
            f"The config under {brief(name)} is named {value.name!r}. Give it in a list, or its .expr to rename it."
        )
    return value


def _compiled(name: str, expr: Expr, metadata: Mapping[str, Any]) -> Config:
    """An error says which of the many it is about."""
    try:
        return compile(name, expr, **metadata)
    except DefinitionError as error:
        if repr(name) in str(error):
            raise
        raise type(error)(f"Feature {brief(name)}: {error}") from None


def _member_name(prefix: str, key: object) -> str:
    parts = key if isinstance(key, tuple) else (key,)
    suffix = "_".join(_BETWEEN_WORDS.sub("_", str(part)) for part in parts)
    if not re.fullmatch(r"\w+", suffix, re.ASCII):
        raise DefinitionError(
            f"The key {brief(key)} cannot be part of a feature's name. Use ASCII letters, digits and underscores."
        )
    return f"{prefix}_{suffix}"
