"""`%f3monitor`: what an audit of a server's log found, one entry for each cause."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import pandas as pd
from markupsafe import Markup

from f3nb.auditing import changes, mismatches, result
from f3nb.auditing.diagnoses import Mismatch
from f3nb.auditing.drift import Cause
from f3nb.auditing.moves import EARLIER, SAMPLE, Move
from f3nb.auditing.shadows import Comparison
from f3nb.ir.config import Config
from f3nb.notebook.problems import Problem, problems_of
from f3nb.notebook.releasing import History
from f3nb.notebook.state import State
from f3nb.notebook.traffic import Traffic
from f3nb.notebook.views import releases, shadow_traffic, traffic_charts, values
from f3nb.notebook.views.logged_rows import OFFLINE, Explaining, LoggedRow, row_key
from f3nb.notebook.views.markup import (
    badge,
    bounded,
    button,
    caution,
    columns,
    command,
    folded,
    join,
    listed,
    note,
    percent,
    section,
    table,
    tag,
)
from f3nb.phrases import counted
from f3nb.release import records
from f3nb.traffic.shifts import THRESHOLD

T = TypeVar("T")

# So many problems, and so many shadows, have pictures at first. Each has those of so many features.
_ENTRIES_AT_FIRST, _PICTURED = 4, 3
_MOST_REASONS = 3
_THEN = {EARLIER: "before", SAMPLE: "sample"}
_WHAT_HAPPENED = {
    changes.UNIT: "changed its unit",
    changes.NULLS: "changed its share of nulls",
    changes.SHIFT: "has shifted",
    changes.STALL: "stalled",
    changes.VOLUME: "changed its rate of rows",
    changes.UNEXPLAINED: "is the likely cause of a drift",
    mismatches.LATE: "has rows that arrive late",
    mismatches.DIFFERS: "differs from the offline data",
    mismatches.RETENTION: "is dropped too soon",
}


class _Entry(NamedTuple):
    title: Markup
    draw: Callable[[], object]


class Monitor(releases.ReleaseView, Explaining):
    """The findings stay as they were read. Badges and buttons follow the registry."""

    def __init__(self, state: State, traffic: Traffic) -> None:
        super().__init__(state)
        self._traffic, self._registry = traffic, traffic.registry
        self._most = dict.fromkeys(["problem", "shadow"], _ENTRIES_AT_FIRST)
        # The entry and the feature whose rows are shown.
        self._chosen = "", ""

    def head(self) -> Markup:
        traffic, found = self._traffic, self._traffic.findings
        title = tag("div.title", tag("b", "Monitor"), " ", self._verdict(), " ", tag("span.soft", traffic.name))
        start, since, end = map(_moment, found.period)
        totals = f"Recomputed {counted(found.rows, 'logged row')} of {counted(found.features, 'feature')}"
        span = f"{since if 'since' in traffic.period else start} to {end} UTC"
        drift = f"For drift, “now” is since {since}." if found.moves else "There is nothing to compare for drift."
        words = [
            "%f3monitor",
            traffic.name,
            *(word for end, when in traffic.period.items() for word in (f"--{end}", when)),
        ]
        why = self.why_left_behind()
        refresh = caution(why) if why else command(button("Refresh", "refresh"), shlex.join(words))
        return join([title, note(f"{totals}, from {span}. {drift}"), self._skipped(), refresh])

    def body(self) -> Markup:
        problems, shadows, ended = self._problems(), [], []
        for found in sorted(self._traffic.comparisons.values(), key=_worst_shadow):
            name, state = found.release.feature, found.release.state
            if state in (records.SHADOW, *records.UNFINISHED):
                shadows.append(_Entry(join([tag("b", name)]), functools.partial(self._shadow, found)))
            else:
                ended.append(f"{name} ({state.replace('_', ' ')})")
        steady = None if problems else tag("div.entry", note(self._all_clear()))
        past = tag("div.entry", note("No longer shadows: ", listed(ended), ".")) if ended else None
        return tag("div.monitor", steady, self._first("problem", problems), self._first("shadow", shadows), past)

    def text(self) -> str:
        return "\n".join(
            [f"{self._traffic.name}: {self._verdict().striptags()}", *result.report(self._traffic.findings)]
        )

    def on_refresh(self, _: str) -> None:
        self.followed()
        self._traffic.read(self.state.sources())
        self.state.traffic = self._traffic

    def on_entries(self, kind: str) -> None:
        self._most = self._most | {kind: 2 * self._most[kind]}

    def on_feature(self, argument: str) -> None:
        """Shows its rows with the first one explained, or hides them again."""
        name, _, place = argument.partition(" ")
        self._chosen = ("", "") if (place, name) == self._chosen else (place, name)
        found = self._traffic.findings
        if (move := found.moves.get(name)) and place.startswith("drift") and (rows := self._served(move.config)):
            self.open_row(row_key(move.config, rows[0], place))

    def _verdict(self) -> Markup:
        found = self._traffic.findings
        if problems := problems_of(found):
            return badge("fail" if problems[0].is_sure else "warn", counted(len(problems), "problem"))
        return badge("warn", "partly checked") if found.skipped or not found.moves else badge("pass", "all is well")

    def _all_clear(self) -> str:
        found = self._traffic.findings
        same = f"Every {'recomputed' if found.skipped else 'logged'} value is what training would compute, to the bit."
        return f"{same} No feature has drifted." if found.moves else same

    def _skipped(self) -> list[Markup]:
        reasons = self._traffic.findings.skipped_by_reason()
        shown, rest = reasons[:_MOST_REASONS], reasons[_MOST_REASONS:]
        said = [caution(["Not recomputed: ", listed(names, 3), f". {reason}"]) for reason, names in shown]
        others = [name for _, names in rest for name in names]
        return [*said, *([caution(["Nor, for other reasons: ", listed(others, 3), "."])] if others else [])]

    def _problems(self) -> list[_Entry]:
        return [_Entry(_title(it), functools.partial(self._problem, it)) for it in problems_of(self._traffic.findings)]

    def _first(self, kind: str, entries: Sequence[_Entry]) -> Markup:
        shown, rest = entries[: self._most[kind]], [each.title for each in entries[self._most[kind] :]]
        more = folded(
            f"and {counted(len(rest), f'more {kind}')}",
            note(button(f"Show the next {min(len(rest), len(shown)):,}", "entries", kind, style="link.only-live")),
            bounded(rest, lambda titles: [tag("div.title", title) for title in titles]),
            key=kind,
        )
        return join([[tag("div.entry", each.draw()) for each in shown], tag("div.entry", more) if rest else None])

    def _problem(self, problem: Problem) -> list[object]:
        cause, group = problem
        said = cause.change.detail if cause and problem.is_named_by_drift else group[0].detail
        parts = [self._drift(cause) if cause else None, self._mismatch(group) if group else None]
        return [tag("div.title", _title(problem)), tag("p", said), parts if problem.is_named_by_drift else parts[::-1]]

    def _drift(self, cause: Cause) -> list[object]:
        place, moves = f"drift {cause.input} {cause.change.kind}", cause.moves
        picture = self._remembered(place, lambda: join([traffic_charts.of_input(cause.input, cause.change)]))
        if not moves:
            return [note("No feature has moved yet."), picture]

        def listing(some: Sequence[Move]) -> Markup:
            rows = [(self._link(it.config, place), _bar(it.shift.score), _nulls(it)) for it in some]
            return table(["feature", "score", "null"], rows)

        worst, rest = moves[:_PICTURED], moves[_PICTURED:]
        chosen = next((it for it in moves if (place, it.config.name) == self._chosen), None)
        return [
            self._reach([it.config for it in moves], "moved"),
            picture,
            tag("div.pictured", [self._pictured(it, place) for it in worst]),
            _more_features(rest, listing, place),
            self._rollbacks(it.config for it in worst),
            self._moved_feature(chosen, place, is_pictured=chosen in worst) if chosen else None,
        ]

    def _pictured(self, move: Move, place: str) -> Markup:
        config = move.config
        explain = button("Explain", "feature", f"{config.name} {place}", style="link.only-live")
        return section([config.name, traffic_charts.measure(config), " ", explain], self._before_and_now(move))

    def _before_and_now(self, move: Move) -> Markup:
        both = {_THEN[_reference(move)]: move.references[_reference(move)], "now": move.recent}
        return self._remembered(("moved", move.config.name), lambda: traffic_charts.side_by_side(both))

    def _moved_feature(self, move: Move, place: str, *, is_pictured: bool) -> Markup:
        config, rows = move.config, self._served(move.config)
        listing = self.logged_rows(config, rows, place) if rows else note("It failed in every one of them.")
        picture = (
            None if is_pictured else section(["Values", traffic_charts.measure(config)], self._before_and_now(move))
        )
        return tag(
            "div.detail",
            columns(section([self._version(config), " in the newest logged calls"], listing), picture),
            None if is_pictured else self._rollbacks([config]),
            self.opened_among(config, rows, place),
        )

    def _mismatch(self, group: Sequence[Mismatch]) -> list[object]:
        place = f"mismatch {group[0].input} {group[0].cause}"
        chosen = next((it for it in group if (f"{place} {it.config.digest}", it.config.name) == self._chosen), group[0])
        config = chosen.config
        rows = [LoggedRow(it.request, {"served": it.served, OFFLINE: it.offline}) for it in reversed(chosen.examples)]

        def listing(some: Sequence[Mismatch]) -> Markup:
            lines = [(self._link(it.config, f"{place} {it.config.digest}"), _bar(it.rows / it.compared)) for it in some]
            return table(["feature", "rows that differ"], lines, styles=["opened" * (it is chosen) for it in some])

        worst, rest = group[: values.SHOWN_ROWS], group[values.SHOWN_ROWS :]
        return [
            self._reach([it.config for it in group], "would have other values in training"),
            columns(
                section("Worst features", listing(worst), _more_features(rest, listing, place)),
                tag(
                    "div.examples", section(["Rows of ", self._version(config)], self.logged_rows(config, rows, place))
                ),
            ),
            self._rollbacks([config]),
            self.opened_among(config, rows, place),
        ]

    def _shadow(self, found: Comparison) -> list[object]:
        name = found.release.feature
        history = History(self.registry.history(name))
        release = history.of(found.release.config) or found.release
        title = tag("div.title", badge(release.state), " ", tag("b", name), " ", tag("span.soft", f"#{release.id}"))
        control = None
        if release.state == records.SHADOW:
            control = releases.shadow_buttons(history, release)
        elif release.state == records.LIVE:
            control = releases.rollback_button(self.registry, history)
        return [
            title,
            caution(release.reason) if release.state == records.REJECTED else None,
            map(caution, self.state.releasing.waiting_hints([release.lane] if release == history.waiting else [])),
            shadow_traffic.show(self, found, history, fold_rows=True),
            None if self.why_left_behind() else control,
        ]

    def _reach(self, configs: Iterable[Config], what: str) -> Markup:
        names = {config.name for config in configs}
        models = [model.name for model in self.registry.models() if not names.isdisjoint(model.features)]
        fed = ["Models affected: ", listed(models), "."] if models else "No model is affected."
        return tag("div.reach", note(f"{counted(len(names), 'feature')} {what}. ", fed))

    def _rollbacks(self, configs: Iterable[Config]) -> list[Markup]:
        """Only of a version that is still live. A rollback would otherwise withdraw one that is not shown here."""
        lines = []
        for config in () if self.why_left_behind() else configs:
            history = History(self.registry.history(config.name))
            if not history.live or history.live.digest != config.digest:
                now = f"#{history.live.id} is live now" if history.live else "none is live now"
                lines.append(note(f"These rows of {config.name} are of another version, and {now}."))
            elif control := releases.rollback_button(self.registry, history):
                lines.append(tag("div.withdrawal.only-live", tag("span", config.name), control))
        return lines

    def _served(self, config: Config) -> list[LoggedRow]:
        rows = self._traffic.findings.last_rows.served_by(config)
        return [LoggedRow(request, {"served": value}) for request, value in rows]

    def _link(self, config: Config, place: str) -> Markup:
        return button(config.name, "feature", f"{config.name} {place}", style="link")

    def _version(self, config: Config) -> Markup:
        return join([config.name, " ", tag("span.soft", f"#{self._traffic.findings.releases[config.digest]}")])

    def _remembered(self, key: object, draw: Callable[[], Markup]) -> Markup:
        return values.remembered(self._traffic.audit, key, draw)


def _title(problem: Problem) -> Markup:
    if (cause := problem.cause) and problem.is_named_by_drift:
        kind, what = "drift", f"{cause.input} {_WHAT_HAPPENED[cause.change.kind]}"
        when = "" if cause.change.since is None else f"since {_moment(cause.change.since)} UTC"
    else:
        worst, *others = problem.mismatches
        kind = "mismatch"
        what = f"{worst.input} {_WHAT_HAPPENED[worst.cause]}" if worst.input else "Values differ, for no known reason"
        when = f"in {'up to ' if others else ''}{percent(worst.rows / worst.compared)} of rows"
    return join([badge("fail" if problem.is_sure else "warn", kind), " ", tag("b", what), " ", tag("span.soft", when)])


def _more_features(rest: Sequence[T], draw: Callable[[Sequence[T]], Markup], key: str) -> Markup | None:
    return folded(f"and {counted(len(rest), 'more feature')}", bounded(rest, draw), key=key) if rest else None


def _worst_shadow(found: Comparison) -> tuple[object, ...]:
    return not found.failed, -found.differing / max(found.rows, 1), found.release.feature


def _reference(move: Move) -> str:
    """Earlier traffic is the easier to read, if it shows the move at all."""
    return EARLIER if EARLIER in move.shifts and move.shifts[EARLIER].score > THRESHOLD else move.against


def _nulls(move: Move) -> str:
    return " → ".join(dict.fromkeys(map(percent, [move.shift.nulls_before, move.shift.nulls_now])))


def _bar(share: float) -> Markup:
    return tag("span.value", tag("span.bar", tag("span", style=f"width: {share:.0%}")), percent(share))


def _moment(nanoseconds: int) -> str:
    return f"{pd.Timestamp(nanoseconds):%b %d %H:%M}"
