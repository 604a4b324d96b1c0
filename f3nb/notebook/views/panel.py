"""One view on the screen, as two outputs: saved HTML, which outlives the kernel, and a widget, which takes clicks."""

from __future__ import annotations

import copy
import traceback
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import anywidget
import ipywidgets
import traitlets
from IPython.display import publish_display_data
from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.notebook.views.markup import folded, join, problem, tag
from f3nb.notebook.views.styles import asset, stylesheet
from f3nb.notebook.views.view import View

_SAVED = Markup('<style>{}</style><div class="f3 f3-saved f3-of-{} mathjax_ignore tex2jax_ignore">{}</div>')
_WHY_SAVED = "No kernel answers for this view, so this is the saved one. Run the cell for the live one."


class Frame(anywidget.AnyWidget):  # type: ignore[misc]
    """Draws a panel. It is sent nothing, as anywidget drops every message to a widget that took 2 s to load."""

    _esm = asset("panel.js")
    _css = stylesheet("panel.css", "graph.css", "catalog.css", "monitor.css")
    panel = traitlets.Instance(ipywidgets.Widget).tag(sync=True, **ipywidgets.widget_serialization)


class Panel(ipywidgets.Widget):  # type: ignore[misc]
    head = traitlets.Unicode().tag(sync=True)
    body = traitlets.Unicode().tag(sync=True)
    notice = traitlets.Unicode().tag(sync=True)
    # Names the saved output, which hides while the widget shows.
    saved_as = traitlets.Unicode().tag(sync=True)
    # The ID of the last click that was answered.
    answered = traitlets.Unicode().tag(sync=True)

    def __init__(self, view: View) -> None:
        self._view = view
        self._received: set[str] = set()
        self._frame: Frame | None = None
        # The saved output follows releases, but not clicks.
        self._unclicked = copy.copy(view)
        self._saved: dict[str, str] = {}
        super().__init__(saved_as=uuid.uuid4().hex, **self._parts())
        self.on_msg(lambda _, message, __: self._receive(message))

    def show(self) -> None:
        self._save()
        self._frame = Frame(panel=self)
        widget = {"version_major": 2, "version_minor": 0, "model_id": self._frame.model_id}
        _publish({"application/vnd.jupyter.widget-view+json": widget, "text/html": "<span></span>", "text/plain": ""})

    def click(self, message: Mapping[str, Any]) -> None:
        def act() -> Markup:
            said = self._view.handle(message["action"], message["argument"], message["inputs"])
            return tag("p.said", said) if said else Markup()

        with self._view.state.lock, self.hold_sync():
            # A closed panel no longer follows the registry, so what was clicked on may be long out of date.
            if self.comm is None:
                return
            self.notice = str(_shown_even_if_it_fails(act))
            self._redraw()
            self.answered = message.get("id", "")

    def refresh(self) -> None:
        with self._view.state.lock:
            if self.comm is not None:
                self._redraw()
                self._save()

    def close(self) -> None:
        if self._frame is not None:
            self._frame.layout.close()
            self._frame.close()
        super().close()

    def _receive(self, message: Mapping[str, Any]) -> None:
        """After a break in the connection, a browser repeats its unanswered clicks. Either may have been lost."""
        if message["id"] in self._received:
            self.send_state()
        else:
            self._received.add(message["id"])
            self.click(message)

    def _redraw(self) -> None:
        with self.hold_sync():
            for name, html in self._parts().items():
                setattr(self, name, html)

    def _parts(self) -> dict[str, str]:
        view = self._view.shown()
        head = join([self._view.way_back(), _shown_even_if_it_fails(lambda: join([view.head(), view.tab_bar()]))])
        return {"head": str(head), "body": str(_shown_even_if_it_fails(view.body))}

    def _save(self) -> None:
        view = self._unclicked
        head, body = _shown_even_if_it_fails(view.head), _shown_even_if_it_fails(view.saved)
        parts = join([tag("div.why-saved", _WHY_SAVED), tag("div.head", head), tag("div.body", body)])
        html = str(_SAVED.format(Markup(Frame._css), self.saved_as, parts))
        if html != self._saved.get("text/html"):
            shown_before = bool(self._saved)
            try:
                self._saved = {"text/html": html, "text/plain": view.text()}
            except Exception as error:
                self._saved = {"text/html": html, "text/plain": str(error)}
            _publish(self._saved, transient={"display_id": self.saved_as}, update=shown_before)


def _publish(data: Mapping[str, object], **options: Any) -> None:
    publish_display_data(data, **options)  # type: ignore[no-untyped-call]


def _shown_even_if_it_fails(part: Callable[[], Markup]) -> Markup:
    """Nobody would see an exception from a click or from the background."""
    try:
        return part()
    except F3Error as error:
        return problem(error)
    except Exception as error:
        return join([problem(repr(error)), folded("Traceback", tag("pre.code", traceback.format_exc()))])
