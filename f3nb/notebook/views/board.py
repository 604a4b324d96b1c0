"""`%f3board`: both lanes in order, and the latest releases."""

from __future__ import annotations

import shlex

from markupsafe import Markup

from f3nb.notebook import actions
from f3nb.notebook.views import releases
from f3nb.notebook.views.markup import button, command, counted, join, note, section, tag
from f3nb.release import Release, records

_MOST_ROWS = 15


class Board(releases.ReleaseView):
    def head(self) -> Markup:
        worker = "This notebook runs a worker." if self.state.releasing.working else "Workers run elsewhere."
        title = tag("div.title", tag("b", "Releases"), " ", tag("span.soft", self.state.releasing.location))
        return join([title, note(f"{self._counts()}. {worker}")])

    def body(self) -> Markup:
        registry = self.state.releasing.registry
        lanes = []
        for lane, waiting in self._lanes().items():
            rest = note(f"and {len(waiting) - _MOST_ROWS:,} more") if len(waiting) > _MOST_ROWS else None
            listed = releases.rows(registry, waiting[:_MOST_ROWS]) or note("Nothing is waiting.")
            lanes.append(section(f"{lane.capitalize()} lane", listed, rest))
        finished = releases.rows(registry, self._finished()) or note("None yet. Submit one with %f3queue NAME.")
        folder = self.inputs.get("folder", "export")
        export = [tag("input", name="folder", value=folder, aria_label="Folder"), button("Export", "export")]
        return join([lanes, section("Latest releases", finished), command(export, f"%f3export {shlex.quote(folder)}")])

    def text(self) -> str:
        groups = {f"{lane.capitalize()} lane": waiting for lane, waiting in self._lanes().items()}
        lines = [f"{self.state.releasing.location}: {self._counts()}"]
        for title, listed in (groups | {"Latest releases": self._finished()}).items():
            lines += [
                f"{title}:{'' if listed else ' none'}",
                *[f"  {actions.outcome(each)}" for each in listed[:_MOST_ROWS]],
            ]
        return "\n".join(lines)

    def on_export(self, _: str) -> str:
        return actions.export(self.state, self.inputs["folder"])

    def _counts(self) -> str:
        counts = self.state.releasing.registry.counts()
        unfinished = sum(counts.get(state, 0) for state in records.UNFINISHED)
        return f"{counted(counts.get(records.LIVE, 0), 'live feature')}, {unfinished:,} in the queue"

    def _lanes(self) -> dict[str, list[Release]]:
        queue = self.state.releasing.registry.queue()
        return {lane: [release for release in queue if release.lane == lane] for lane in records.LANES}

    def _finished(self) -> list[Release]:
        registry = self.state.releasing.registry
        unfinished = sum(count for state, count in registry.counts().items() if state in records.UNFINISHED)
        recent = registry.recent(_MOST_ROWS + unfinished)
        return [release for release in recent if release.state not in records.UNFINISHED][:_MOST_ROWS]
