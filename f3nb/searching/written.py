"""Expressions that are built together with their Python, so that the two cannot differ."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Final

from f3nb.ir import types
from f3nb.language import functions
from f3nb.language.derived import derive, is_first
from f3nb.language.writing.code import Code, Codes, Form
from f3nb.language.writing.constants import scalar_text, value_code
from f3nb.language.writing.sources import column_suffix

_FUNCTIONS: Final[Mapping[str, Callable[..., Any]]] = {"derive": derive, "is_first": is_first}
_SYMBOLS: Final = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod,
    "==": operator.eq, ">": operator.gt, "<": operator.lt,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Written:
    """A source, a window, an expression or a constant. Arguments may be others, or plain constants."""

    value: Any
    code: Code
    codes: Codes

    def call(self, method: str, /, *arguments: object, **named: object) -> Written:
        values, codes = self._both(arguments, named)
        made = getattr(self.value, method)(*values[0], **values[1])
        return Written(made, self.codes.method(self.code, method, *codes), self.codes)

    def given_to(self, function: str, /, *arguments: object, **named: object) -> Written:
        """A function of f3nb, with this as its first argument."""
        values, codes = self._both((self, *arguments), named)
        made = _FUNCTIONS[function](*values[0], **values[1])
        return Written(made, self.codes.call(f"f3.{function}", *codes), self.codes)

    def column(self, name: str) -> Written:
        return Written(self.value[name], self.codes.make(Form.SUFFIX, column_suffix(name), [self.code]), self.codes)

    def symbol(self, symbol: str, other: object) -> Written:
        right = self._written(other)
        code = self.codes.make(Form.SYMBOL, symbol, [self.code, right.code])
        return Written(_SYMBOLS[symbol](self.value, right.value), code, self.codes)

    def _both(self, arguments: tuple[object, ...], named: Mapping[str, object]) -> tuple[Any, Any]:
        plain, keywords = list(map(self._written, arguments)), {name: self._written(it) for name, it in named.items()}
        values = [it.value for it in plain], {name: it.value for name, it in keywords.items()}
        return values, ([it.code for it in plain], {name: it.code for name, it in keywords.items()})

    def _written(self, value: object) -> Written:
        if isinstance(value, Written):
            return value
        if isinstance(value, Mapping):
            code = self.codes.mapping((scalar_text(key), value_code(self.codes, it)) for key, it in value.items())
            return Written(value, code, self.codes)
        return Written(value, value_code(self.codes, value), self.codes)


def now(codes: Codes) -> Written:
    return Written(functions.now, codes.word("f3.now"), codes)


def field(codes: Codes, name: str, type_: str) -> Written:
    # The text must run with no import but that of f3nb.
    spelling = codes.string(type_) if type_ == types.DATETIME else codes.word(type_)
    return Written(functions.request(name, type_), codes.call("f3.request", [codes.string(name), spelling]), codes)
