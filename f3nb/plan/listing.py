"""A plan's programs, for people to read."""

from __future__ import annotations

from typing import Literal, NamedTuple

from f3nb.ir.node import Node
from f3nb.kernels.opcodes import CONSTANT, NONE, OPCODE, OPS, OUT, VALUE, A, D
from f3nb.plan.plan import Plan, linked
from f3nb.plan.resources import WIDE

Place = Literal["output", "column", "buffer"]


class Instruction(NamedTuple):
    position: int
    stage: int
    opcode: str
    # The computation that this instruction was made for. Most take one instruction, a window takes a few.
    node_id: str | None
    place: Place
    slot: int
    reads: tuple[tuple[Place, int], ...]
    last_read: int


def listing(plan: Plan, derived: Node | None = None) -> list[Instruction]:
    """The instructions for each request, or else those that give this derived value to each event."""
    tape, program = linked(plan).tape, linked(plan).backfill
    if derived is not None:
        roots = tape.derivations[derived.id].values[: 2 if derived.type in WIDE else 1]
        program = linked(plan).schedule(roots, len(roots))[0].for_backfill()
    first_buffered = program.outputs + program.columns

    def locate(slot: int) -> tuple[Place, int]:
        if slot >= first_buffered:
            return "buffer", slot - first_buffered
        return ("column", slot - program.outputs) if slot >= program.outputs else ("output", slot)

    rows = [(number, row) for number, stage in enumerate(program.stages) for row in stage.code.tolist()]
    last_reads: dict[int, int] = {}
    found = []
    for position in reversed(range(len(rows))):
        stage, row = rows[position]
        last_read = last_reads.pop(row[OUT], position)
        sources = [slot for slot in row[A : D + 1] if slot != NONE]
        for slot in sources:
            last_reads.setdefault(slot, position)
        node = None if row[OPCODE] == CONSTANT else tape.origin(row[VALUE])
        reads = tuple(map(locate, sources))
        found.append(
            Instruction(
                position, stage, OPS[row[OPCODE]].name, node.id if node else None, *locate(row[OUT]), reads, last_read
            )
        )
    return found[::-1]
