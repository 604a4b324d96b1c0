"""Parts of views as text, for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence

import pandas as pd

from f3nb.ir import wording
from f3nb.ir.config import Config
from f3nb.ir.text import Names, spell
from f3nb.notebook import lists
from f3nb.notebook.explanation import Explanation, Steps
from f3nb.notebook.sample_run import Trial
from f3nb.notebook.sharing import MARKS, Sharing
from f3nb.notebook.views.explained import UNKNOWN, event_words, session_words, tally
from f3nb.notebook.views.markup import shortened
from f3nb.notebook.views.value_text import as_text, heading, in_brief, in_cell, index_labels, index_name
from f3nb.notebook.views.values import spread
from f3nb.phrases import counted, some
from f3nb.release.records import Check

_MOST_NODES = 40
# Leaves room for any value.
_MOST_CHARACTERS = 4_000


def grid(rows: Iterable[Sequence[object]]) -> str:
    cells = [[shortened(str(cell), _MOST_CHARACTERS) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def frame(rows: pd.DataFrame, index: str) -> str:
    """The frame's index comes first, under its own name or else under the one given."""
    headings = [index_name(rows.index, index), *[heading(*each) for each in rows.items()]]
    cells = [map(in_cell, lists.cells(values)) for _, values in rows.items()]
    return grid([headings, *zip(index_labels(rows.index), *cells, strict=True)])


def nodes(config: Config, sharing: Sharing, names: Names) -> str:
    rows = []
    for node in config.nodes[-_MOST_NODES:]:
        standing = sharing.standing(node.id, config.name)
        others = some([name for name in sharing.users(node.id) if name != config.name], 3)
        rows.append(
            (f"{MARKS[standing]} {standing}", node.id[:8], wording.label(node, names), others and f"with {others}")
        )
    return _after(len(config.nodes) - len(rows), grid(rows))


def sample_rows(trial: Trial) -> str:
    requests, positions = trial.requests, spread(len(trial.values))
    rows = requests.rows(positions, trial.fields)
    rows.insert(rows.shape[1], trial.config.name, trial.values.array[positions], allow_duplicates=True)
    if requests.index_title != "row":
        rows.insert(rows.shape[1], "--row", positions, allow_duplicates=True)
    return f"On {requests}:\n{frame(rows, requests.index_title)}"


def checks(results: Sequence[Check]) -> str:
    return grid((check.status, check.name, check.message) for check in results)


def explained(explanation: Explanation, index_title: str) -> str:
    return "\n".join(
        ["Request:", frame(explanation.request, index_title), _steps(explanation.steps, explanation.names)]
    )


def _steps(steps: Steps, names: Names) -> str:
    parts = []
    for selection in steps.selections:
        rows = selection.rows.copy()
        if selection.total_unknown:
            marks = ["" if is_known else UNKNOWN for is_known in selection.is_known]
            rows.insert(rows.shape[1], "", marks, allow_duplicates=True)
        parts += [f"{tally(selection, 'row')} in {spell(selection.node, names=names)}:", session_words(selection)]
        parts += [frame(rows, "source row")] if len(rows) else []
        if event := selection.opened:
            parts.append(textwrap.indent(f"{event_words(event)}:\n{_steps(event.steps, names)}", "  | "))
    values = grid((node.id[:8], wording.label(node, names), _in_full(value)) for node, value in steps.values)
    return "\n".join([*filter(None, parts), "Each node's value:", _after(steps.left_out, values)])


def _in_full(value: object) -> str:
    brief = in_brief(value)
    return f"{as_text(value)} {brief[1]}" if brief else as_text(value)


def _after(left_out: int, lines: str) -> str:
    return f"  {counted(left_out, 'earlier node')} left out.\n{lines}" if left_out else lines
