"""What every view has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.notebook.state import State
from f3nb.notebook.views.markup import button, problem, tag


class View(ABC):
    """A head and a body. A click on `button(text, "x", argument)` calls `on_x(argument)`, which may give a notice."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.tab = ""
        # What the view's inputs held at the last click, by name.
        self.inputs: dict[str, str] = {}

    @abstractmethod
    def head(self) -> Markup: ...

    @abstractmethod
    def body(self) -> Markup: ...

    @abstractmethod
    def text(self) -> str:
        """For a terminal."""

    def saved(self) -> Markup:
        """The body for a notebook that is read without its kernel."""
        return self.body()

    def shown(self) -> View:
        """Itself, or a view that has opened in its place."""
        return self

    def way_back(self) -> Markup | None:
        """What stands above such a view."""
        return None

    def handle(self, action: str, argument: str, inputs: Mapping[str, str]) -> str | None:
        self.inputs = {**self.inputs, **inputs}
        notice: str | None = getattr(self, f"on_{action}")(argument)
        return notice

    def tabs(self) -> Mapping[str, str]:
        return {}

    def tab_bar(self) -> Markup | None:
        tabs = [
            button(title, "tab", key, style="tab", role="tab", aria_selected=str(key == self.tab).lower())
            for key, title in self.tabs().items()
        ]
        return tag("div.tabs", tabs, role="tablist") if tabs else None

    def on_tab(self, tab: str) -> None:
        if tab in self.tabs():
            self.tab = tab


def guarded(part: Callable[[], Markup]) -> Markup:
    """A part that cannot be computed says why, and the parts around it still show."""
    try:
        return part()
    except F3Error as error:
        return problem(error)


def whole_number(text: str, what: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise F3Error(f"The {what} must be a whole number, not {text!r}.") from None
