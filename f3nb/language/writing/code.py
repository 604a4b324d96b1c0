"""Python expressions as a graph in which equal parts are one object, and the names that may appear in them."""

from __future__ import annotations

import builtins
import enum
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

# With those that only some interpreters have, so that a notebook and a script write the same text.
_BUILT_IN = {*dir(builtins), "copyright", "credits", "display", "exit", "get_ipython", "help", "license", "quit"}
_LONGEST_NAME = 40


class Form(enum.Enum):
    """What the `text` and the `parts` of a code are."""

    WORD = enum.auto()
    # The value of a string.
    STRING = enum.auto()
    # What opens a list of items, such as `f3.where(` or `[`.
    ITEMS = enum.auto()
    # The same, such as `.sum(`, after the first part.
    METHOD = enum.auto()
    # What follows its one part, such as `.price` or `["unit price"]`.
    SUFFIX = enum.auto()
    # What comes before an item, such as `size=`.
    LABELLED = enum.auto()
    # The symbol before its one part, or between its two.
    SYMBOL = enum.auto()


@dataclass(frozen=True, slots=True, eq=False)
class Code:
    form: Form
    text: str
    parts: tuple[Code, ...]
    # How many rounds of `f3.derive` must have run before it can.
    stage: int


class Codes:
    """Makes each code once, and so after its parts."""

    def __init__(self) -> None:
        self._made: dict[tuple[Form, str, tuple[Code, ...], int], Code] = {}

    def all(self) -> list[Code]:
        return list(self._made.values())

    def make(self, form: Form, text: str, parts: Sequence[Code] = (), stage: int = 0) -> Code:
        key = form, text, tuple(parts), max([stage, *[part.stage for part in parts]])
        if key not in self._made:
            self._made[key] = Code(*key)
        return self._made[key]

    def word(self, text: str, stage: int = 0) -> Code:
        return self.make(Form.WORD, text, stage=stage)

    def string(self, value: str, stage: int = 0) -> Code:
        return self.make(Form.STRING, value, stage=stage)

    def call(self, function: str, arguments: Sequence[Code], named: Mapping[str, Code] | None = None) -> Code:
        return self.make(Form.ITEMS, f"{function}(", [*arguments, *self._keywords(named or {})])

    def method(self, of: Code, name: str, arguments: Sequence[Code], named: Mapping[str, Code] | None = None) -> Code:
        return self.make(Form.METHOD, f".{name}(", [of, *arguments, *self._keywords(named or {})])

    def listed(self, items: Sequence[Code]) -> Code:
        return self.make(Form.ITEMS, "[", items)

    def mapping(self, pairs: Iterable[tuple[str, Code]], opening: str = "{") -> Code:
        """Each key is the text of a constant."""
        return self.make(Form.ITEMS, opening, [self.make(Form.LABELLED, f"{key}: ", [value]) for key, value in pairs])

    def _keywords(self, named: Mapping[str, Code]) -> list[Code]:
        plain = [self.make(Form.LABELLED, f"{name}=", [value]) for name, value in named.items() if is_plain(name)]
        others = [(quoted(name), value) for name, value in named.items() if not is_plain(name)]
        return [*plain, self.mapping(others, "**{")] if others else plain


class Namespace:
    """Hands out names that differ from each other and from those that were taken."""

    def __init__(self, taken: Iterable[str], fold: Callable[[str], str] = str) -> None:
        self._fold, self._taken, self._tries = fold, set(map(fold, taken)), Counter[str]()

    def is_free(self, name: str) -> bool:
        return self._fold(name) not in self._taken

    def take(self, wanted: str) -> str:
        name = wanted
        while not self.is_free(name):
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(self._fold(name))
        return name


def is_plain(name: str) -> bool:
    """Whether it can follow a dot or name an argument. Python would change a name that is not in normal form."""
    is_word = name.isidentifier() and name.isprintable() and unicodedata.is_normalized("NFKC", name)
    return is_word and not keyword.iskeyword(name) and not name.startswith("_")


def as_variable(text: str) -> str:
    """The name most like this text that a variable can have without hiding one of Python's."""
    name = text if is_plain(text) else "_".join(re.findall("[A-Za-z0-9]+", text))[:_LONGEST_NAME]
    name = name if name[:1].isalpha() else f"x{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _BUILT_IN else name


def quoted(value: str) -> str:
    text = repr(value)
    return text if '"' in value else f'"{text[1:-1]}"'
