"""A family's card: a table of its members, to sort, filter and queue."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from markupsafe import Markup

from f3nb.ir.config import Config
from f3nb.notebook import queuing
from f3nb.notebook.cell_runs import CellRun
from f3nb.notebook.member_rows import Row, ordered, rows_of
from f3nb.notebook.releasing import Seen
from f3nb.notebook.state import State
from f3nb.notebook.survey import ALIKE, Survey
from f3nb.notebook.views import listing, plain
from f3nb.notebook.views.markup import (
    badge,
    button,
    caution,
    command,
    folded,
    join,
    note,
    percent,
    search_box,
    shortened,
    table,
    tag,
)
from f3nb.phrases import counted
from f3nb.release import records

T = TypeVar("T")

_ROWS_AT_FIRST = 200
_MOST_REMARK = 160
_MOST_NAMES_IN_LINE = 4


class Family(listing.Listing):
    def __init__(self, state: State, run: CellRun) -> None:
        super().__init__(state, f"All of {run.name}")
        self._run, self._most = run, _ROWS_AT_FIRST
        self._order, self._is_reversed, self._hides_repeats = "", False, False
        # Copies of the view share these. Each holds one entry, under what it depends on.
        self._surveys: dict[object, Survey] = {}
        self._all_rows: dict[object, list[Row]] = {}
        self._tables: dict[object, Markup] = {}

    def config_of(self, name: str) -> Config:
        return self._run.configs[name]

    def head(self) -> Markup:
        first = next(iter(self._run.configs.values()))
        states = Counter(row.state for row in self._rows())
        badges = [[badge(state, _tally(count, state)), " "] for state, count in states.items()]
        facts = f"{first.owner} · " * bool(first.owner) + f"a family of {len(self._run.configs):,}"
        return join(
            [
                tag("div.title", tag("b", self._run.name), " ", badges, tag("span.soft", facts)),
                tag("p", first.description) if first.description else None,
                note(self._summary()),
                map(caution, self._cautions()),
            ]
        )

    def body(self) -> Markup:
        rows = self._chosen()
        return join([self._filters(), self._table(rows), self._queue_button(rows), self._legend()])

    def saved(self) -> Markup:
        return join([tag("div.section", self._table(self._chosen())), self._legend()])

    def text(self) -> str:
        rows, description = self._rows(), next(iter(self._run.configs.values())).description
        cells = [(row.name, *self._figures(row), row.state_words, row.remarks) for row in rows[: self._most]]
        lines = [f"{self._run.name}  a family of {len(rows):,}", description, self._summary(), *self._cautions()]
        lines.append(plain.grid([list(self._headings().values()), *cells]))
        lines.append(f"  and {len(rows) - len(cells):,} more" if len(rows) > len(cells) else "")
        return "\n".join(filter(None, lines))

    def on_sort(self, column: str) -> None:
        self._order, self._is_reversed = column, column == self._order and not self._is_reversed

    def on_filter(self, _: str) -> None:
        """The text is among the inputs."""

    def on_repeats(self, wanted: str) -> None:
        self._hides_repeats = wanted == "hide"

    def on_rest(self, _: str) -> None:
        self._most *= 2

    def on_queue_members(self, argument: str) -> str:
        """Each member comes with the releases that it was drawn beside."""
        seen = {name: Seen(int(live), int(waiting)) for name, live, waiting in map(str.split, argument.split(","))}
        stale = [name for name in seen if not self.state.drafts.holds(self._run.configs[name])]
        current = {name: each for name, each in seen.items() if name not in stale}
        queued = queuing.queue(self.state, current, queuing.How())
        notes = [f"{name}: not queued, as it is no longer the notebook's version." for name in stale]
        return "\n".join([*queuing.outcomes(queued.releases), *queuing.grouped([*notes, *queued.notes])])

    def _survey(self) -> Survey:
        key = self.state.sample, *[source.serial for source in self.state.sources().values()]
        return _remembered(self._surveys, key, lambda: Survey(self.state, list(self._run.configs.values())))

    def _rows(self) -> list[Row]:
        survey = self._survey()
        key = survey, *self.state.stamp()
        return _remembered(self._all_rows, key, lambda: [*rows_of(self.state, survey.members)])

    def _chosen(self) -> list[Row]:
        words = self.inputs.get("filter", "").lower().split()
        rows = [row for row in self._rows() if all(map(row.matches, words))]
        rows = [row for row in rows if not (self._hides_repeats and row.member.repeats)]
        return ordered(rows, self._order, reverse=self._is_reversed) if self._order else rows

    def _summary(self) -> str:
        survey, live = self._survey(), self.state.releasing.live().users
        nodes = {node.id for config in self._run.configs.values() for node in config.nodes}
        running, failing = sum(each in live for each in nodes), sum(bool(it.problem) for it in survey.members.values())
        parts = [
            f"{running:,} of {len(nodes):,} nodes already run in production; ",
            f"together these add {len(nodes) - running:,}, at a cost of {survey.added_cost(live):,}.",
            f" Tried on {' and '.join(map(str, survey.requests))}." if survey.requests else "",
            f" {failing:,} cannot run." if failing else "",
        ]
        return "".join(parts)

    def _cautions(self) -> list[str]:
        lanes = {row.history.waiting.lane for row in self._rows() if row.history.waiting}
        return [*self.state.releasing.waiting_hints(lanes), *self.state.drafts.hidden_by(self._run)]

    def _filters(self) -> Markup:
        text, hint = self.inputs.get("filter", ""), "Filter by name, pattern, state or remark"
        field = search_box("filter", text, hint, hint)
        count, verb = sum(bool(row.member.repeats) for row in self._rows()), "show" if self._hides_repeats else "hide"
        switch = button(f"{verb.capitalize()} {counted(count, 'near-duplicate')}", "repeats", verb, style="link")
        return tag("div.toolbar", field, switch if count else None)

    def _headings(self) -> dict[str, str]:
        label, metrics = self.state.sample and self.state.sample.label, self._metrics()
        power = {"power": f"{next(iter(metrics)) if len(metrics) == 1 else 'power'} for {label}"} if label else {}
        return {
            "name": "feature",
            "null": "null",
            **power,
            "cost": "added cost",
            "state": "state",
            "remarks": "remarks",
        }

    def _metrics(self) -> set[str]:
        return {member.power.metric for member in self._survey().members.values() if member.power}

    def _figures(self, row: Row) -> list[str]:
        member, cells = row.member, []
        cells.append("" if member.null_share is None else percent(member.null_share))
        if self.state.sample and self.state.sample.label:
            of = f"{member.measure}: " if member.measure else ""
            cells.append(f"{of}{member.power.value:.3f}" if member.power else "")
        return [*cells, "" if row.cost is None else f"{row.cost:,}"]

    def _table(self, rows: Sequence[Row]) -> Markup:
        key = self._order, self._is_reversed, self._most, *rows
        return _remembered(self._tables, key, lambda: self._draw(rows))

    def _draw(self, rows: Sequence[Row]) -> Markup:
        if not rows:
            return note("No member matches.")
        headings = [self._sorter(column, title) for column, title in self._headings().items()]
        cells = [
            (listing.link(row.name), *self._figures(row), badge(row.state, row.state_words), _remarks(row))
            for row in rows[: self._most]
        ]
        left = len(rows) - len(cells)
        more = note(button(f"and {left:,} more", "rest", style="link")) if left else None
        return join([tag("div.members", table(headings, cells, right=range(1, len(headings) - 2))), more])

    def _sorter(self, column: str, title: str) -> Markup:
        falls = (column in ("null", "power", "cost")) != self._is_reversed
        arrow = (" ▼" if falls else " ▲") if column == self._order else ""
        return button(title + arrow, "sort", column, style="sorter", title="Sort by this")

    def _queue_button(self, chosen: Sequence[Row]) -> Markup | None:
        if not (rows := [row for row in chosen if row.can_queue]):
            return None
        seen = ",".join(f"{row.name} {row.history.seen.live} {row.history.seen.waiting}" for row in rows)
        control = button(f"Queue {len(rows):,}", "queue_members", seen, style="button.primary")
        live, waiting = (sum(map(bool, ids)) for ids in zip(*[row.history.seen for row in rows], strict=True))
        replaced = [f"{count:,} {what}" for count, what in [(live, "live"), (waiting, "waiting")] if count]
        controls = [control, tag("span", f"replaces {' and '.join(replaced)}") if replaced else None]
        names = [self._whole()] if len(chosen) == len(self._run.configs) else [row.name for row in rows]
        code = f"%f3queue {' '.join(names)}"
        if len(names) <= _MOST_NAMES_IN_LINE:
            return command(controls, code)
        return tag("div.command", controls, folded("as code", tag("code.equivalent", code), key="code"))

    def _whole(self) -> str:
        """The pattern, unless it would take in other drafts."""
        others = (name for name in self.state.drafts if name not in self._run.configs)
        return (
            self._run.name if any(name.startswith(f"{self._run.name}_") for name in others) else f"{self._run.name}_*"
        )

    def _legend(self) -> Markup:
        parts = ["Added cost is what the cost check charges a member released alone."]
        if any(row.member.repeats for row in self._rows()):
            parts.append(f"≈ is a rank correlation of {ALIKE} or more with an earlier member, = the same ID.")
        if not (self.state.sample and self.state.sample.label):
            parts.append("For each one's power, run %f3sample FRAME --label COLUMN.")
        return note(" ".join(parts))


def _remembered(held: dict[object, T], key: object, make: Callable[[], T]) -> T:
    if key not in held:
        held.clear()
        held[key] = make()
    return held[key]


def _tally(count: int, state: str) -> str:
    return counted(count, state) if state == "draft" else f"{count:,} {state.replace('_', ' ')}"


def _remarks(row: Row) -> Markup | None:
    if not row.remarks:
        return None
    tone = "fail" if row.member.problem or row.state == records.REJECTED else "warn"
    return tag(f"span.remark.{tone}", shortened(row.remarks, _MOST_REMARK))
