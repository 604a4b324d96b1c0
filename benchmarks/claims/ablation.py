"""From each feature by itself to f3nb, one mechanism at a time.

The product cannot switch a mechanism off, so each step here is a small executor of its own. All run the same
instructions on the same kernels and the same event index. They differ in what they repeat, where results lie, and how
an operand is found.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from benchmarks.claims.internals import NO_SLOT, SLOTS, Kernels


class Ablation:
    """Each step returns a features x rows matrix, and leaves the instructions that it ran in `instructions`."""

    def __init__(self, kernels: Kernels) -> None:
        self._kernels, self._rows = kernels, kernels.inputs.shape[1]
        self._no_outputs = np.empty((0, self._rows))
        self.instructions = 0

        # Undoes linking: each result gets an ID in place of its slot, and each feature a list of its own.
        inputs = {kernels.outputs + column: f"input{column}" for column in range(len(kernels.inputs))}
        holder: dict[int, str] = {NO_SLOT: "none", **inputs}
        self._given = {"none": NO_SLOT} | {id: column for column, id in enumerate(inputs.values())}
        self._slots = {id: slot for slot, id in holder.items()}
        self._ids: list[str] = []
        self._mentions: list[tuple[str, ...]] = []
        needs: dict[str, frozenset[int]] = dict.fromkeys(self._given, frozenset())
        for position, (slot, *reads) in enumerate(kernels.code[:, SLOTS].tolist()):
            id, operands = f"{position:032x}", [holder[read] for read in reads]
            holder[slot], self._slots[id] = id, slot
            needs[id] = frozenset([position]).union(*[needs[operand] for operand in operands])
            self._ids.append(id)
            self._mentions.append((id, *operands))
        self._results = [holder[slot] for slot in range(kernels.outputs)]
        self._features = [sorted(needs[id]) for id in self._results]
        self._all_mentions = list(itertools.chain.from_iterable(self._mentions))

    @property
    def steps(self) -> dict[str, Callable[[], np.ndarray]]:
        return {
            "each feature alone": self.alone,
            "+ stable IDs": self.with_ids,
            "+ shared plan": self.with_plan,
            "+ shared buffer": self.with_buffer,
            "+ dense index": self.with_dense_index,
        }

    def alone(self) -> np.ndarray:
        """Each feature runs all of its own instructions, in new memory, and finds operands in a table of its own."""
        outputs = self._start()
        for feature, positions in enumerate(self._features):
            memory, places = self._new_memory(len(positions)), dict(self._given)
            self._run_part(positions, places, memory)
            outputs[feature] = memory[places[self._results[feature]]]
        return outputs

    def with_ids(self) -> np.ndarray:
        """Features still run in turn, but keep their results under their IDs, and skip what is there already."""
        outputs, ids = self._start(), self._ids
        memory, places = self._new_memory(len(ids)), dict(self._given)
        for feature, positions in enumerate(self._features):
            if missing := [position for position in positions if ids[position] not in places]:
                self._run_part(missing, places, memory)
            outputs[feature] = memory[places[self._results[feature]]]
        return outputs

    def with_plan(self) -> np.ndarray:
        """Duplicates are merged and ordered ahead of time, so a call is one pass. Each result still has new memory."""
        outputs, memory = self._start(), self._new_memory(len(self._ids))
        places = self._given | dict(zip(self._ids, itertools.count(len(self._kernels.inputs))))
        self._run(_resolve(self._kernels.code.copy(), self._all_mentions, places), self._no_outputs, memory)
        return np.take(memory, [places[id] for id in self._results], axis=0, out=outputs, mode="clip")

    def with_buffer(self) -> np.ndarray:
        """Intermediates share one small buffer, and features are written in place. Slots are still found by ID."""
        return self._run_in_buffer(_resolve(self._kernels.code.copy(), self._all_mentions, self._slots))

    def with_dense_index(self) -> np.ndarray:
        """Instructions hold slot numbers, so a call looks nothing up. This is the program as f3nb links it."""
        return self._run_in_buffer(self._kernels.code)

    def _start(self) -> np.ndarray:
        self.instructions = 0
        return np.empty((self._kernels.outputs, self._rows))

    def _new_memory(self, results: int) -> np.ndarray:
        inputs = self._kernels.inputs
        memory = np.empty((len(inputs) + results, self._rows))
        memory[: len(inputs)] = inputs
        return memory

    def _run_part(self, positions: Sequence[int], places: dict[str, int], memory: np.ndarray) -> None:
        first_free = len(places) - 1  # "none" takes no memory.
        places.update(zip([self._ids[position] for position in positions], itertools.count(first_free)))
        mentions = [id for position in positions for id in self._mentions[position]]
        self._run(_resolve(self._kernels.code.take(positions, axis=0), mentions, places), self._no_outputs, memory)

    def _run_in_buffer(self, code: np.ndarray) -> np.ndarray:
        outputs = self._start()
        self._run(code, outputs, self._kernels.inputs, self._kernels.buffer_slots)
        return outputs

    def _run(self, code: np.ndarray, outputs: np.ndarray, columns: np.ndarray, buffer_slots: int = 0) -> None:
        self.instructions += len(code)
        self._kernels.run(code, outputs, columns, buffer_slots)


def _resolve(code: np.ndarray, mentions: Sequence[str], places: Mapping[str, int]) -> np.ndarray:
    """Fills in the code's slots, by looking up every ID that it mentions."""
    code[:, SLOTS] = np.fromiter(map(places.__getitem__, mentions), np.int32, len(mentions)).reshape(len(code), -1)
    return code
