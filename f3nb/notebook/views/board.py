"""`%f3board`: both lanes in order, the shadows, and the latest changes."""

from __future__ import annotations

import shlex
from typing import NamedTuple

from markupsafe import Markup

from f3nb.notebook import actions
from f3nb.notebook.state import State
from f3nb.notebook.views import releases
from f3nb.notebook.views.markup import button, caution, command, join, note, section, tag
from f3nb.phrases import counted
from f3nb.release import Release, records
from f3nb.release.histories import in_shadow, last_changed


class _Group(NamedTuple):
    title: str
    shown: list[Release]
    total: int
    if_empty: str


class Board(releases.ReleaseView):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._location = state.releasing.location

    def head(self) -> Markup:
        title = tag("div.title", tag("b", "Releases"), " ", tag("span.soft", self._location))
        worker = f"This notebook runs {'a' if self.state.releasing.working else 'no'} worker."
        return join([title, note(f"{self._counts()}. {worker}"), map(caution, self._cautions())])

    def body(self) -> Markup:
        parts: list[object] = []
        buttons = not self.why_left_behind()
        for title, shown, total, if_empty in self._groups():
            listed = releases.rows(self.registry, shown, buttons=buttons) or note(if_empty)
            parts.append(section(title, listed, self.more_button(total - len(shown))))
        folder = self.inputs.get("folder", "export")
        export = [tag("input", name="folder", value=folder, aria_label="Folder"), button("Export", "export")]
        return join([parts, command(export, f"%f3export {shlex.quote(folder)}") if buttons else None])

    def text(self) -> str:
        lines = [f"{self._location}: {self._counts()}", *self._cautions()]
        for title, shown, total, _ in self._groups():
            lines += [f"{title}:{'' if shown else ' none'}", *map(self._line, shown)]
            if total > len(shown):
                lines.append(f"  and {total - len(shown):,} more")
        return "\n".join(lines)

    def on_export(self, _: str) -> str:
        return actions.export(self.followed(), self.inputs["folder"])

    def _counts(self) -> str:
        counts = self.registry.counts()
        unfinished = sum(counts.get(state, 0) for state in records.UNFINISHED)
        shadows = f"{counted(counts[records.SHADOW], 'shadow')}, " if records.SHADOW in counts else ""
        return f"{counted(counts.get(records.LIVE, 0), 'live feature')}, {shadows}{unfinished:,} in the queue"

    def _cautions(self) -> list[str]:
        return [why] if (why := self.why_left_behind()) else self.state.releasing.waiting_hints(records.LANES)

    def _groups(self) -> list[_Group]:
        queue, counts = self.registry.queue(), self.registry.counts()
        lanes = {lane: [release for release in queue if release.lane == lane] for lane in records.LANES}
        shadows = _Group("Shadows", in_shadow(self.registry, self.most_rows), counts.pop(records.SHADOW, 0), "")
        finished = sum(count for state, count in counts.items() if state not in records.UNFINISHED)
        changed = last_changed(self.registry, self.most_rows)
        return [
            *[
                _Group(f"{lane.capitalize()} lane", waiting[: self.most_rows], len(waiting), "Nothing is waiting.")
                for lane, waiting in lanes.items()
            ],
            *([shadows] if shadows.shown else []),
            _Group("Latest changes", changed, finished, "None yet. Submit a release with %f3queue NAME."),
        ]

    def _line(self, release: Release) -> str:
        live = self.registry.live(release.feature)
        instead = f" Release {live.id} is live." if live and live.id != release.id else ""
        return f"  {actions.outcome(release)}{instead}"
