"""`%f3search`: gain against cost, and a table whose picked rows become drafts or a cell."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.notebook import search_cells
from f3nb.notebook.state import State
from f3nb.notebook.views import charts, listing, plain
from f3nb.notebook.views.card import Card
from f3nb.notebook.views.markup import badge, button, caution, command, first_of, folded, join, note, table, tag
from f3nb.notebook.views.view import guarded
from f3nb.phrases import counted
from f3nb.searching import Search
from f3nb.searching.result import leak_lines, summary

_HEADINGS = ("", "feature", "gain", "added cost", "state", "what it is")
_LEGEND = (
    "Gain is the share of the loss that a feature removes on later requests, beside the baseline and the rows above. "
    "Added cost is what the cost check would charge beside those and what is live."
)
_NOTHING = "Try other sources, more requests, a longer budget or a higher max_cost."
_MOST_LEAKS = 3


class _RowCard(Card):
    """Its feature may never have been a draft."""

    def _unreleased_badge(self) -> Markup:
        return badge("draft", "proposed") if self._is_only_proposed() else super()._unreleased_badge()

    def _cautions(self, names: Callable[[Sequence[str]], str]) -> list[list[str]]:
        return [] if self._is_only_proposed() else super()._cautions(names)

    def _release_tab(self) -> Markup:
        way = note("To queue it, go back and make a draft of its row.") if self._is_only_proposed() else None
        return join([way, super()._release_tab()])

    def _is_only_proposed(self) -> bool:
        return not (self._is_the_draft() or self.state.releasing.release_of(self.config))


class Found(listing.Listing):
    card_class = _RowCard

    def __init__(self, state: State, search: Search, code: str, variables: Mapping[str, Any]) -> None:
        """`code` is what the notebook calls the search."""
        super().__init__(state, "All that was found")
        self._search, self._variables, self._line = search, variables, f"%f3search {shlex.quote(code)}"
        self._picked, self._shows_cell = frozenset[str](), False
        self._numbers = {name: number for number, name in enumerate(search.features, 1)}

    def config_of(self, name: str) -> Config:
        return search_cells.config_of(self.state, self._search, name)

    def head(self) -> Markup:
        title = tag("div.title", tag("b", f"Search for {self._search._label!r}"))
        leaks = first_of(leak_lines(self._search), _MOST_LEAKS, lambda lines: list(map(caution, lines)), key="leaks")
        return join([title, note(" ".join(summary(self._search))), leaks])

    def body(self) -> Markup:
        return self._body(interactive=True)

    def saved(self) -> Markup:
        return self._body(interactive=False)

    def text(self) -> str:
        lines, report = [*summary(self._search), *leak_lines(self._search)], self._search.report
        if report.empty:
            return "\n".join([*lines, _NOTHING])
        rows = [
            (self._numbers[it.feature], it.feature, *_figures(it), " ".join(self._state_of(it.feature)))
            for it in report.itertuples()
        ]
        headings, *grid = plain.grid([_HEADINGS[:-1], *rows]).split("\n")
        lines.append(headings)
        for row, sentence in zip(grid, report.sentence, strict=True):
            lines += [row, " " * headings.index("feature") + "  " + _first_line(sentence)]
        return "\n".join([*lines, f"{self._line} --draft ROW... makes drafts, and --cell ROW... a cell."])

    def on_pick(self, name: str) -> None:
        self._picked ^= {name}

    def on_pick_all(self, wanted: str) -> None:
        self._picked = frozenset(self._numbers if wanted == "all" else ())

    def on_drafts(self, names: str) -> str:
        return search_cells.make_drafts(self.state, self._search, names.split())

    def on_cell(self, wanted: str) -> None:
        self._shows_cell = wanted == "show"

    def _state_of(self, name: str) -> tuple[str, ...]:
        """Live or a draft, if either, and under which other name: a family puts its own before each."""
        wanted = self._search._found[name].config.id
        for state, known in [("live", self.state.releasing.live()), ("draft", self.state.drafts.features)]:
            if names := [each for each, config in known.configs.items() if config.id == wanted]:
                return (state,) if name in names else (state, f"as {names[0]}")
        return ()

    def _body(self, *, interactive: bool) -> Markup:
        if (report := self._search.report).empty:
            return note(_NOTHING)
        picture = charts.gain_against_cost(report.gain, report.added_cost, report.feature.isin(self._picked))
        rows = [self._row(it, interactive) for it in report.itertuples()]
        styles = ["opened" * (name in self._picked) for name in self._numbers]
        members = tag("div.members.found", table(_HEADINGS, rows, right=(2, 3), styles=styles))
        return join([tag("div.section", picture), members, note(_LEGEND), self._actions() if interactive else None])

    def _row(self, it: Any, interactive: bool) -> list[object]:
        name, number, is_picked = it.feature, self._numbers[it.feature], it.feature in self._picked
        # A long name breaks between its words.
        broken = tag("span", Markup("_<wbr>").join(name.split("_")))
        first: list[object] = [number, broken]
        if interactive:
            checked = str(is_picked).lower()
            box = button(number, "pick", name, style="pick", role="checkbox", aria_checked=checked, aria_label=name)
            first = [box, listing.link(name, broken)]
        state, *other_name = self._state_of(name) or [""]
        mark = tag("span", badge(state), title=" ".join([state, *other_name])) if state else None
        more = [note(line) for line in it.sentence.split("\n")[1:]]
        words = folded(_first_line(it.sentence), more, tag("pre.code", self._python(it)), key=name)
        return [*first, *_figures(it), mark, words]

    def _python(self, row: Any) -> str:
        """With the notebook's variables if they hold the sources, which the report calls by their names."""
        try:
            return search_cells.cell(self._search, [row.feature], self._variables).partition("\n")[2]
        except F3Error:
            return str(row.python)

    def _actions(self) -> Markup:
        names = [name for name in self._numbers if name in self._picked]
        wanted = "none" if len(names) == len(self._numbers) else "all"
        every = button(f"Pick {wanted}", "pick_all", wanted, style="link")
        if not names:
            return tag("div.command", every, tag("span.soft", "or some rows, to make drafts or a cell of them."))
        rows = "*" if wanted == "none" else " ".join(str(self._numbers[name]) for name in names)
        drafts = button(f"Make {counted(len(names), 'draft')}", "drafts", " ".join(names), style="button.primary")
        verb = "hide" if self._shows_cell else "show"
        return join(
            [
                tag("div.command", every),
                command(drafts, f"{self._line} --draft {rows}"),
                command(button(f"{verb.capitalize()} the cell", "cell", verb), f"{self._line} --cell {rows}"),
                guarded(lambda: self._cell(names)) if self._shows_cell else None,
            ]
        )

    def _cell(self, names: Sequence[str]) -> Markup:
        return tag("pre.code.whole", search_cells.cell(self._search, names, self._variables))


def _figures(row: Any) -> tuple[str, str]:
    return f"{row.gain:.2%}", f"{row.added_cost:,}"


def _first_line(sentence: str) -> str:
    return sentence.partition("\n")[0]
