"""The part of a card that releases its feature."""

from __future__ import annotations

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import actions
from f3nb.notebook.state import State
from f3nb.notebook.views import releases
from f3nb.notebook.views.markup import button, command, folded, join, section, tag
from f3nb.notebook.views.view import whole_number
from f3nb.release import records

_MOST_RELEASES = 10


class ReleaseTab(releases.ReleaseView):
    def __init__(self, state: State, config: Config) -> None:
        super().__init__(state)
        self.config = config

    def on_queue(self, force: str) -> str:
        if not self._is_the_draft():
            raise F3Error(f"This is no longer the notebook's version of {self.config.name!r}. Run its cell again.")
        priority = whole_number(self.inputs.get("priority") or "0", "priority")
        return "\n".join(actions.queue(self.state, [self.config.name], priority=priority, force=bool(force)).notes)

    def _release_tab(self) -> Markup:
        releasing, name = self.state.releasing, self.config.name
        history, mine = releasing.history(name), releasing.release_of(self.config)
        parts: list[object] = []
        if mine and mine.state in records.UNFINISHED:
            lane = [release.id for release in releasing.registry.queue() if release.lane == mine.lane]
            place = f" {lane.index(mine.id):,} ahead of it." if mine.id in lane[1:] else ""
            parts += [tag("p.said", actions.outcome(mine), place), releases.cancel_button(mine)]
        if self._is_the_draft() and not (mine and mine.state in (records.LIVE, *records.UNFINISHED)):
            parts.append(self._queue_button(again=mine is not None and mine.state != records.CANCELLED))
        parts += [releases.rollback_button(releasing.registry, each) for each in history if each.state == records.LIVE]
        if history:
            parts.append(
                section("Releases", releases.rows(releasing.registry, history[::-1][:_MOST_RELEASES], named=False))
            )
        return join([parts, folded("Config as JSON", tag("pre.code", self.config.to_json()), key="json")])

    def _queue_button(self, again: bool) -> Markup:
        priority = self.inputs.get("priority") or "0"
        field = tag("label", "Priority ", tag("input", name="priority", type="number", value=priority, data_live=True))
        queue = button("Queue again" if again else "Queue", "queue", "force" if again else "", style="button.primary")
        flags = ("" if priority == "0" else f" --priority {priority}") + (" --force" if again else "")
        return command([field, queue], f"%f3queue {self.config.name}{flags}")

    def on_priority(self, _: str) -> None:
        """Typing a priority only redraws the line of code beside the button."""

    def _is_the_draft(self) -> bool:
        return self.state.catalog.configs.get(self.config.name) == self.config

    def _other_live(self) -> Config | None:
        live = self.state.releasing.live().configs.get(self.config.name)
        return None if live == self.config else live
