"""The part of a card that releases its feature."""

from __future__ import annotations

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import actions, queuing, repeats
from f3nb.notebook.releasing import History, Seen, is_in_use
from f3nb.notebook.sample_copies import SampleCopies
from f3nb.notebook.state import State
from f3nb.notebook.views import releases
from f3nb.notebook.views.markup import button, command, folded, join, listed, note, section, tag
from f3nb.notebook.views.view import whole_number
from f3nb.release import Release, records


class ReleaseTab(releases.ReleaseView):
    def __init__(self, state: State, config: Config) -> None:
        super().__init__(state)
        self.config = config

    def on_queue(self, argument: str) -> str:
        return self._queue(argument, shadow=False)

    def on_shadow(self, argument: str) -> str:
        return self._queue(argument, shadow=True)

    def _queue(self, argument: str, *, shadow: bool) -> str:
        if not self._is_the_draft():
            raise F3Error(f"This is no longer the notebook's version of {self.config.name!r}. Run its cell again.")
        again, live, waiting, *seen_shadow = map(int, argument.split())
        priority = whole_number(self.inputs.get("priority") or "0", "priority")
        samples, draft = SampleCopies(self.state, self.followed()), self.state.draft(self.config.name)
        history = History(self.registry.history(self.config.name))
        queuing.submit(
            samples, draft, history, Seen(live, waiting), queuing.How(priority, bool(again), shadow), *seen_shadow
        )
        self.state.releasing.start_worker()
        return "\n".join(samples.notes())

    def _release_tab(self) -> Markup:
        history = History(self.followed().history(self.config.name) if self.state.releasing.existing else [])
        mine, parts = history.of(self.config), list[object]()
        if mine and mine == history.waiting:
            lane = [release.id for release in self.registry.queue() if release.lane == mine.lane]
            place = f" {lane.index(mine.id):,} ahead of it." if mine.id in lane[1:] else ""
            parts += [tag("p.said", actions.outcome(mine), place), releases.cancel_button(mine)]
        elif mine and mine.state == records.SHADOW:
            meaning = " Servers compute it for the rows that they log, and never return it."
            parts += [
                tag("p.said", f"Release {mine.id} is the shadow.", meaning),
                releases.shadow_buttons(history, mine),
            ]
        if self._is_the_draft() and not is_in_use(mine):
            parts += self._queue_buttons(history, mine)
        if history.releases:
            newest = history.releases[::-1]
            shown = [each for place, each in enumerate(newest) if place < self.most_rows or is_in_use(each)]
            rows = [releases.row(self.registry, history, each, named=False) for each in shown]
            parts += [releases.rollback_button(self.registry, history), self._left_by_rollback(history)]
            parts.append(section("Releases", rows, self.more_button(len(newest) - len(shown))))
        return join([parts, folded("Config as JSON", tag("pre.code", self.config.to_json()), key="json")])

    def _left_by_rollback(self, history: History) -> Markup | None:
        live = self.state.releasing.live()
        if not (history.live and history.live.replaces and (config := live.configs.get(self.config.name))):
            return None
        names = live.built_on(config.id, self.registry.release(history.live.replaces).config)
        return note("Built on the live version, which they keep after a rollback: ", listed(names)) if names else None

    def _queue_buttons(self, history: History, past: Release | None) -> list[Markup]:
        priority = self.inputs.get("priority") or "0"
        field = tag("label", "Priority ", tag("input", name="priority", type="number", value=priority, data_live=True))
        text = "Queue again" if past else "Queue"
        queue = releases.guarded_button(text, "queue", int(past is not None), history, "button.primary")
        seen = " ".join(map(str, [int(past is not None), *history.seen, history.shadow_id]))
        beside = [button("Queue as shadow", "shadow", seen), releases.replaces(history.shadow, history.waiting)]

        def line(*, shadow: bool) -> str:
            flags = " --shadow" * shadow + ("" if priority == "0" else f" --priority {priority}")
            if past or repeats.against_queuing(history, self.config, shadow=shadow):
                flags += f" --force {history.seen.flags}"
            return f"%f3queue {self.config.name}{flags}"

        return [command([field, queue], line(shadow=False)), command(beside, line(shadow=True))]

    def _waiting_hints(self) -> list[str]:
        mine = self.state.releasing.release_of(self.config)
        return self.state.releasing.waiting_hints([mine.lane] if mine and mine.state in records.UNFINISHED else [])

    def on_priority(self, _: str) -> None:
        """Typing a priority only redraws the line of code beside the button."""

    def _is_the_draft(self) -> bool:
        return self.state.drafts.holds(self.config)

    def _other_live(self) -> Config | None:
        live = self.state.releasing.live().configs.get(self.config.name)
        return None if live == self.config else live
