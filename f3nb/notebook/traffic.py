"""The log that `%f3monitor` opened, and what was last read from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from f3nb.auditing import audit
from f3nb.auditing.running import compare_shadow
from f3nb.auditing.shadows import Comparison
from f3nb.data import Dataset
from f3nb.data.sources.locations import Location, is_url, without_secrets
from f3nb.errors import DataError
from f3nb.language.declaration import Declarations
from f3nb.release import Registry, Release


class Traffic:
    """A log can be large and far away, so it is read only when someone asks."""

    def __init__(self, log: str, period: Mapping[str, str], registry: Registry, sources: Declarations) -> None:
        self.name, self.period, self.registry = without_secrets(log), period, registry
        # The notebook may change its working folder.
        self._log = log if is_url(log) else Location.of(log).key
        self.readings = 0
        self.read(sources)

    def read(self, sources: Declarations) -> None:
        try:
            self.audit = audit(self._log, self.registry, _rows(sources), **self.period)
        except DataError as error:
            raise DataError(_for_a_notebook(str(error))) from None
        skipped = {name: _for_a_notebook(reason) for name, reason in self.audit.skipped.items()}
        self.findings = replace(self.audit._findings, skipped=skipped)
        self.comparisons = {each.release.feature: each for each in self.findings.shadows}
        self._sought: set[int] = set()
        self.readings += 1

    def read_shadow(self, shadow: Release, sources: Declarations) -> None:
        if found := compare_shadow(self._log, self.registry, _rows(sources), shadow.feature):
            self.comparisons[shadow.feature] = found
        self._sought.add(shadow.id)
        self.readings += 1

    def comparison(self, shadow: Release) -> Comparison | None:
        found = self.comparisons.get(shadow.feature)
        return found if found and found.release.digest == shadow.digest else None

    def has_sought(self, shadow: Release) -> bool:
        return shadow.id in self._sought or self.comparison(shadow) is not None


def _rows(sources: Declarations) -> Mapping[str, Dataset]:
    return {name: source.dataset for name, source in sources.items()}


def _for_a_notebook(reason: str) -> str:
    """A magic has no argument to which a missing source could be added."""
    return reason.replace(" Add it.", " Declare it, with its rows, by f3.events or f3.table.")
