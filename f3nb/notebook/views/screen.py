"""Shows views, as panels or as text, and keeps the panels up to date."""

from __future__ import annotations

import contextlib
import threading
import time

from f3nb.notebook.state import State
from f3nb.notebook.views.panel import Panel
from f3nb.notebook.views.view import View

_REFRESH_SECONDS = 0.4
# However busy the registry is, refreshing rests this many times as long as it worked.
_REST = 3
# Beyond this, the oldest panel falls back to its saved output.
_MOST_PANELS = 50


class Screen:
    def __init__(self, state: State, *, widgets: bool) -> None:
        self._state, self._widgets = state, widgets
        # Each open panel, with the cell that it stands in.
        self.panels: dict[Panel, str | None] = {}
        self._cell: str | None = None
        self._refresher = threading.Thread(target=self._keep_fresh, name="f3nb views", daemon=True)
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
        panel.show()
        self.panels[panel] = self._cell
        if len(self.panels) > _MOST_PANELS:
            self._close(next(iter(self.panels)))
        if self._refresher.ident is None:
            self._refresher.start()

    def close(self) -> None:
        self._closed.set()
        if self._refresher.is_alive():
            self._refresher.join()

    def _close(self, panel: Panel) -> None:
        with self._state.lock:
            del self.panels[panel]
            panel.close()

    def _keep_fresh(self) -> None:
        seen, worked = None, 0.0
        while not self._closed.wait(max(_REFRESH_SECONDS, _REST * worked)):
            started = time.thread_time()
            # Trouble is one more state, which each panel then reports. It must not end the following.
            stamp = None
            with contextlib.suppress(Exception), self._state.lock:
                stamp = self._state.stamp()
            for panel in reversed(list(self.panels)) if stamp != seen else ():
                # The pause lets a waiting cell or click have the lock.
                if not self._closed.wait(0.001):
                    panel.refresh()
            seen, worked = stamp, time.thread_time() - started
