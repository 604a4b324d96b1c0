"""`%f3plan`: the shared plan. However large it is, only a chosen neighbourhood is drawn."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir import wording
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name, walk
from f3nb.ir.text import spell
from f3nb.notebook import hotspots
from f3nb.notebook.costs import Cost, Profiler, Ranking
from f3nb.notebook.sharing import FeatureSet
from f3nb.notebook.state import State
from f3nb.notebook.views import graph, plain, program, values
from f3nb.notebook.views.markup import (
    bounded,
    button,
    command,
    figures,
    first_of,
    folded,
    join,
    listed,
    note,
    percent,
    search_box,
    section,
    short_id,
    shortened,
    table,
    tag,
)
from f3nb.notebook.views.view import View, guarded
from f3nb.phrases import counted
from f3nb.plan import Plan
from f3nb.plan.listing import Instruction, listing

_MOST_MATCHES = 12
_MOST_READERS = 6
_MOST_NAMED = 3


class SharedPlan(View):
    """The plan is the one of the moment when the cell ran: drafts in the place of their live versions."""

    def __init__(self, state: State, names: Sequence[str] = (), find: str = "") -> None:
        super().__init__(state)
        sharing = state.sharing()
        configs = {name: state.config(name) for name in names} or {**sharing.live.configs, **sharing.drafts.configs}
        if not configs:
            raise F3Error("The plan is empty. Define a feature with %%f3feature NAME, or choose a %f3registry.")
        # By name, as in a registry, so that the ID depends neither on what is live nor on the order of the cells.
        configs = dict(sorted(configs.items()))
        self.tab, self._names, self._plan, self._features = "graph", names, Plan(configs), FeatureSet(configs)
        self._columns = state.names()
        self._nodes = {node.id: node for node in self._plan.nodes}
        self._profiler = Profiler(state, self._features)
        self._query, self._page = "", 0
        self._focus: Node | None = None
        self._selected: Node | None = None
        self.on_find(find)

    def tabs(self) -> Mapping[str, str]:
        titles = {"graph": "Graph", "shared": "Most shared", "costly": "Most costly"}
        return titles | {"instructions": "Instructions", "buffer": "Buffer"}

    def head(self) -> Markup:
        title = tag("div.title", tag("b", "Shared plan"), " ", tag("span.soft", short_id(self._plan.id)))
        search = search_box("find", self._query, "Find a feature, source, derived column or ID", "Find")
        code = shlex.join(["%f3plan", *self._names, *(["--find", self._query] if self._query else [])])
        return join([title, figures(self._figures), command(search, code), self._match_list()])

    def body(self) -> Markup:
        return guarded(getattr(self, f"_{self.tab}_tab"))

    def saved(self) -> Markup:
        return join([self._graph_tab(interactive=False), self._shared_tab()])

    def text(self) -> str:
        lines = [f"Plan {self._plan.id[:8]}: {', '.join(f'{value} {name}' for name, value in self._figures.items())}"]
        if self._query:
            found = plain.grid((node.id[:8], name) for name, node in self._matches[:_MOST_MATCHES])
            more = len(self._matches) - _MOST_MATCHES
            lines += ["Found:", found or "  nothing", *([f"  and {more:,} more"] if more > 0 else [])]
        shared = [
            (len(self._features.users[node.id]), node.id[:8], spell(node, names=self._columns))
            for node in self._most_shared()
        ]
        return "\n".join([*lines, "Most shared:", plain.grid(shared) or "  nothing"])

    def on_find(self, query: str) -> None:
        self._query = query.strip()
        self._matches = list(self._search(self._query)) if self._query else []
        self._focus = self._selected = self._matches[0][1] if self._matches else None
        # What the lists choose from.
        self._scope = walk(node for _, node in self._matches) if self._query else self._plan.nodes
        self._ranking: Ranking | None = None
        self._page = 0

    def on_focus(self, node_id: str) -> None:
        if not node_id:
            self.on_find("")
        self._focus = self._selected = self._nodes.get(node_id)
        self._page = 0
        if self.tab not in ("instructions", "buffer"):
            self.tab = "graph"

    def on_node(self, node_id: str) -> None:
        self._selected = self._nodes[node_id]

    def on_page(self, page: str) -> None:
        self._page = int(page)

    def on_tab(self, tab: str) -> None:
        super().on_tab(tab)
        self._page = 0

    @cached_property
    def _figures(self) -> dict[str, str]:
        alone, together = sum(len(config.nodes) for config in self._plan.configs.values()), len(self._nodes)
        return {
            "feature" if len(self._plan.features) == 1 else "features": f"{len(self._plan.features):,}",
            "nodes if each ran alone": f"{alone:,}",
            "nodes in the plan": f"{together:,}",
            "saved by sharing": percent(1 - together / alone),
        }

    def _most_shared(self) -> list[Node]:
        return hotspots.most_shared(self._scope, self._features)

    @cached_property
    def _listing(self) -> list[Instruction]:
        return listing(self._plan)

    def _search(self, query: str) -> Iterator[tuple[str, Node]]:
        wanted, configs = query.casefold(), self._plan.configs
        sources = [node for node in self._plan.nodes if node.family is Family.SOURCE]
        sources = [node for node in sources if wanted in source_name(node).casefold()]
        names = sorted((name for name in configs if wanted in name.casefold()), key=lambda name: name != query)
        exact_source = [node for node in sources if source_name(node) == query]
        yield from ((wording.label(node), node) for node in exact_source)
        yield from ((name, configs[name].nodes[-1]) for name in names)
        yield from ((wording.label(node), node) for node in sources if node not in exact_source)
        for node in self._plan.nodes:
            if node.id.startswith(wanted) or wanted in self._columns.get(node.id, "").casefold():
                yield self._caption(node), node
        readers = dict.fromkeys(name for node in sources for name in self._features.users[node.id])
        yield from ((name, configs[name].nodes[-1]) for name in readers if wanted not in name.casefold())

    def _match_list(self) -> Markup | None:
        if not self._query:
            return None
        if not self._matches:
            return note("No feature, source, derived column or ID matches.")
        narrow = " · type more to narrow it down" if len(self._matches) > _MOST_MATCHES else None
        return note(first_of(self._matches, _MOST_MATCHES, _links, key="matches"), narrow)

    def _readers(self) -> list[Node]:
        return [node for node in self._plan.nodes if self._focus.id in node.inputs] if self._focus else []

    def _neighbourhood(self) -> tuple[list[Node], str]:
        """The nodes to draw with everything under them, and what they are."""
        configs = self._plan.configs
        if self._focus is None:
            if sum(node.family is not Family.CONSTANT for node in self._plan.nodes) <= graph.MOST_NODES:
                return [config.nodes[-1] for config in configs.values()], "The whole plan"
            name = next((name for name in reversed(self.state.drafts) if name in configs), next(iter(configs)))
            return [configs[name].nodes[-1]], f"{name}. Search to see another part of the plan"
        readers = self._readers()
        if not readers:
            return [self._focus], f"{self._focus.id[:8]} and its inputs"
        shown = f"{_MOST_READERS} of its " if len(readers) > _MOST_READERS else "its "
        title = f"{self._focus.id[:8]}, its inputs and {shown}{counted(len(readers), 'reader')}"
        return [self._focus, *readers[:_MOST_READERS]], title

    def _graph_tab(self, interactive: bool = True) -> Markup:
        sharing, node, (ends, title) = self.state.sharing(), self._selected, self._neighbourhood()
        features = {config.id: name for name, config in self._plan.configs.items()}
        parts = [
            tag("div.section", note(title, ".")),
            graph.draw(
                ends,
                sharing,
                self._columns,
                features=features,
                selected=node.id if node else None,
                interactive=interactive,
            ),
        ]
        if others := [(self._caption(reader), reader) for reader in self._readers()[_MOST_READERS:]]:
            parts.append(folded(f"{counted(len(others), 'reader')} not drawn", bounded(others, _links), key="readers"))
        if node is not None:
            config = self._plan.configs[self._features.users[node.id][0]]
            parts.append(
                values.node_detail(node, sharing, self._columns, lambda: self.state.trial(config), explainable=False)
            )
            if node != self._focus:
                parts.append(command(button("Centre on it", "focus", node.id), f"%f3plan --find {node.id[:8]}"))
        return join(parts)

    def _shared_tab(self) -> Markup:
        rows = [
            (*self._named(node), f"{len(self._features.users[node.id]):,}", self._users(node))
            for node in self._most_shared()
        ]
        found = table(["ID", "computation", "features", "read by"], rows, right=[2]) if rows else None
        return section(
            "Computed once, read by several features", self._scope_note(), found or note("Nothing is shared.")
        )

    def _costly_tab(self) -> Markup:
        ranking = self._ranking = self._ranking or self._profiler.rank(self._scope, hotspots.MOST_LISTED)
        rows = [
            (self._users(cost.node), f"{cost.seconds * 1e6:,.2f}", *self._named(cost.node), _work(cost))
            for cost in ranking.costliest
        ]
        parts = [self._scope_note()]
        if rows:
            parts += [table(["features", "µs a request", "ID", "computation", "work"], rows, right=[1]), _how(ranking)]
        elif not ranking.total and self._scope:
            parts.append(note("There is no aggregate, lookup, text or list here, so it is all cheap arithmetic."))
        return join([tag("div.section", parts), self._not_measured(ranking), self._derived_costs()])

    def _not_measured(self, ranking: Ranking) -> Markup | None:
        by_reason: dict[str, list[str]] = {}
        for node, reason in ranking.failures.items():
            by_reason.setdefault(reason, []).extend(self._features.users[node.id])
        lines = [note(listed(list(dict.fromkeys(names)), _MOST_NAMED), ": ", why) for why, names in by_reason.items()]
        return section("Not measured", first_of(lines, _MOST_NAMED, join, key="unmeasured")) if lines else None

    def _scope_note(self) -> Markup | None:
        return note("Narrowed to what matches ", tag("code", self._query), ".") if self._query else None

    def _users(self, node: Node) -> Markup:
        """Those that match the search come first."""
        wanted = self._query.casefold()
        names = sorted(self._features.users[node.id], key=lambda name: wanted not in name.casefold())
        return listed(names, _MOST_NAMED, key=f"users {node.id}")

    def _derived_costs(self) -> Markup | None:
        def rows(nodes: Sequence[Node]) -> Markup:
            cells = [
                (self._users(node), *self._named(node), tag("span.value", node.operator.work), source_name(node))
                for node in nodes
            ]
            return table(["features", "ID", "computation", "work", "at each event of"], cells)

        if not (derived := hotspots.derived_by_cost(self._scope)):
            return None
        when = note("These are computed when events are indexed or appended, so they cost a request nothing.")
        return section("Derived values", when, first_of(derived, hotspots.MOST_LISTED, rows, key="derived"))

    def _instructions_tab(self) -> Markup:
        return program.instructions(self._steps(), self._nodes, self._columns, self._focus, self._page)

    def _buffer_tab(self) -> Markup:
        return program.buffer(self._steps(), self._plan.slots, self._focus, self._page)

    def _steps(self) -> Sequence[Instruction]:
        if self._focus is None:
            return self._listing
        if self._focus.is_derived:
            return listing(self._plan, self._focus)
        under = {node.id for node in walk([self._focus])}
        return [step for step in self._listing if step.node_id in under]

    def _named(self, node: Node) -> tuple[Markup, Markup]:
        return short_id(node.id), button(values.code(node, self._columns), "focus", node.id, style="link")

    def _caption(self, node: Node) -> str:
        return f"{node.id[:8]} {shortened(wording.label(node, self._columns), 30)}"


def _work(cost: Cost) -> Markup:
    work, unit = cost.node.operator.work, "events" if cost.node.operator.work else "items"
    size = None if cost.size is None else f"about {cost.size:,.{0 if cost.size >= 10 else 1}f} {unit}"
    return join([tag("div", work) if work else None, " ", tag("div.soft", size) if size else None])


def _how(ranking: Ranking) -> Markup:
    chosen = (
        f" {ranking.timed:,} of {ranking.total:,} were timed: for each operator, those found to read the most events "
        "or items on the sample. Search to time others."
    )
    return note(
        "Aggregates, lookups and operators on text and lists are timed in a backfill of the sample on one core, each "
        "without the others that it reads.",
        chosen if ranking.timed + len(ranking.failures) < ranking.total else None,
    )


def _links(named: Sequence[tuple[str, Node]]) -> Markup:
    return Markup(" · ").join(button(name, "focus", node.id, style="link") for name, node in named)
