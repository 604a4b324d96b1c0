"""`%f3plan`: the shared plan. However large it is, only a chosen neighbourhood is drawn."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir import wording
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.text import spell
from f3nb.notebook import hotspots
from f3nb.notebook.sharing import Catalog
from f3nb.notebook.state import State
from f3nb.notebook.views import graph, plain, program, values
from f3nb.notebook.views.markup import (
    bounded,
    button,
    command,
    counted,
    figures,
    first_of,
    folded,
    join,
    note,
    percent,
    section,
    short_id,
    shortened,
    table,
    tag,
)
from f3nb.notebook.views.view import View, guarded
from f3nb.plan import Plan
from f3nb.plan.listing import Instruction, listing

_MOST_MATCHES = 12
_MOST_READERS = 6


class SharedPlan(View):
    """The plan is the one of the moment when the cell ran: drafts in the place of their live versions."""

    def __init__(self, state: State, names: Sequence[str] = (), find: str = "") -> None:
        super().__init__(state)
        sharing = state.sharing()
        configs = {name: state.config(name) for name in names} or {**sharing.live.configs, **sharing.drafts.configs}
        if not configs:
            raise F3Error("The plan is empty. Define a feature with %%f3feature NAME, or choose a %f3registry.")
        self.tab, self._names, self._plan, self._catalog = "graph", names, Plan(configs), Catalog(configs)
        self._columns = state.names()
        self._nodes = {node.id: node for node in self._plan.nodes}
        self._query, self._page = "", 0
        self._focus: Node | None = None
        self._selected: Node | None = None
        self.on_find(find)

    def tabs(self) -> Mapping[str, str]:
        titles = {"graph": "Graph", "shared": "Most shared", "costly": "Most costly"}
        return titles | {"instructions": "Instructions", "buffer": "Buffer"}

    def head(self) -> Markup:
        title = tag("div.title", tag("b", "Shared plan"), " ", tag("span.soft", short_id(self._plan.id)))
        search = tag(
            "input",
            name="find",
            type="search",
            value=self._query,
            placeholder="Find a feature, source, derived column or ID",
            aria_label="Find",
            data_live=True,
        )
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
            (len(self._catalog.users[node.id]), node.id[:8], spell(node, names=self._columns))
            for node in self._most_shared
        ]
        return "\n".join([*lines, "Most shared:", plain.grid(shared) or "  nothing"])

    def on_find(self, query: str) -> None:
        self._query = query.strip()
        self._matches = list(self._search(self._query)) if self._query else []
        self._focus = self._selected = self._matches[0][1] if self._matches else None
        self._page = 0

    def on_focus(self, node_id: str) -> None:
        self._focus = self._selected = self._nodes.get(node_id)
        self._page = 0
        if self.tab != "instructions":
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

    @cached_property
    def _most_shared(self) -> list[Node]:
        return hotspots.most_shared(self._plan.nodes, self._catalog)

    @cached_property
    def _most_costly(self) -> list[hotspots.Cost]:
        return hotspots.most_costly(self._plan.nodes, self._catalog, self.state)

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
        readers = dict.fromkeys(name for node in sources for name in self._catalog.users[node.id])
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
            config = self._plan.configs[self._catalog.users[node.id][0]]
            parts.append(
                values.node_detail(node, sharing, self._columns, lambda: self.state.trial(config), explainable=False)
            )
            if node != self._focus:
                parts.append(command(button("Centre on it", "focus", node.id), f"%f3plan --find {node.id[:8]}"))
        return join(parts)

    def _shared_tab(self) -> Markup:
        rows = [(*self._named(node), f"{len(self._catalog.users[node.id]):,}") for node in self._most_shared]
        listed = table(["ID", "computation", "features"], rows, right=[2]) if rows else note("Nothing is shared.")
        return section("Computed once, read by several features", listed)

    def _costly_tab(self) -> Markup:
        rows = [
            (
                *self._named(cost.node),
                tag("span.value", cost.work),
                "not measured" if cost.seconds is None else f"{cost.seconds * 1e6:.2f}",
            )
            for cost in self._most_costly
        ]
        if not rows:
            return tag("div.section", note("This plan reads no source, so it is all cheap arithmetic."))
        how = (
            f"Of the aggregates and lookups, up to {hotspots.MOST_TIMED} that read the most events are timed on the "
            "sample, each alone with its inputs. One whose source this notebook lacks cannot be measured."
        )
        timed = tag("div.section", table(["ID", "computation", "work", "µs a request"], rows, right=[3]), note(how))
        return join([timed, self._derived_costs()])

    def _derived_costs(self) -> Markup | None:
        def rows(nodes: Sequence[Node]) -> Markup:
            cells = [(*self._named(node), tag("span.value", node.operator.work), source_name(node)) for node in nodes]
            return table(["ID", "computation", "work", "at each event of"], cells)

        if not (derived := hotspots.derived_by_cost(self._plan.nodes)):
            return None
        when = note("These are computed when events are indexed or appended, so they cost a request nothing.")
        return section("Derived values", when, first_of(derived, hotspots.MOST_LISTED, rows, key="derived"))

    def _instructions_tab(self) -> Markup:
        steps = listing(self._plan, self._focus) if self._focus and self._focus.is_derived else self._listing
        return program.instructions(steps, self._nodes, self._columns, self._focus, self._page)

    def _buffer_tab(self) -> Markup:
        return program.buffer(self._listing, self._plan.slots, self._page)

    def _named(self, node: Node) -> tuple[Markup, Markup]:
        return short_id(node.id), button(values.code(node, self._columns), "focus", node.id, style="link")

    def _caption(self, node: Node) -> str:
        return f"{node.id[:8]} {shortened(wording.label(node, self._columns), 30)}"


def _links(named: Sequence[tuple[str, Node]]) -> Markup:
    return Markup(" · ").join(button(name, "focus", node.id, style="link") for name, node in named)
