"""The methods of text, under the names that Polars gives them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from f3nb.errors import UnknownColumnError
from f3nb.language.hints import TEXT_HINTS, hint
from f3nb.language.unfinished import Unfinished, needs_brackets

if TYPE_CHECKING:
    from f3nb.language.expr import Expr


@needs_brackets
class TextMethods(Unfinished):
    """What `x.str` gives. Arguments are constants, patterns have RE2's syntax, and null gives null.

    >>> show(email.str.to_lowercase().str.extract("@(.+)"), email=["Ada@Example.org", None])
    ['example.org', nan]
    """

    __slots__ = ("_apply", "_text")

    def __init__(self, text: Expr, apply: Callable[..., Expr]) -> None:
        self._text, self._apply = text, apply

    def to_lowercase(self) -> Expr:
        """In lower case, by Unicode's rules.

        >>> show(email.str.to_lowercase(), email=["ÉTÉ@a.fr"])
        ['été@a.fr']
        """
        return self._apply("to_lowercase")

    def to_uppercase(self) -> Expr:
        """In upper case, by Unicode's rules.

        >>> show(email.str.to_uppercase(), email=["maß@a.de"])
        ['MASS@A.DE']
        """
        return self._apply("to_uppercase")

    def strip_chars(self) -> Expr:
        """Without the white space at either end.

        >>> show(email.str.strip_chars(), email=[" a@b.org "])
        ['a@b.org']
        """
        return self._apply("strip_chars")

    def len_chars(self) -> Expr:
        """The number of code points.

        >>> show(email.str.len_chars(), email=["é@b.org", ""])
        [7, 0]
        """
        return self._apply("len_chars")

    def starts_with(self, prefix: str) -> Expr:
        """Whether it starts with this plain text.

        >>> show(email.str.starts_with("info@"), email=["info@b.org", "a@b.org"])
        [True, False]
        """
        return self._apply("starts_with", prefix=prefix)

    def ends_with(self, suffix: str) -> Expr:
        """Whether it ends with this plain text.

        >>> show(email.str.ends_with(".org"), email=["a@b.org", "a@borg"])
        [True, False]
        """
        return self._apply("ends_with", suffix=suffix)

    def contains(self, pattern: str, literal: bool = False) -> Expr:
        """Whether a part of it matches the pattern or, with `literal`, equals it.

        >>> show(email.str.contains("[0-9]{3}"), email=["a123@b.org", "a1@b.org"])
        [True, False]
        """
        return self._apply("contains", pattern=pattern, literal=literal)

    def slice(self, offset: int, length: int | None = None) -> Expr:
        """`length` code points from `offset`, which counts from the end if it is negative.

        >>> show(email.str.slice(-3), email=["a@b.org"]), show(email.str.slice(0, 1), email=["a@b.org"])
        (['org'], ['a'])
        """
        return self._apply("slice", offset=offset, length=length)

    def extract(self, pattern: str, group_index: int = 1) -> Expr:
        """A group of the first match, or all of that for 0; null if nothing matches.

        >>> show(email.str.extract("(.+)@(.+)", 2), email=["a@b.org", "none"])
        ['b.org', nan]
        """
        return self._apply("extract", pattern=pattern, group_index=group_index)

    def replace_all(self, pattern: str, value: str, literal: bool = False) -> Expr:
        """With the plain text `value` in place of every match.

        >>> show(email.str.replace_all("[+].*@", "@"), email=["a+shop@b.org"])
        ['a@b.org']
        """
        return self._apply("replace_all", pattern=pattern, value=value, literal=literal)

    def split(self, by: str) -> Expr:
        """The list of its parts between each occurrence of the plain text `by`.

        >>> show(email.str.split("@"), email=["a@b.org", ""])
        [['a', 'b.org'], ['']]
        """
        return self._apply("split", by=by)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnknownColumnError(f".str has no {name!r}. {hint(name, TextMethods, TEXT_HINTS)}")

    def _f3_problem(self) -> str:
        return f"{self!r} is not a value yet. Call one of its methods, such as .to_lowercase()."

    def __repr__(self) -> str:
        return f"{self._text!r}.str"
