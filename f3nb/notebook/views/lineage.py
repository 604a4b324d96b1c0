"""The paths from columns through some live features to models, as a picture and a list."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from markupsafe import Markup

from f3nb.notebook.finding import Finder, Found, query_for, words_of
from f3nb.notebook.views import graph, plain
from f3nb.notebook.views.graph import Box
from f3nb.notebook.views.listing import link
from f3nb.notebook.views.markup import button, first_of, join, note, shortened, table, tag
from f3nb.phrases import counted, some
from f3nb.release.lineage import Input

T = TypeVar("T")

# Of each kind. One more box stands for the others.
_MOST_BOXES = 8
_MOST_NAMED = 4
_MOST_LINES = 50
_HEADINGS = ("if this goes", "these features break", "models", "owners")


class Lineage:
    def __init__(self, finder: Finder, found: Found, query: str) -> None:
        self._finder, self._found, self._query = finder, found, query.strip()
        # What a model depends on matters most, so it is the last to be left out.
        self._features = sorted(
            (name for name in found.names if name in finder.snapshot.configs), key=lambda name: not self._models([name])
        )
        readers: dict[Input, list[str]] = defaultdict(list)
        for name in self._features:
            for each in self._inputs(name):
                readers[each].append(name)
        self._readers = dict(sorted(readers.items(), key=lambda item: (-len(item[1]), str(item[0]))))
        self.length = len(readers)

    def html(self, most: int, *, interactive: bool) -> Markup:
        rows = [
            (
                search_links("column", [str(read)], "trace"),
                self._feature_links(read, names),
                search_links("model", self._models(names), "trace", _MOST_NAMED) or tag("span.soft", "none"),
                search_links("owner", self._owners(names), "trace", _MOST_NAMED),
            )
            for read, names in list(self._readers.items())[:most]
        ]
        listed = tag("div.section.paths", table(_HEADINGS, rows)) if rows else None
        picture = self._picture(interactive) if self._features else None
        return join([tag("div.section", note(self._summary())), picture, listed])

    def text(self) -> str:
        rows = [
            (str(read), some(names, _MOST_NAMED), some(self._models(names)) or "none", some(self._owners(names)))
            for read, names in list(self._readers.items())[:_MOST_LINES]
        ]
        more = [f"  and {self.length - len(rows):,} more"] if self.length > len(rows) else []
        return "\n".join([self._summary(), *([plain.grid([_HEADINGS, *rows])] if rows else []), *more])

    def _summary(self) -> str:
        counts = counted(self.length, "column"), counted(len(self._features), "feature")
        flow = " → ".join([*counts, counted(len(self._models(self._features)), "model")])
        is_whole = len(words_of(self._query)) <= (self._found.inputs is not None)
        return flow if is_whole else f"{flow}. Features that the search leaves out may read these columns too."

    def _inputs(self, name: str) -> list[Input]:
        wanted, inputs = self._found.inputs, self._finder.inputs(name)
        return inputs if wanted is None else [each for each in inputs if each in wanted]

    def _models(self, names: Iterable[str]) -> list[str]:
        """Those that consume most of these features come first."""
        wanted, of = self._found.models, self._finder.models
        return _commonest(model for name in names for model in of.get(name, ()) if wanted is None or model in wanted)

    def _owners(self, names: Iterable[str]) -> list[str]:
        return _commonest(filter(None, map(self._finder.owner, names)))

    def _feature_links(self, read: Input, names: Sequence[str]) -> Markup:
        links = Markup(", ").join(map(link, names[:_MOST_NAMED]))
        if len(names) <= _MOST_NAMED:
            return links
        column = query_for("column", str(read))
        narrowed = self._query if column in self._query.split() else f"{self._query} {column}".strip()
        return join([links, " … ", button(f"all {len(names):,}", "features", narrowed, style="link")])

    def _picture(self, interactive: bool) -> Markup:
        def column(read: Input) -> Box:
            return Box(read.column, read.source or "request", "new", "trace", query_for("column", str(read)))

        def feature(name: str) -> Box:
            return Box(name, self._finder.owner(name) or "no owner", "live", "card", name)

        def model(name: str) -> Box:
            return Box(name, "model", "shared", "trace", query_for("model", name))

        features = _boxes(self._features, feature, "features", "live", "features", self._query)
        drawn = [each for name in self._features[:_MOST_BOXES] for each in self._inputs(name)]
        columns = _boxes(list(dict.fromkeys([*_commonest(drawn), *self._readers])), column, "columns", "new")
        models = _boxes(self._models(self._features), model, "models", "shared")
        edges = [(columns[read], features[name]) for read, names in self._readers.items() for name in names]
        edges += [(features[name], models[each]) for name in self._features for each in self._models([name])]
        ranks = [list(dict.fromkeys(boxes.values())) for boxes in (columns, features, models)]
        return graph.flow(ranks, dict.fromkeys(edges), "The lineage of the features", interactive=interactive)


def search_links(field: str, values: Sequence[str], action: str, most: int = 8) -> Markup:
    """Each searches for the features that have it."""

    def links(shown: Sequence[str]) -> Markup:
        return Markup(", ").join(
            button(shortened(value, 80), action, query_for(field, value), style="link") for value in shown
        )

    listed = values[: 5 * most]
    beyond = tag("span.soft", f" ({len(values) - len(listed):,} not listed)") if len(values) > len(listed) else None
    return join([first_of(listed, most, links, key=" ".join(listed[:most])), beyond])


def _boxes(items: Sequence[T], box: Callable[[T], Box], kind: str, style: str, *click: str) -> dict[T, Box]:
    most = len(items) if len(items) <= _MOST_BOXES + 1 else _MOST_BOXES
    rest = Box(f"and {len(items) - most:,} more", kind, f"{style} rest", *click)
    return {item: box(item) if place < most else rest for place, item in enumerate(items)}


def _commonest(values: Iterable[T]) -> list[T]:
    return [value for value, _ in Counter(values).most_common()]
