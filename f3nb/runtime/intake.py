"""What is the same for all appends to one source, for as long as one plan runs."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from f3nb.data import Numbers
from f3nb.data.batches import FEW_ROWS
from f3nb.errors import DataError
from f3nb.ir import types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.kernels.jit import load_units
from f3nb.plan.resources import Keying
from f3nb.runtime.index.columns import Columns
from f3nb.runtime.index.keyed import Index
from f3nb.runtime.index.logs import Log
from f3nb.runtime.index.routes import APPEND_KERNELS
from f3nb.runtime.needs import PlanNeeds
from f3nb.runtime.texts import TextPool
from f3nb.runtime.threads import threads_for

# Of the texts whose codes are remembered for each column.
_MOST_TEXTS, _LONGEST_TEXT = 4096, 128


class Intake:
    """Reads the new rows, and knows the indexes that they can change."""

    def __init__(self, name: str, needs: PlanNeeds, indexes: Mapping[Keying, Index], texts: TextPool) -> None:
        self.is_derived_from, self._texts = name in needs.derived_from, texts
        # Scores wait while rows are added, so no kernel may be compiled then.
        load_units(*APPEND_KERNELS)
        if self.is_derived_from:
            load_units("revisions.", "interpreter.")
        own = [keying for keying in indexes if source_name(keying.source) == name]
        changing = {*own, *(needs.deriving if self.is_derived_from else ())}
        self.changing = {keying: index for keying, index in indexes.items() if keying in changing}
        self.unchanged = {keying: index for keying, index in indexes.items() if keying not in changing}
        read = [node for keying in own for node in (keying.source, *needs.whole_recipe(keying).columns)]
        # For a column of text, the codes of its recent values. A text's code never changes.
        self._nodes: dict[Node, dict[str | None, float] | None] = {
            node: {} if node.family is Family.COLUMN and node.type == types.STR else None
            for node in [*read, *needs.stored.get(name, ())]
        }

    def read(self, batch: Log, numbers: range, threads: int) -> Columns:
        new = Columns(numbers)
        try:
            if threads_for(len(numbers), threads) > 1:
                for reason in new.load(batch, self._nodes, self._texts, threads).values():
                    raise DataError(reason)
                return new
            for node, codes in self._nodes.items():
                if codes is None or len(numbers) > FEW_ROWS:
                    new.read(batch, node, self._texts, threads)
                else:
                    new.values[node] = self._few_texts(batch, node, codes)
        except DataError as error:
            raise DataError(f"{error} No row was appended.") from None
        return new

    def _few_texts(self, batch: Log, node: Node, codes: dict[str | None, float]) -> Numbers:
        """Asking the pool for one code takes as long as a score."""
        given = batch.first.held.get(node.params["name"])
        if given.__class__ is not list:
            return batch.column(node, self._texts, 1)
        try:
            return Numbers(np.array([codes[text] for text in given]), None)
        except (KeyError, TypeError):
            pass
        column = batch.column(node, self._texts, 1)
        if len(codes) >= _MOST_TEXTS:
            codes.clear()
        for text, code in zip(given, column.high.tolist(), strict=True):
            if text is None or (text.__class__ is str and len(text) <= _LONGEST_TEXT):
                codes[text] = code
        return column
