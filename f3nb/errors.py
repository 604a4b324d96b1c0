"""The errors that a user can cause. Each message names the cause and the fix."""

from __future__ import annotations

import importlib
import reprlib
from collections.abc import Iterable
from types import ModuleType

from f3nb.names import folded, resembling


class F3Error(Exception):
    """Base of every error that a user can cause.

    >>> log.prise
    Traceback (most recent call last):
    f3nb.errors.UnknownColumnError: There is no column 'prise' in source 'log'. Did you mean 'price'?
    """


class DefinitionError(F3Error):
    """An expression that has no meaning."""


class UnknownColumnError(DefinitionError, AttributeError):
    """Also an AttributeError, so that `hasattr` works on a source."""


class UnsupportedError(DefinitionError, TypeError):
    """An operator that expressions lack. Also a TypeError, which is what Python's own code expects."""


class ConfigError(F3Error):
    """A config, plan or export that cannot be used."""


class DataError(F3Error):
    """Rows that cannot be read, or that do not fit a config's types."""


_LONGEST_LIST, _LONGEST_NAME, _NEAREST = 1500, 40, 20
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def brief(value: object) -> str:
    """A `repr` that fits a message, however large or deep the value."""
    text = " ".join(_short.repr(value).splitlines())
    return text if len(text) <= 120 else f"{text[:117]}..."


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or else lists them: of very many, the nearest."""
    names, wanted = list(known), folded(name if isinstance(name, str) else brief(name))
    by_folded = {folded(known_name): known_name for known_name in names}
    if close := resembling(wanted, by_folded):
        return f"Did you mean {by_folded[close[0]]!r}?"
    if not names:
        return "There are none."
    if len(listed := ", ".join(map(repr, names))) <= _LONGEST_LIST:
        return f"Choose from {listed}."
    nearest = sorted(by_folded, key=lambda other: _distance(wanted[:_LONGEST_NAME], other))[:_NEAREST]
    listed = ", ".join(brief(by_folded[other]) for other in nearest)
    return f"Of the {len(names):,} choices, the nearest are {listed}."


def _distance(name: str, other: str) -> tuple[int, int]:
    """Least for the shortest name that holds most of this one's pairs of letters."""
    return sum(name[at : at + 2] not in other for at in range(len(name) - 1)), len(other)


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> F3Error:
    return F3Error(
        f"This needs {module}, which comes with the extra {extra!r}. Install f3nb as before, but with it: "
        f'pip install ".[{extra}]" in a checkout, "FILE.whl[{extra}]" or "f3nb[{extra}] @ git+URL".'
    )
