"""The linked plan as the kernels see it: instructions, and the slots of the one buffer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from markupsafe import Markup

from f3nb.ir import wording
from f3nb.ir.node import Node, source_name, walk
from f3nb.ir.text import Names
from f3nb.notebook.views import charts
from f3nb.notebook.views.markup import button, figures, first_of, join, note, short_id, shortened, table, tag
from f3nb.phrases import counted
from f3nb.plan.listing import Instruction

_LISTED = 100
_DRAWN = 400
_MOST_LINKED = 8


def instructions(
    program: Sequence[Instruction], nodes: Mapping[str, Node], names: Names, focus: Node | None, page: int
) -> Markup:
    whole = "The backfill program. Each ID was given its slot at link time, so nothing is looked up while it runs."
    derived = [node for node in (nodes.values() if focus is None else walk(focus.operands)) if node.is_derived]

    def links(some: Sequence[Node]) -> Markup:
        named = [(node.id, f"{node.id[:8]} {shortened(wording.label(node, names), 40)}") for node in some]
        return Markup(" · ").join(button(text, "focus", node_id, style="link") for node_id, text in named)

    others = note("Derived values have programs of their own: ", first_of(derived, _MOST_LINKED, links, key="derived"))
    rows = [
        (
            step.position,
            step.stage,
            tag("code", step.opcode),
            [short_id(step.node_id), " ", wording.label(nodes[step.node_id], names)]
            if step.node_id and step.node_id in nodes
            else "",
            ", ".join(f"{place} {slot}" for place, slot in step.reads),
            f"{step.place} {step.slot}",
            step.last_read if step.place == "buffer" else "",
        )
        for step in program[page * _LISTED : (page + 1) * _LISTED]
    ]
    listed = table(["#", "stage", "opcode", "node", "reads", "writes", "free after"], rows, right=[0, 6])
    scope = _scope(focus) if focus else note(whole)
    return tag("div.section", scope, others if derived else None, listed, _pager(page, _LISTED, len(program)))


def buffer(program: Sequence[Instruction], slots: int, focus: Node | None, page: int) -> Markup:
    held = [step for step in program if step.place == "buffer"]
    counts = {"intermediate values": len(held), "slots that they share": len({step.slot for step in held})}
    counts["slots in all, with input columns"] = slots
    shown = program[page * _DRAWN : (page + 1) * _DRAWN]
    start, end = (shown[0].position, shown[-1].position + 1) if shown else (0, 0)
    spans = [
        (step.slot, max(step.position, start), min(max(step.last_read, step.position + 1), end))
        for step in held
        if step.position < end and step.last_read >= start
    ]
    return join(
        [
            tag("div.section", _scope(focus)) if focus else None,
            figures({name: f"{count:,}" for name, count in counts.items()}),
            note("Each bar is a value, from the instruction that writes it to the last that reads it."),
            charts.lifetimes(spans) if spans else note("These instructions write straight to the output."),
            _pager(page, _DRAWN, len(program)),
        ]
    )


def _scope(focus: Node) -> Markup:
    what = f"The instructions behind {focus.id[:8]}."
    if focus.is_derived:
        what = f"The instructions that derive {focus.id[:8]} at each event of {source_name(focus)}, as it is indexed."
    return note(what, " ", button("Show all", "focus", style="link.only-live"))


def _pager(page: int, size: int, total: int) -> Markup | None:
    if total <= size:
        return None
    end = min((page + 1) * size, total)
    earlier = button("Earlier", "page", page - 1) if page else None
    later = button("Later", "page", page + 1) if end < total else None
    return tag(
        "div.command",
        earlier,
        later,
        tag("span.soft", f"{page * size + 1:,} to {end:,} of {counted(total, 'instruction')}"),
    )
