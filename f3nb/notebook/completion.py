"""Tab completion of columns inside quotes, and of features after a magic. `source.` completes through `dir`."""

from __future__ import annotations

import re
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from f3nb.language.sources import declarations
from f3nb.notebook.state import State

_COLUMN = re.compile(r"""(\w+)\s*\.(?:by|lookup)\((?:[^()]*,)?\s*["'](\w*)$""")
_FIELD = re.compile(r"""\brequest\(\s*["'](\w*)$""")
_FEATURE = re.compile(r"^\s*%f3(?:test|plan|queue|rollback|edit)\s(?:.*\s)?(\w*)$")


def install(shell: InteractiveShell, state: State) -> None:
    def choices(line: str) -> tuple[str, list[str]]:
        if found := _COLUMN.search(line):
            sources = declarations(shell.user_ns.get(found[1])).values()
            return found[2], [name for source in sources for name in source.dataset.names]
        if (found := _FIELD.search(line)) and state.sample is not None:
            return found[1], list(state.sample.frame.columns)
        if found := _FEATURE.search(line):
            return found[1], [*state.drafts, *state.releasing.live().configs]
        return "", []

    def names(_: InteractiveShell, event: Any) -> list[str]:
        typed, known = choices(event.text_until_cursor)
        return [name for name in dict.fromkeys(known) if name.startswith(typed)]

    # This hook, unlike the newer matchers, is in IPython 7 too.
    shell.set_hook("complete_command", names, re_key=".*")  # type: ignore[no-untyped-call]
