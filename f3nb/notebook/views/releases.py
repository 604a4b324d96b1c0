"""Releases as rows that open, for the card and the board, and the buttons that both of them have."""

from __future__ import annotations

import datetime
from collections.abc import Iterable

from markupsafe import Markup

from f3nb.notebook import actions
from f3nb.notebook.views.markup import badge, button, command, folded, join, short_id, shown, table, tag
from f3nb.notebook.views.values import checks_table
from f3nb.notebook.views.view import View
from f3nb.release import Registry, Release, records


class ReleaseView(View):
    def on_cancel(self, release: str) -> str:
        return actions.outcome(self.state.releasing.registry.cancel(int(release)))

    def on_rollback(self, release: str) -> str:
        """Names the release to go back to, so that a late or repeated click does nothing else."""
        target = self.state.releasing.registry.release(int(release))
        return actions.rollback(self.state, target.feature, target.id)


def rows(registry: Registry, releases: Iterable[Release], *, named: bool = True) -> Markup:
    return join(_row(registry, release, named) for release in releases)


def cancel_button(release: Release) -> Markup:
    return command(button("Cancel", "cancel", release.id), f"f3.workspace().registry.cancel({release.id})")


def rollback_button(registry: Registry, live: Release) -> Markup | None:
    return None if live.replaces is None else _return_button("Roll back", registry.release(live.replaces))


def _row(registry: Registry, release: Release, named: bool) -> Markup:
    transitions = registry.transitions(release.id)
    summary = [
        [tag("span.serial", f"#{release.id}"), " ", badge(release.state), " "],
        [tag("b", release.feature), " "] if named else None,
        [short_id(release.config.id), " ", tag("span.why", _why(release), title=release.reason), " "],
        tag("span.soft", _moment(transitions[-1].at)),
    ]
    history = [(badge(each.state), shown(_moment(each.at)), shown(each.actor), each.reason) for each in transitions]
    control = None
    if release.state in records.UNFINISHED:
        control = cancel_button(release)
    elif release.state == records.LIVE:
        # A card has this button above its list.
        control = rollback_button(registry, release) if named else None
    elif any(each.state == records.LIVE for each in transitions):
        control = _return_button("Make live again", release)
    detail = [
        control,
        [tag("div.heading.section", "Checks"), checks_table(release.checks)] if release.checks else None,
        [tag("div.heading.section", "History"), table(["", "", "", ""], history)],
        folded("Cell", tag("pre.code", release.cell), key=f"cell {release.id}") if release.cell else None,
    ]
    return tag("details.release", tag("summary", summary), tag("div", detail), data_key=release.id)


def _why(release: Release) -> str:
    if release.state in records.UNFINISHED:
        return f"priority {release.priority}, by {release.author}"
    warnings = [check.message for check in release.checks if check.status == "warn"]
    return f"▲ {' '.join(warnings)}" if release.state == records.LIVE and warnings else release.reason


def _return_button(text: str, target: Release) -> Markup:
    return command(button(text, "rollback", target.id), f"%f3rollback {target.feature} --to {target.id}")


def _moment(at: datetime.datetime) -> str:
    return f"{at.astimezone():%b %d %H:%M:%S}"
