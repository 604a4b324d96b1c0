"""The feature card: meaning, graph, cost, test, explanation, difference and release."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from markupsafe import Markup

from f3nb.errors import F3Error
from f3nb.ir import wording
from f3nb.ir.config import Config
from f3nb.ir.node import Node, source_name
from f3nb.notebook import statistics
from f3nb.notebook.explanation import Choices, Explanation, explain
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import MARKS, line_to_use
from f3nb.notebook.state import State
from f3nb.notebook.views import explained, graph, plain, values
from f3nb.notebook.views.diff_tab import DiffTab
from f3nb.notebook.views.markup import (
    badge,
    button,
    caution,
    command,
    figures,
    first_of,
    folded,
    join,
    listed,
    note,
    problem,
    section,
    short_id,
    shortened,
    table,
    tag,
)
from f3nb.notebook.views.value_text import index_labels, index_name
from f3nb.notebook.views.view import guarded, whole_number
from f3nb.phrases import counted, some
from f3nb.release import records
from f3nb.release.checks.ownership import ownership_checks
from f3nb.release.store.ledger import current_user

_MOST_LISTED = 60


class Card(DiffTab):
    def __init__(self, state: State, config: Config, tab: str = "graph") -> None:
        super().__init__(state, config)
        self.tab = tab
        self._selected = config.nodes[-1]
        self._row: int | None = None

    def tabs(self) -> Mapping[str, str]:
        titles = {"graph": "Graph", "cost": "Cost", "test": "Test", "explain": "Explain a row"}
        return titles | ({"diff": "Diff"} if self._has_diff() else {}) | {"release": "Release"}

    def head(self) -> Markup:
        config, release = self.config, self.state.releasing.release_of(self.config)
        state = badge(release.state) if release else self._unreleased_badge()
        meaning, *more = wording.sentence(config.nodes[-1], self.state.names()).split("\n")
        facts = [f"{config.owner} · " if config.owner else None, f"{config.type} · ", short_id(config.id)]
        return join(
            [
                tag("div.title", tag("b", config.name), " ", state, " ", tag("span.soft", facts)),
                tag("p", config.description) if config.description else None,
                tag("p.note" if config.description else "p", meaning),
                [tag("p.note", line) for line in more],
                note(self.state.sharing().cost(config)),
                self._twin_line(),
                [problem(text) for text in _rejection(release)],
                map(caution, self._cautions(listed)),
            ]
        )

    def body(self) -> Markup:
        if self.tab not in self.tabs():
            self.tab = "graph"
        return guarded(getattr(self, f"_{self.tab}_tab"))

    def saved(self) -> Markup:
        if self.tab != "graph":
            return self.body()
        return join(
            [
                self._graph_tab(interactive=False),
                folded("Difference from live", self._diff_tab(may_read=False)) if self._has_diff() else None,
            ]
        )

    def text(self) -> str:
        sharing, config, names = self.state.sharing(), self.config, self.state.names()
        release = self.state.releasing.release_of(config)
        lines = [f"{config.name}  {config.type}  {config.id[:8]}  {release.state if release else 'draft'}"]
        lines += [config.description, wording.sentence(config.nodes[-1], names), sharing.cost(config)]
        if twins := sharing.live.twins(config):
            others = f" Others that do: {some(twins[1:])}." if twins[1:] else ""
            lines.append(f"{self._same_as(twins[0])}{others} To use it: {line_to_use(twins[0])}")
        lines += [*_rejection(release), *map("".join, self._cautions(some))]
        try:
            if self.tab == "explain":
                lines.append(plain.explained(self._explanation(), self._trial().requests.index_title))
            else:
                lines.append(
                    plain.nodes(config, sharing, names) if self.tab == "graph" else plain.checks(self._checks())
                )
                lines.append(plain.sample_rows(self._trial()))
        except F3Error as error:
            lines.append(f"It does not run on the sample. {error}")
        return "\n".join(filter(None, lines))

    def on_node(self, node_id: str) -> None:
        self._selected = next(node for node in self.config.nodes if node.id == node_id)
        self.tab = "graph"

    def on_explain(self, row: str) -> None:
        self._row, self.choices, self.tab = whole_number(row or self.inputs["row"], "row"), Choices(), "explain"

    def on_index(self, _: str) -> None:
        requests, label = self._trial().requests, self.inputs["index"].strip()
        labels = index_labels(requests.index)
        if label not in labels:
            thinned = " To try more rows, give %f3sample a larger --rows." if len(labels) < requests.total else ""
            raise F3Error(f"None of the {requests} has the index {label!r}.{thinned}")
        # Several rows may have one label.
        row = self._chosen_row()
        if labels[row : row + 1] != [label]:
            self.on_explain(str(labels.index(label)))

    def _unreleased_badge(self) -> Markup:
        return badge("draft", "draft, differs from live" if self._other_live() else None)

    def _graph_tab(self, interactive: bool = True) -> Markup:
        sharing, config, names = self.state.sharing(), self.config, self.state.names()
        selected = None if self._selected.id == config.id else self._selected.id
        drawing = graph.draw(
            config.nodes[-1:], sharing, names, feature=config.name, selected=selected, interactive=interactive
        )
        return join([drawing, values.node_detail(self._selected, sharing, names, self._trial)])

    def _cost_tab(self) -> Markup:
        nodes = first_of(self.config.nodes[::-1], _MOST_LISTED, self._sharers, key="nodes")
        return join([guarded(self._timing), section("Nodes", nodes)])

    def _sharers(self, nodes: Sequence[Node]) -> Markup:
        sharing, names, rows = self.state.sharing(), self.state.names(), []
        for node in nodes:
            standing = sharing.standing(node.id, self.config.name)
            others = [name for name in sharing.users(node.id) if name != self.config.name]
            mark = tag(f"span.mark.{standing}", f"{MARKS[standing]} {standing}")
            link = button(values.code(node, names), "node", node.id, style="link")
            rows.append((mark, short_id(node.id), link, listed(others, 2, key=node.id)))
        return table(["", "ID", "computation", "shared with"], rows)

    def _timing(self) -> Markup:
        trial = self._trial()
        rows, timing = len(trial.values), trial.timing(self.state.sharing())
        added = f"{timing.added * 1e3:.2f} ms" if timing.added else "too little to measure"
        beside = f"beside {some(timing.neighbours)}" if timing.neighbours else "where no other feature shares its work"
        return join(
            [
                figures(
                    {
                        "alone": f"{timing.alone * 1e3:.2f} ms",
                        "added to the shared plan": added,
                    }
                ),
                note(f"From a few short backfills of {rows:,} requests, so rough: by itself, and {beside}."),
                _derived_cost(trial),
            ]
        )

    def _test_tab(self) -> Markup:
        trial = self._trial()
        label = {trial.requests.label: trial.requests.frame[trial.requests.label]} if trial.requests.label else {}
        rows = values.sample_rows(trial, {**label, "value": trial.values})
        return join(
            [
                values.remembered(trial, "profile", lambda: values.profile(trial)),
                section("Checks", guarded(lambda: values.checks_table(self._checks()))),
                section(["Sample ", tag("span.soft", str(trial.requests))], rows),
            ]
        )

    def _explain_tab(self) -> Markup:
        trial, row = self._trial(), self._chosen_row()
        index, title = trial.requests.index, trial.requests.index_title
        if title == "row":
            field = tag("input", name="row", type="number", min=0, value=row)
            chooser = [tag("label", "Row ", field), button("Explain", "explain")]
        else:
            field = tag("input", name="index", value=index_labels(index[[row]])[0] if 0 <= row < len(index) else "")
            chooser = [tag("label", index_name(index, "Index"), " ", field), button("Explain", "index")]
        key = row, *self.choices_key()
        found = guarded(lambda: values.remembered(trial, key, lambda: explained.show(self._explanation(), title)))
        return join([command(chooser, f"%f3test {self.config.name} --row {row}"), found])

    def _cautions(self, names: Callable[[Sequence[str]], str]) -> list[list[str]]:
        """Each in pieces, since `names` may give HTML."""
        name, found = self.config.name, [[hint] for hint in self._waiting_hints()]
        if name in self.state.drafts and not self._is_the_draft():
            return [*found, [f"{name} has been defined again since. This card shows the earlier version."]]
        if name not in self.state.drafts and not self.state.releasing.release_of(self.config):
            return [[f"{name} has been dropped or renamed since."]]
        owners = self.state.releasing.live().owner_of(name), self.config.owner
        found += [[check.message] for check in ownership_checks(*owners, current_user()) if check.status != "pass"]
        if (draft := self.state.drafts.get(name)) and draft.run and not draft.run.is_family:
            found += [[what] for what in self.state.drafts.hidden_by(draft.run)]
        if older := self.state.built_on_older(self.config):
            found.append(
                [f"Built on an older version of {name}: ", names(older), ". Each keeps it until its cell runs again."]
            )
        return found

    def _twin_line(self) -> Markup | None:
        if not (twins := self.state.releasing.live().twins(self.config)):
            return None
        others = [" Others that do: ", listed(twins[1:], 3), "."] if twins[1:] else None
        use = tag("code.equivalent", line_to_use(twins[0]))
        return tag("div.line.said", self._same_as(twins[0]), others, " To use it: ", use)

    def _same_as(self, twin: str) -> str:
        team = self.state.releasing.live().owner_of(twin)
        owner = f", owned by {shortened(team, 80)}," if team else ""
        return f"The live feature {twin}{owner} already computes the same."

    def _trial(self) -> Trial:
        return self.state.trial(self.config)

    def _checks(self) -> list[records.Check]:
        return self._trial().checks(self.state.releasing.live(), self.state.releasing.settings())

    def _chosen_row(self) -> int:
        return statistics.telling_row(self._trial().values) if self._row is None else self._row

    def _explanation(self) -> Explanation:
        return explain(self._trial(), self._chosen_row(), self.choices)


def _derived_cost(trial: Trial) -> Markup | None:
    """Requests do not pay for derived values, so the times leave them out."""
    counts = Counter(source_name(node) for node in trial.config.nodes if node.is_derived)
    parts = [
        f"{counted(count, 'value')} at each of the {counted(len(trial.sources[name].dataset), 'event')} of {name}"
        for name, count in counts.items()
    ]
    return note(f"Apart from that, it derives {' and '.join(parts)}, when they are indexed.") if parts else None


def _rejection(release: records.Release | None) -> list[str]:
    if release is None or release.state != records.REJECTED:
        return []
    return [f"Release {release.id} was rejected. {release.reason}"]
