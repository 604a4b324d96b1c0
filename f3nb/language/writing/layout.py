"""From code to lines, in the manner of Black."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from f3nb.language.writing.code import Code, Form, quoted

WIDTH = 88
_INDENT = "    "
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_COMPARISON, _CONNECTIVE, _SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(7)
_BINDING = {"&": _CONNECTIVE, "|": _CONNECTIVE, "+": _SUM, "-": _SUM, "**": _POWER}
_BINDING |= dict.fromkeys(["*", "/", "//", "%"], _PRODUCT)


class Layout:
    """A part that has a variable is written as that."""

    def __init__(self, variables: Mapping[Code, str]) -> None:
        self._variables = variables
        self._flat: dict[Code, str] = {}

    def assignment(self, name: str, code: Code) -> str:
        return "\n".join(self._lines(code, "", f"{name} = ", ""))

    def expression(self, code: Code) -> str:
        stands_alone = len(self.flat(code)) <= WIDTH or code.form is Form.ITEMS
        return "\n".join((self._lines if stands_alone else self._in_brackets)(code, "", "", ""))

    def flat(self, code: Code) -> str:
        if code not in self._flat:
            self._flat[code] = self._flatten(code)
        return self._flat[code]

    def _flatten(self, code: Code) -> str:
        if code.form is Form.WORD:
            return code.text
        if code.form is Form.STRING:
            return quoted(code.text)
        parts = [self._flat_part(code, place) for place in range(len(code.parts))]
        if code.form is Form.METHOD:
            return f"{parts[0]}{code.text}{', '.join(parts[1:])})"
        if code.form is Form.SUFFIX:
            return parts[0] + code.text
        if code.form is Form.ITEMS:
            return f"{code.text}{', '.join(parts)}{_CLOSING[code.text[-1]]}"
        return f" {code.text} ".join(parts) if parts[1:] else code.text + parts[0]

    def _flat_part(self, code: Code, place: int) -> str:
        part = code.parts[place]
        text = self._variables.get(part) or self.flat(part)
        return f"({text})" if self._needs_brackets(code, place) else text

    def _needs_brackets(self, code: Code, place: int) -> bool:
        part = code.parts[place]
        if part in self._variables or not (code.form is Form.SYMBOL or (code.form is Form.METHOD and place == 0)):
            return False
        outer, inner = _binding(code), _binding(part)
        if inner != outer or inner == _ATOM:
            return inner < outer
        return place > 0 or not (outer in (_SUM, _PRODUCT) or (outer == _CONNECTIVE and part.text == code.text))

    def _lines(self, code: Code, indent: str, before: str, after: str) -> Iterator[str]:
        """Unless something comes `before` it, the code stands inside brackets and may break anywhere."""
        line = f"{indent}{before}{self.flat(code)}{after}"
        if len(line) <= WIDTH or not (code.parts or code.form is Form.STRING):
            yield line
        elif code.form is Form.ITEMS:
            yield from self._items(before + code.text, code.parts, indent, after)
        elif code.form is Form.SUFFIX:
            yield from self._part(code, 0, indent, before, code.text + after)
        elif len(code.parts) == 1 and code.form is not Form.METHOD:
            yield from self._part(code, 0, indent, before + code.text, after)
        elif code.form is Form.METHOD and self._is_simple(code.parts[0]) and code.parts[1:]:
            yield from self._items(before + self._flat_part(code, 0) + code.text, code.parts[1:], indent, after)
        elif before:
            yield from self._in_brackets(code, indent, before, after)
        elif code.form is Form.STRING:
            *pieces, last = _pieces(code.text, WIDTH - len(indent) - len(after))
            yield from [*[indent + piece for piece in pieces], indent + last + after]
        else:
            yield from self._broken(code, indent, after)

    def _broken(self, code: Code, indent: str, after: str) -> Iterator[str]:
        """A line for each method of a chain, or for each operand of symbols that bind alike."""
        first = code.parts[0]
        is_run = first.form is code.form and _binding(first) == _binding(code) and first not in self._variables
        if is_run and not self._needs_brackets(code, 0) and not (code.form is Form.METHOD and self._starts(first)):
            yield from self._broken(first, indent, "")
        else:
            yield from self._part(code, 0, indent, "", "")
        if code.form is Form.SYMBOL:
            yield from self._part(code, 1, indent, f"{code.text} ", after)
            return
        arguments = ", ".join(self._flat_part(code, place) for place in range(1, len(code.parts)))
        line = f"{indent}{code.text}{arguments}){after}"
        yield from [line] if len(line) <= WIDTH else self._items(code.text, code.parts[1:], indent, after)

    def _starts(self, method: Code) -> bool:
        return self._is_simple(method.parts[0])

    def _is_simple(self, code: Code) -> bool:
        return code.form is Form.WORD or code in self._variables

    def _part(self, code: Code, place: int, indent: str, before: str, after: str) -> Iterator[str]:
        part, line = code.parts[place], f"{indent}{before}{self._flat_part(code, place)}{after}"
        if len(line) <= WIDTH or part in self._variables:
            yield line
        elif self._needs_brackets(code, place):
            yield from self._in_brackets(part, indent, before, after)
        else:
            yield from self._lines(part, indent, before, after)

    def _in_brackets(self, code: Code, indent: str, before: str, after: str) -> Iterator[str]:
        yield f"{indent}{before}("
        yield from self._lines(code, indent + _INDENT, "", "")
        yield f"{indent}){after}"

    def _items(self, opening: str, items: tuple[Code, ...], indent: str, after: str) -> Iterator[str]:
        yield indent + opening
        inner = indent + _INDENT
        for item in items:
            name = self._variables.get(item)
            yield from [f"{inner}{name},"] if name else self._lines(item, inner, "", ",")
        yield f"{indent}{_CLOSING[opening[-1]]}{after}"


def _binding(code: Code) -> int:
    if code.form is Form.SYMBOL:
        return _BINDING.get(code.text, _COMPARISON) if code.parts[1:] else _SIGN
    return _SIGN if code.form is Form.WORD and code.text.startswith("-") else _ATOM


def _pieces(value: str, width: int) -> list[str]:
    """Strings that Python joins into this one. They end after a space where there is one."""
    pieces = [""]
    for word in re.findall(r"[^ \n]{1,30}[ \n]?|[ \n]", value):
        if pieces[-1] and len(quoted(pieces[-1] + word)) > width:
            pieces.append("")
        pieces[-1] += word
    return list(map(quoted, pieces))
