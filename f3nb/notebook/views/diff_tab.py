"""The part of a card that compares versions: a shadow on real traffic, and a draft on the sample."""

from __future__ import annotations

from markupsafe import Markup

from f3nb.notebook.releasing import History
from f3nb.notebook.traffic import Traffic
from f3nb.notebook.views import difference, shadow_traffic
from f3nb.notebook.views.logged_rows import Explaining
from f3nb.notebook.views.markup import button, caution, join, note, tag
from f3nb.notebook.views.release_tab import ReleaseTab
from f3nb.notebook.views.view import guarded
from f3nb.release import Release


class DiffTab(ReleaseTab, Explaining):
    def on_traffic(self, _: str) -> None:
        if (traffic := self._traffic()) and (shadow := self._history().shadow):
            traffic.read_shadow(shadow, self.state.sources())

    def _has_diff(self) -> bool:
        return bool(self._other_live() or self._history().shadow)

    def _diff_tab(self, may_read: bool = True) -> Markup:
        live, history = self._other_live(), self._history()
        on_sample = difference.show(self.state, self.config, live) if live else None
        if not (shadow := history.shadow):
            return join([on_sample])
        on_traffic = guarded(lambda: self._on_traffic(shadow, history, may_read))
        parts = [tag("div.entry", on_traffic), on_sample and tag("div.entry", _title("On the sample"), on_sample)]
        return tag("div.monitor", parts)

    def _on_traffic(self, shadow: Release, history: History, may_read: bool) -> Markup:
        if not (traffic := self._traffic()):
            hint = tag("code", "%f3monitor LOG"), " with the folder of ", tag("code", "f3nb serve --log")
            return note(f"Release {shadow.id} is the shadow. To see it on real traffic, run ", hint, ".")
        if may_read and not traffic.has_sought(shadow):
            traffic.read_shadow(shadow, self.state.sources())
        if found := traffic.comparison(shadow):
            shown = shadow_traffic.show(self, found, history)
        else:
            shown = note("No row of it has been read from the log yet. Servers log a shadow once they have loaded it.")
        refresh = button("Refresh", "traffic", style="link.only-live")
        title = _title("On real traffic", tag("span.soft", f"shadow #{shadow.id}, in {traffic.name}"), " ", refresh)
        return join([title, self._other_version(shadow, history), shown])

    def _other_version(self, shadow: Release, history: History) -> Markup | None:
        if self.config.id == shadow.config.id or (history.live and history.live.digest == self.config.digest):
            return None
        return caution(f"This draft is no longer the shadow's version. The traffic is that of release {shadow.id}.")

    def _traffic(self) -> Traffic | None:
        """A log says nothing about the releases of another registry."""
        traffic = self.state.traffic
        return traffic if traffic and traffic.registry is self.state.releasing.existing else None

    def _history(self) -> History:
        return History(self.state.releasing.history(self.config.name))


def _title(text: str, *beside: object) -> Markup:
    return tag("div.title", tag("b", text), " ", beside)
