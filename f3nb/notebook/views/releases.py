"""Releases as rows that open, for the card and the board, and the buttons that both of them have."""

from __future__ import annotations

import datetime
from collections.abc import Sequence

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.notebook import actions, repeats
from f3nb.notebook.releasing import History, Seen
from f3nb.notebook.state import State
from f3nb.notebook.views.markup import badge, button, command, folded, join, note, short_id, shown, table, tag
from f3nb.notebook.views.values import checks_table
from f3nb.notebook.views.view import View
from f3nb.release import Registry, Release, Transition, records

_ROWS_AT_FIRST = 15


class ReleaseView(View):
    """A button's argument holds the releases that it was drawn beside, so a late click undoes nothing unseen."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.most_rows = _ROWS_AT_FIRST
        self._registry: Registry | None = None

    @property
    def registry(self) -> Registry:
        """The one whose releases it first showed. Their IDs mean other releases in any other registry."""
        self._registry = self._registry or self.state.releasing.registry
        return self._registry

    def why_left_behind(self) -> str | None:
        if self._registry in (None, self.state.releasing.existing):
            return None
        return (
            f"The notebook has since chosen the registry {self.state.releasing.location}, "
            "so this view no longer follows or changes its own. Run its cell again."
        )

    def followed(self) -> Registry:
        """The registry, for a change."""
        if why := self.why_left_behind():
            raise F3Error(why)
        return self.registry

    def on_cancel(self, release: str) -> str:
        return actions.outcome(self.followed().cancel(int(release)))

    def on_promote(self, argument: str) -> str:
        shadow, live = map(int, argument.split())
        registry = self.followed()
        promoted = registry.promote(registry.release(shadow).feature, expected=live, expected_shadow=shadow)
        self.state.releasing.start_worker()
        return actions.outcome(promoted)

    def on_rollback(self, argument: str) -> str:
        to, *seen = map(int, argument.split())
        registry = self.followed()
        return actions.go_back(registry, registry.release(to).feature, to, Seen(*seen))

    def on_more(self, _: str) -> None:
        self.most_rows *= 2

    def more_button(self, left: int) -> Markup | None:
        return note(button(f"and {left:,} more", "more", style="link")) if left > 0 else None


def rows(registry: Registry, releases: Sequence[Release], *, buttons: bool) -> Markup:
    """Releases of any features. Each is shown as of the moment at which its feature's others were read."""
    histories = {name: History(registry.history(name)) for name in {release.feature for release in releases}}
    now = {release.id: release for history in histories.values() for release in history.releases}
    return join(row(registry, histories[each.feature], now[each.id], named=True, buttons=buttons) for each in releases)


def row(registry: Registry, history: History, release: Release, *, named: bool, buttons: bool = True) -> Markup:
    transitions, live = registry.transitions(release.id), history.live
    instead = f"#{live.id} is live" if live else "none is live"
    summary = [
        [tag("span.serial", f"#{release.id}"), " ", badge(release.state), " "],
        [tag("b", release.feature), " "] if named else None,
        [short_id(release.config.id), " ", tag("span.why", _why(release, transitions[-1]), title=release.reason), " "],
        [tag("span.mark.pass" if live else "span.soft", instead), " "] if named and release != live else None,
        tag("span.soft", _moment(transitions[-1].at)),
    ]
    steps = [(badge(each.state), shown(_moment(each.at)), shown(each.actor), each.reason) for each in transitions]
    control = None
    if release.state in records.UNFINISHED:
        control = cancel_button(release)
    elif release.state == records.SHADOW:
        control = shadow_buttons(history, release)
    elif release.state == records.LIVE:
        # A card has this button above its list.
        control = rollback_button(registry, history) if named else None
    elif any(each.state == records.LIVE for each in transitions):
        control = _return_button("Make live again", registry, history, release)
    detail = [
        control if buttons else None,
        [tag("div.heading.section", "Checks"), checks_table(release.checks)] if release.checks else None,
        [tag("div.heading.section", "History"), table(["", "", "", ""], steps)],
        folded("Cell", tag("pre.code", release.cell), key=f"cell {release.id}") if release.cell else None,
    ]
    return tag("details.release", tag("summary", summary), tag("div", detail), data_key=release.id)


def cancel_button(release: Release) -> Markup:
    return command(button("Cancel", "cancel", release.id), f"f3.workspace().registry.cancel({release.id})")


def shadow_buttons(history: History, shadow: Release) -> Markup:
    if waiting := history.waiting:
        return join([note(f"It can be promoted once #{waiting.id} has left the queue."), cancel_button(shadow)])
    live = history.seen.live
    promote = [button("Promote", "promote", f"{shadow.id} {live}", style="button.primary"), replaces(history.live)]
    code = f'f3.workspace().registry.promote("{shadow.feature}", expected={live}, expected_shadow={shadow.id})'
    return join([command(promote, code), cancel_button(shadow)])


def rollback_button(registry: Registry, history: History) -> Markup | None:
    if history.live is None or history.live.replaces is None:
        return None
    return _return_button("Roll back", registry, history, registry.release(history.live.replaces))


def guarded_button(text: str, action: str, first: int, history: History, style: str = "button") -> Markup:
    """Says what it would replace, and passes just that on after its own argument."""
    control = button(text, action, " ".join(map(str, [first, *history.seen])), style=style)
    return join([control, replaces(history.live, history.waiting)])


def replaces(*releases: Release | None) -> Markup | None:
    replaced = dict.fromkeys(f"{each.state} #{each.id} by {each.author}" for each in releases if each)
    return tag("span", f"replaces {' and '.join(replaced)}") if replaced else None


def _return_button(text: str, registry: Registry, history: History, target: Release) -> Markup:
    force = " --force" if repeats.was_restored(registry, target) else ""
    code = f"%f3rollback {target.feature} --to {target.id}{force} {history.seen.flags}"
    return command(guarded_button(text, "rollback", target.id, history), code)


def _why(release: Release, last: Transition) -> str:
    if release.state in records.UNFINISHED:
        way = "as a shadow, " if release.shadow else "promoted, " if records.is_promotion(release) else ""
        return f"{way}priority {release.priority}, by {release.author}"
    if release.state in (records.ROLLED_BACK, records.RETIRED) or release.reason.startswith(records.RESTORED):
        return f"{last.actor}: {release.reason}"
    if release.state not in records.PASSED or release.reason.startswith(records.CALLED_OFF):
        return release.reason
    return " ▲ ".join([f"by {release.author}", *[each.message for each in release.checks if each.status == "warn"]])


def _moment(at: datetime.datetime) -> str:
    return f"{at.astimezone():%b %d %H:%M:%S}"
