"""Tab completion of columns inside quotes, of methods in a chain, and of features after a magic.

`source.` completes through `dir`, and arguments through IPython's own completer.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from f3nb.language.expr import Expr
from f3nb.language.lists import ListMethods
from f3nb.language.sources import Source
from f3nb.language.texts import TextMethods
from f3nb.language.windows import KeyedEvents, Window
from f3nb.notebook.state import State

_COLUMN = re.compile(r"""(\w+)\s*\.(?:by|lookup)\((?:[^()]*,)?\s*["'](\w*)$""")
_FIELD = re.compile(r"""\brequest\(\s*["'](\w*)$""")
_FEATURE = re.compile(r"^\s*%f3(?:test|plan|queue|drop|catalog|write|rollback|edit)\s(?:.*\s)?(\w*)$")
_TEXT = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_BRACKETS = re.compile(r"\([^()\[\]]*\)|\[[^()\[\]]*\]")
# Once brackets have been replaced by this mark, a chain of names with a call in it.
_CALL = "\0"
_CHAIN = re.compile(rf"(?<![\w.{_CALL}])([\w.]*{_CALL}[\w.{_CALL}]*)\.(\w*)$")
_STARTS = {"by": KeyedEvents, "window": Window, "ahead": Window}
_NAMESPACES = {"str": TextMethods, "list": ListMethods}


def install(shell: InteractiveShell, state: State) -> None:
    def choices(line: str) -> tuple[str, list[str]]:
        if found := _COLUMN.search(line):
            source = shell.user_ns.get(found[1])
            return found[2], source._f3_names if isinstance(source, Source) else []
        if (found := _FIELD.search(line)) and state.sample is not None:
            return found[1], list(state.sample.frame.columns)
        if found := _FEATURE.search(line):
            return found[1], [*state.drafts, *state.releasing.live().configs]
        if (found := _CHAIN.search(_without_arguments(line))) and (class_ := _class_of(found[1], shell.user_ns)):
            return found[2], [name for name in dir(class_) if not name.startswith("_")]
        return "", []

    def names(_: InteractiveShell, event: Any) -> list[str]:
        typed, known = choices(event.text_until_cursor)
        # IPython replaces the whole word, and counts dots as part of it.
        start = event.symbol.removesuffix(typed)
        return [start + name for name in dict.fromkeys(known) if name.startswith(typed)]

    # This hook, unlike the newer matchers, is in IPython 7 too.
    shell.set_hook("complete_command", names, re_key=".*")  # type: ignore[no-untyped-call]


def _without_arguments(line: str) -> str:
    line, count = _TEXT.sub("", line), 1
    while count:
        line, count = _BRACKETS.subn(_CALL, line)
    return line


def _class_of(chain: str, variables: Mapping[str, Any]) -> type | None:
    """What a chain such as log.by().where() gives, if it is ours. Jedi loses track at `where`, `.str` and `.list`."""
    root, *steps = chain.replace(_CALL, "").split(".")
    held = type(variables.get(root))
    class_: type | None = held if issubclass(held, Source | Expr | KeyedEvents | Window) else None
    for step in steps:
        if step in _STARTS and (class_ or root not in variables):
            class_ = _STARTS[step]
        elif class_ and step != "where":
            class_ = _NAMESPACES.get(step, Expr) if issubclass(class_, Expr) else Expr
    return Expr if class_ and issubclass(class_, Source) else class_
