"""How a plan runs for requests of one shape."""

from __future__ import annotations

import numpy as np

from f3nb.concurrency import cached_property
from f3nb.plan.layout import Split
from f3nb.plan.program import Program, Scheduler
from f3nb.plan.tape import Graph, Tape


class Candidates:
    """For candidates that have these fields, and perhaps the time. `whole` has every feature as a root."""

    def __init__(
        self,
        tape: Tape,
        graph: Graph,
        whole: Scheduler,
        dense_names: tuple[str, ...],
        fields: frozenset[str],
        time_varies: bool,
    ) -> None:
        self._tape, self._graph, self._varies = tape, graph, whole.varying(fields, time_varies)
        self._floats, self._others = np.split(whole.roots, [len(dense_names)])
        self.split = Split(dense_names, self._varies[self._floats])

    @cached_property
    def program(self) -> Program:
        """Its outputs are the float features that vary, and it keeps the shared ones."""
        own, shared = self._floats[self.split.varies], self._floats[~self.split.varies]
        scheduler = Scheduler(self._tape, self._graph, np.append(own, self._others), len(own), kept=shared)
        return scheduler.for_candidates(self._varies)
