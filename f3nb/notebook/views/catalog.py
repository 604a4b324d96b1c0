"""`%f3catalog`: the live features that match a search, and their lineage."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir import wording
from f3nb.ir.config import Config
from f3nb.ir.text import Names
from f3nb.notebook.finding import MOST_WORDS, Finder, Found, words_of
from f3nb.notebook.sharing import line_to_use
from f3nb.notebook.state import State
from f3nb.notebook.views import plain
from f3nb.notebook.views.lineage import Lineage, search_links
from f3nb.notebook.views.listing import Listing, link
from f3nb.notebook.views.markup import badge, button, caution, command, join, note, problem, search_box, shortened, tag
from f3nb.phrases import counted, some
from f3nb.release import records
from f3nb.release.histories import Change, latest_changes

_ROWS_AT_FIRST, _MOST_ROWS = 10, 160
_MOST_RELEASES = 5
_MOST_CHARACTERS = 400


class _Entry(NamedTuple):
    name: str
    # None if it cannot be loaded. The sentence then says why.
    config: Config | None
    sentence: list[str]
    reads: list[str]
    models: list[str]
    related: dict[str, list[str]]
    history: list[Change]


class CatalogView(Listing):
    """It follows whichever registry the notebook has, since nothing in it changes a release."""

    def __init__(self, state: State, query: str = "", tab: str = "features") -> None:
        super().__init__(state, "Catalog")
        self.tab = tab
        self._searched: tuple[Finder, str, Found] | None = None
        self._links_followed = 0
        self.on_find(query)

    def tabs(self) -> Mapping[str, str]:
        return {"features": "Features", "lineage": "Lineage"}

    def head(self) -> Markup:
        title = tag("div.title", tag("b", "Catalog"), " ", self._tally(), " ", tag("span.soft", self._location()))
        hint = "Name, owner, column, model or words"
        search = search_box("find", self._query, hint, "Find", live=self._links_followed)
        code = " ".join(filter(None, ["%f3catalog", self._query.strip(), "--lineage" * (self.tab == "lineage")]))
        return join([title, map(caution, self._cautions()), command(search, code)])

    def body(self) -> Markup:
        return self._body(interactive=True)

    def saved(self) -> Markup:
        return self._body(interactive=False)

    def text(self) -> str:
        lines = [": ".join(filter(None, [self._location(), self._tally()])), *self._cautions()]
        if not (names := self._found().names):
            lines.append(self._why_none())
        elif self.tab == "lineage":
            lines.append(self._lineage().text())
        else:
            lines += map(_as_text, self._entries())
            if len(names) > self._most:
                lines.append(f"\nand {len(names) - self._most:,} more: {some(names[self._most :], 40)}")
        return "\n".join(lines)

    def config_of(self, name: str) -> Config:
        if config := self.state.releasing.live().configs.get(name):
            return config
        raise F3Error(self._finder().snapshot.failures.get(name, f"{name} is no longer live."))

    def on_find(self, query: str) -> None:
        if len(words_of(query)) > MOST_WORDS:
            raise F3Error(f"A search takes up to {MOST_WORDS} words. Keep the most telling ones.")
        self._query, self._most = query, _ROWS_AT_FIRST

    def on_features(self, query: str) -> None:
        self._follow(query, "features")

    def on_trace(self, query: str) -> None:
        self._follow(query, "lineage")

    def on_longer(self, _: str) -> None:
        self._most = min(2 * self._most, _MOST_ROWS)

    def _follow(self, query: str, tab: str) -> None:
        self.on_find(query)
        self.tab = tab
        self._links_followed += 1

    def _finder(self) -> Finder:
        return self.state.releasing.finder()

    def _found(self) -> Found:
        finder = self._finder()
        if self._searched is None or self._searched[:2] != (finder, self._query):
            self._searched = finder, self._query, finder.find(self._query)
        return self._searched[2]

    def _lineage(self) -> Lineage:
        return Lineage(self._finder(), self._found(), self._query)

    def _location(self) -> str:
        return self.state.releasing.location if self.state.releasing.existing else ""

    def _tally(self) -> str:
        total = counted(len(self._finder().snapshot.releases), "live feature")
        return f"{len(self._found().names):,} of {total}" if words_of(self._query) else total

    def _cautions(self) -> list[str]:
        if failed := list(self._finder().snapshot.failures):
            return [f"Cannot be loaded, so found only by name or model, and missing from the lineage: {some(failed)}."]
        return []

    def _why_none(self) -> str:
        finder = self._finder()
        if not finder.snapshot.releases:
            start = "Nothing is live yet." if self.state.releasing.existing else "There is no registry yet."
            return f"{start} Release a feature with %f3queue NAME, or choose your team's with %f3registry LOCATION."
        said = [
            f"No live feature matches {shortened(word, 80)!r}." + (f" Did you mean {near!r}?" if near else "")
            for word, near in finder.unknown(self._query).items()
        ]
        if not said:
            return "Each word matches some feature, but no feature matches them all. Leave one out."
        return " ".join([*said, "Search by name, description, owner, source, column or model. Drafts are not listed."])

    def _body(self, *, interactive: bool) -> Markup:
        if not (names := self._found().names):
            return tag("div.section", note(self._why_none()))
        if self.tab == "lineage":
            lineage = self._lineage()
            return join([lineage.html(self._most, interactive=interactive), self._more(lineage.length)])
        entries = [_as_html(entry, is_open=len(names) == 1) for entry in self._entries()]
        return join([tag("div", entries), self._more(len(names))])

    def _more(self, total: int) -> Markup | None:
        if total <= self._most:
            return None
        left = f"and {total - self._most:,} more"
        return note(button(left, "longer", style="link") if self._most < _MOST_ROWS else f"{left}. Type more words.")

    def _entries(self) -> list[_Entry]:
        shown, names = self._found().names[: self._most], self.state.names()
        finder, live = self._finder(), self.state.releasing.live()
        histories = latest_changes(self.state.releasing.registry, shown, _MOST_RELEASES)
        entries = []
        for name in shown:
            config = live.configs.get(name)
            sentence = _sentence(config, names) if config else [finder.snapshot.failures.get(name, "")]
            related = {"Same as": live.twins(config), "Built on it": live.built_on(config.id)} if config else {}
            reads, models = list(map(str, finder.inputs(name))), finder.models.get(name, [])
            entries.append(_Entry(name, config, sentence, reads, models, related, histories.get(name, [])))
        return entries


def _sentence(config: Config, names: Names) -> list[str]:
    return [_cut(line) for line in wording.sentence(config.nodes[-1], names).split("\n")]


def _as_html(entry: _Entry, *, is_open: bool) -> Markup:
    name, config = entry.name, entry.config
    title = [tag("b", link(name) if config else name), " "]
    if config:
        owner = search_links("owner", [config.owner], "features") if config.owner else "no owner"
        title += [tag("span.soft", owner, f" · {config.type}"), " "]
    if entry.models:
        title.append(tag("span.soft.consumers", "used by ", search_links("model", entry.models, "features")))
    if config is None:
        meaning = [problem(entry.sentence[0])]
    elif config.description:
        meaning = [tag("p", _cut(config.description)), tag("p.note", entry.sentence[0])]
    else:
        meaning = [tag("p", entry.sentence[0])]
    details = [
        [tag("p.note", line) for line in entry.sentence[1:]],
        _fact("Reads", search_links("column", entry.reads, "trace", 12)) if entry.reads else None,
        [_fact(how, search_links("name", names, "features")) for how, names in entry.related.items() if names],
        _fact("To use it", tag("code.equivalent", line_to_use(name))) if config else None,
        _fact("History", join(map(_step, entry.history))),
    ]
    summary = tag("summary", _since(entry.history))
    more = tag("details.folded", summary, details, data_key=f"{name} {is_open}", open=is_open)
    return tag("div.entry", tag("div.title", title), meaning, more)


def _as_text(entry: _Entry) -> str:
    config = entry.config
    title = f"{entry.name}  {config.type}  {_cut(config.owner) or 'no owner'}" if config else entry.name
    facts = {"Reads": entry.reads, "Models": entry.models, **entry.related}
    lines = [config.description if config else "", *entry.sentence]
    lines += [f"{how}: {some(names, 12)}" for how, names in facts.items() if names]
    lines += [f"To use it: {line_to_use(entry.name)}"] if config else []
    steps = [(f"#{each.release}", each.state.replace("_", " "), _when(each), _who(each)) for each in entry.history]
    said = textwrap.indent("\n".join(map(_cut, filter(None, lines))), "  ")
    return f"\n{title}\n{said}\n{plain.grid(steps)}"


def _since(history: Sequence[Change]) -> str:
    live = next((each for each in history if each.state == records.LIVE), None)
    if live is None:
        return "No longer live"
    waiting = [f"#{each.release} is {each.state}" for each in history if each.state in records.UNFINISHED]
    shadow = [f"#{each.release} is its shadow" for each in history if each.state == records.SHADOW]
    since = f"Live since {live.at.astimezone():%Y-%m-%d}, by {shortened(live.author, 60)}"
    return " · ".join([since, counted(live.among, "release"), *shadow, *waiting])


def _who(change: Change) -> str:
    """A worker acts for the author, but whoever takes a release back is someone to ask."""
    is_by_hand = change.state in (records.ROLLED_BACK, records.RETIRED) or change.reason.startswith(records.RESTORED)
    return _cut(f"by {change.author}. {f'{change.actor}: ' * is_by_hand}{change.reason}".removesuffix(". "))


def _step(change: Change) -> Markup:
    parts = f"#{change.release}", badge(change.state), _when(change), _who(change)
    return tag("div.step", [[tag("span", part), " "] for part in parts])


def _fact(title: str, content: Markup) -> Markup:
    return tag("div.fact", tag("span.soft", title), " ", tag("div", content))


def _when(change: Change) -> str:
    return f"{change.at.astimezone():%Y-%m-%d %H:%M}"


def _cut(text: str) -> str:
    return shortened(" ".join(text.split()), _MOST_CHARACTERS)
