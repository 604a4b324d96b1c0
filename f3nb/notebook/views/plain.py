"""Parts of views as text, for a terminal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd

from f3nb.ir.config import Config
from f3nb.ir.text import spell
from f3nb.notebook import wording
from f3nb.notebook.explanation import Explanation
from f3nb.notebook.sharing import MARKS, Sharing
from f3nb.notebook.trial import Trial
from f3nb.notebook.views.markup import as_text, counted, shortened, some
from f3nb.notebook.views.values import spread
from f3nb.release.records import Check

_MOST_NODES = 40


def grid(rows: Iterable[Sequence[object]]) -> str:
    cells = [[shortened(str(cell), 400) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def frame(rows: pd.DataFrame) -> str:
    cells = [[as_text(value) for value in rows.iloc[:, position].tolist()] for position in range(rows.shape[1])]
    return grid([["row", *rows.columns], *zip(rows.index, *cells, strict=True)])


def nodes(config: Config, sharing: Sharing) -> str:
    rows = []
    for node in config.nodes[-_MOST_NODES:]:
        standing = sharing.standing(node.id, config.name)
        others = some([name for name in sharing.users(node.id) if name != config.name], 3)
        rows.append((f"{MARKS[standing]} {standing}", node.id[:8], wording.label(node), others and f"with {others}"))
    return grid(rows)


def sample_rows(trial: Trial) -> str:
    rows = pd.concat([trial.requests.frame[trial.fields], trial.values], axis="columns")
    return f"On {trial.requests}:\n{frame(rows.iloc[spread(len(rows))])}"


def checks(results: Sequence[Check]) -> str:
    return grid((check.status, check.name, check.message) for check in results)


def explained(explanation: Explanation) -> str:
    parts = ["Request:", frame(explanation.request)]
    for node, total, rows in explanation.selections:
        parts += [f"{counted(total, 'row')} in {spell(node)}:", frame(rows)]
    steps = grid((node.id[:8], wording.label(node), as_text(value)) for node, value in explanation.values)
    return "\n".join([*parts, "Each node's value:", steps])
