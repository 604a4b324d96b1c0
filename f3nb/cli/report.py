"""The result of a command, as lines for a person or as one JSON object. docs/reference/commands.md specifies that."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from f3nb.cli.printing import complain, printable
from f3nb.definitions.found import Problem


@dataclass
class Report:
    as_json: bool
    features: list[dict[str, Any]] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Whether something about a feature calls for the exit code 1.
    needs_attention: bool = False

    def say(self, line: str) -> None:
        if not self.as_json:
            print(printable(line), flush=True)

    def finish(self) -> None:
        if not self.as_json:
            complain([*self.errors, *self.notes])
            return
        result = {"ok": not (self.needs_attention or self.errors), "features": self.features}
        result |= {"errors": list(map(_error_record, self.errors)), "notes": self.notes}
        # A figure may be infinite or NaN, for which JSON has no word.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2))


def _error_record(problem: Problem) -> dict[str, Any]:
    path, line = problem.place or (None, None)
    return {"message": problem.message, "path": path, "line": line, "feature": problem.feature}
