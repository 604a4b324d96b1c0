"""Rows of a server's log, each of which opens to its explanation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from markupsafe import Markup

from f3nb.auditing.batches import Request
from f3nb.ir.config import Config
from f3nb.ir.reads import reads_of
from f3nb.names import folded
from f3nb.notebook import lists, requests
from f3nb.notebook.explanation import Choices, explain
from f3nb.notebook.state import State
from f3nb.notebook.views import explained, values
from f3nb.notebook.views.markup import button, figures, join, note, shown, table, tag
from f3nb.notebook.views.view import View, guarded

OFFLINE = "offline"


class LoggedRow(NamedTuple):
    request: Request
    # By their headings.
    values: Mapping[str, Any]


class Explaining(View):
    """A view that explains one row at a time."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.choices = Choices()
        self.opened_row = ""
        self._as_requests: tuple[str, requests.Requests] | None = None

    def on_logged(self, key: str) -> None:
        self.open_row("" if key == self.opened_row else key)

    def open_row(self, key: str) -> None:
        self.opened_row, self.choices = key, Choices()

    def on_events(self, wanted: str) -> None:
        path, count = wanted.split()
        self.choices = replace(self.choices, listed={**self.choices.listed, path: int(count)})

    def on_open(self, wanted: str) -> None:
        path, position = wanted.split()
        self.choices = replace(self.choices, opened={**self.choices.opened, path: int(position)})

    def choices_key(self) -> tuple[object, ...]:
        return tuple(tuple(chosen.items()) for chosen in (self.choices.listed, self.choices.opened))

    def logged_rows(self, config: Config, rows: Sequence[LoggedRow], place: object) -> Markup:
        """The table of some rows of this version. `place` tells it from others with the same rows."""
        wanted = set(map(folded, reads_of(config.nodes).fields))
        fields = list(dict.fromkeys(name for row in rows for name in row.request.fields if folded(name) in wanted))
        fields = [name for name in fields if name != rows[0].request.time]
        keys, lines = [row_key(config, row, place) for row in rows], []
        for key, (request, found) in zip(keys, rows, strict=True):
            cells = [request.fields[request.time], *map(request.fields.get, fields), *found.values()]
            text = "Close" if key == self.opened_row else "Explain"
            lines.append([*map(shown, cells), button(text, "logged", key, style="link.only-live")])
        headings = [f"{rows[0].request.time} (UTC)", *fields, *rows[0].values, ""]
        styles = ["opened" if key == self.opened_row else "" for key in keys]
        return table(headings, lines, right=range(1, len(headings) - 1), styles=styles)

    def opened_among(self, config: Config, rows: Sequence[LoggedRow], place: object) -> Markup | None:
        """The explanation, if it is of one of these."""
        row = next((row for row in rows if row_key(config, row, place) == self.opened_row), None)
        return row and tag("div.derivation", guarded(lambda: self._explained(config, row)))

    def _explained(self, config: Config, row: LoggedRow) -> Markup:
        if self._as_requests is None or self._as_requests[0] != self.opened_row:
            fields, time = row.request
            self._as_requests = self.opened_row, requests.from_frame([dict(fields)], "the logged row", time)
        trial = self.state.trial(config, self._as_requests[1])
        named = {**row.values, OFFLINE: next(iter(lists.cells(trial.values)))}
        steps = values.remembered(
            trial, self.choices_key(), lambda: explained.show(explain(trial, 0, self.choices), "row")
        )
        return join(
            [
                figures({name: shown(value) for name, value in named.items()}),
                note("How the logged version computes this row from the notebook's sources:"),
                steps,
            ]
        )


def row_key(config: Config, row: LoggedRow, place: object) -> str:
    """By content, so that a click that comes after a refresh opens no other row."""
    return str(hash((config.digest, repr(row), place)))
