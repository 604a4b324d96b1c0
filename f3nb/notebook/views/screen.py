"""Puts views on the screen, brings clicks back to them, and keeps them up to date."""

from __future__ import annotations

import contextlib
import threading
import time
import traceback
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import anywidget
import traitlets
from IPython.display import display
from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.notebook.state import State
from f3nb.notebook.views.markup import folded, join, problem, tag
from f3nb.notebook.views.styles import asset, stylesheet
from f3nb.notebook.views.view import View

_REFRESH_SECONDS = 0.4
# Beyond this, the oldest panel falls back to its saved form.
_MOST_PANELS = 50
_WIDGET = "application/vnd.jupyter.widget-view+json"


class Panel(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = asset("panel.js")
    _css = stylesheet("panel.css", "graph.css")
    head = traitlets.Unicode().tag(sync=True)
    body = traitlets.Unicode().tag(sync=True)
    notice = traitlets.Unicode().tag(sync=True)
    # Names the saved form of the same view, which hides while this one shows.
    saved_as = traitlets.Unicode().tag(sync=True)
    # Counts the clicks that have been answered.
    answered = traitlets.Int().tag(sync=True)

    def __init__(self, view: View) -> None:
        self._view = view
        super().__init__(saved_as=uuid.uuid4().hex, **self._parts())
        self.on_msg(lambda _, message, __: self.click(message))

    def click(self, message: Mapping[str, Any]) -> None:
        def act() -> Markup:
            self._view.inputs.update(message["inputs"])
            said = getattr(self._view, f"on_{message['action']}")(message["argument"])
            return tag("p.said", said) if said else Markup()

        with self._view.state.lock, self.hold_sync():
            self.notice = str(_shown_even_if_it_fails(act))
            self.refresh()
            self.answered += 1

    def refresh(self) -> None:
        with self._view.state.lock, self.hold_sync():
            for name, html in self._parts().items():
                setattr(self, name, html)

    def _parts(self) -> dict[str, str]:
        view = self._view
        head = _shown_even_if_it_fails(lambda: join([view.head(), view.tab_bar()]))
        return {"head": str(head), "body": str(_shown_even_if_it_fails(view.body))}


class Screen:
    def __init__(self, state: State, *, widgets: bool) -> None:
        self._state, self._widgets = state, widgets
        # Each open panel, with the cell that it stands in.
        self.panels: dict[Panel, str | None] = {}
        self._cell: str | None = None
        self._refresher: threading.Thread | None = None
        self._closed = threading.Event()

    def enter_cell(self, cell: str | None) -> None:
        """A cell that runs again has lost its outputs, so their panels are closed."""
        self._cell = cell
        for panel in [panel for panel, home in self.panels.items() if cell and home == cell]:
            self._close(panel)

    def show(self, view: View) -> None:
        if not self._widgets:
            print(view.text())
            return
        panel = Panel(view)
        # A widget is lost with its kernel, so plain HTML goes first. The stylesheet shows exactly one of the two.
        parts = [
            tag("div.head", _shown_even_if_it_fails(view.head)),
            tag("div.body", _shown_even_if_it_fails(view.saved)),
        ]
        saved = Markup(
            '<style>{}</style><div class="f3 f3-saved f3-of-{} mathjax_ignore tex2jax_ignore">{}</div>'
        ).format(Markup(Panel._css), panel.saved_as, join(parts))
        display({"text/html": str(saved), "text/plain": view.text()}, raw=True)  # type: ignore[no-untyped-call]
        widget = {"version_major": 2, "version_minor": 0, "model_id": panel.model_id}
        display({_WIDGET: widget, "text/html": "<span></span>", "text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]
        self.panels[panel] = self._cell
        if len(self.panels) > _MOST_PANELS:
            self._close(next(iter(self.panels)))
        if self._refresher is None:
            self._refresher = threading.Thread(target=self._keep_fresh, name="f3nb-views", daemon=True)
            self._refresher.start()

    def close(self) -> None:
        self._closed.set()
        if self._refresher:
            self._refresher.join()
        for panel in list(self.panels):
            self._close(panel)

    def _close(self, panel: Panel) -> None:
        with self._state.lock:
            del self.panels[panel]
            panel.layout.close()
            panel.close()

    def _keep_fresh(self) -> None:
        seen = None
        while not self._closed.wait(_REFRESH_SECONDS):
            # A registry that cannot be reached is one more state, which each panel then reports.
            stamp = None
            with contextlib.suppress(F3Error), self._state.lock:
                stamp = self._state.stamp()
            if stamp != seen:
                seen = stamp
                for panel in reversed(list(self.panels)):
                    panel.refresh()
                    time.sleep(0.001)  # Lets a waiting cell or click have the lock.


def _shown_even_if_it_fails(part: Callable[[], Markup]) -> Markup:
    """Nobody would see an exception from a click or from the background."""
    try:
        return part()
    except F3Error as error:
        return problem(error)
    except Exception as error:
        return join([problem(repr(error)), folded("Traceback", tag("pre.code", traceback.format_exc()))])
