"""A list of features, in whose place a click opens the card of one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping

from markupsafe import Markup

from f3nb.ir.config import Config
from f3nb.notebook.state import State
from f3nb.notebook.views.card import Card
from f3nb.notebook.views.markup import button, tag
from f3nb.notebook.views.view import View


class Listing(View):
    """An action that both have, such as choosing a tab, goes to the one that shows."""

    card_class = Card

    def __init__(self, state: State, way_back: str) -> None:
        super().__init__(state)
        self._way_back = way_back
        # Kept once it is closed, since a click on it may still be on its way.
        self._card: Card | None = None
        self._is_open = False

    @abstractmethod
    def config_of(self, name: str) -> Config:
        """The version whose card `link(name)` opens."""

    def handle(self, action: str, argument: str, inputs: Mapping[str, str]) -> str | None:
        is_own = not self._is_open and hasattr(self, f"on_{action}")
        if self._card and hasattr(self._card, f"on_{action}") and not is_own:
            return self._card.handle(action, argument, inputs)
        return super().handle(action, argument, inputs)

    def shown(self) -> View:
        return self._card if self._card and self._is_open else self

    def way_back(self) -> Markup | None:
        return tag("div.back", button(f"← {self._way_back}", "back", style="link")) if self._is_open else None

    def on_card(self, name: str) -> None:
        self._card, self._is_open = self.card_class(self.state, self.config_of(name)), True

    def on_back(self, _: str) -> None:
        self._is_open = False


def link(name: str, text: Markup | None = None) -> Markup:
    return button(text or name, "card", name, style="link")
