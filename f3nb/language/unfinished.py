"""Things that are not an expression yet. Left to Python, `x.hour != 3` would just be True, and become a constant."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NoReturn, TypeVar

from f3nb.errors import UnknownColumnError, UnsupportedError
from f3nb.ir.config import Config
from f3nb.language.foreign import refuse_pandas_function

_USE_EXPR = "To build on a config, take its .expr."
Class = TypeVar("Class", bound=type)


class Unfinished:
    """Refuses every operator, and says what is missing. It is true, for `if window:` where that may be None."""

    __slots__ = ()
    # Makes pandas hand `series * x` over to this class.
    __pandas_priority__ = 5000

    def _f3_problem(self) -> str:
        """What is wrong with using this as a value, and the fix. The prefix leaves other names to columns."""
        raise NotImplementedError

    def _f3_is_peer(self, other: object) -> bool:
        """Whether == can only be asking if the two are the same thing."""
        return other is None or (isinstance(other, Unfinished) and not isinstance(other, _Method))

    def _f3_refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnsupportedError(self._f3_problem())

    def __eq__(self, other: object) -> bool:
        return other is self if self._f3_is_peer(other) else self._f3_refuse()

    __hash__ = object.__hash__
    __lt__ = __le__ = __gt__ = __ge__ = __contains__ = __float__ = __int__ = __round__ = _f3_refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _f3_refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _f3_refuse
    __and__ = __or__ = __xor__ = __rand__ = __ror__ = __rxor__ = _f3_refuse
    __neg__ = __pos__ = __abs__ = __invert__ = __getitem__ = __array_ufunc__ = __array_function__ = _f3_refuse


def require_finished(*values: object) -> None:
    for value in values:
        if isinstance(value, Unfinished):
            value._f3_refuse()
        if isinstance(value, Config):
            raise UnsupportedError(f"An expression cannot hold a Config. {_USE_EXPR}")


def kind_and_fix(value: object) -> str:
    """The end of a message about something that should have been an expression."""
    fix = 'End it with a value, such as source.by("user_id").window("7d").count() or table.lookup("column").'
    fix = _USE_EXPR if isinstance(value, Config) else fix
    return f"{value.__class__.__name__}. {value._f3_problem() if isinstance(value, Unfinished) else fix}"


def needs_brackets(class_: Class) -> Class:
    """Makes each public method of the class refuse to be a value until it is called."""
    for name, member in list(vars(class_).items()):
        if isinstance(member, FunctionType) and not name.startswith("_"):
            setattr(class_, name, _Binder(member))
    return class_


class _Binder:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, _: type | None = None) -> Callable[..., Any]:
        return self.__wrapped__ if instance is None else _Method(MethodType(self.__wrapped__, instance))


class _Method(Unfinished):
    # To help(), inspect and completion, it is the method itself.
    __class__ = property(lambda _: MethodType)
    __doc__ = property(lambda self: self._method.__doc__)
    __slots__ = ("_method",)

    def __init__(self, method: MethodType) -> None:
        self._method = method

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        require_finished(*arguments, *named.values())
        return self._method(*arguments, **named)

    def _f3_problem(self) -> str:
        name = self._method.__name__
        return f"{name} is a method, so it needs its brackets. Write .{name}({', '.join(self._needed())})."

    def _needed(self) -> list[str]:
        parameters = inspect.signature(self._method).parameters.values()
        return [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]

    def _f3_is_peer(self, other: object) -> bool:
        return isinstance(other, _Method) and other._method.__self__ is self._method.__self__

    def __eq__(self, other: Any) -> Any:
        return _Answer(self, self._method == other._method) if self._f3_is_peer(other) else self._f3_refuse()

    def __ne__(self, other: Any) -> Any:
        return _Answer(self, not self.__eq__(other))

    def __hash__(self) -> int:
        """`x.weekday in {5, 6}` asks for nothing else. A method that nobody would take for a value may be a key."""
        if not self._needed() and self._method.__annotations__["return"] == "Expr":
            self._f3_refuse()
        return hash(self._method)

    def __bool__(self) -> bool:
        hash(self)  # Which refuses `not x.is_null`.
        return True

    def __getattr__(self, name: str) -> Any:
        refuse_pandas_function()
        if name.startswith("__"):
            return getattr(self._method, name)
        raise AttributeError(name) if name.startswith("_") else UnknownColumnError(self._f3_problem())

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._method.__self__, self._method.__name__)

    def __repr__(self) -> str:
        return f"<method {self._method.__name__} of {self._method.__self__!r}, without its brackets>"


class _Answer(Unfinished):
    """Of comparing two methods. `if aggregate == window.count:` may ask that, but it is no feature's value."""

    __slots__ = ("_holds", "_method")

    def __init__(self, method: _Method, holds: bool) -> None:
        self._method, self._holds = method, holds

    def _f3_problem(self) -> str:
        return self._method._f3_problem()

    def __bool__(self) -> bool:
        return self._holds

    def __repr__(self) -> str:
        return repr(self._holds)
