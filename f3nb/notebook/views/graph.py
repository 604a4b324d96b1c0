"""Nodes as a Graphviz picture."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import graphviz
import pygraphviz
from markupsafe import Markup

from f3nb.ir import wording
from f3nb.ir.entry import LEAVES, Family
from f3nb.ir.node import Node
from f3nb.ir.text import Names
from f3nb.notebook.sharing import MARKS, Sharing
from f3nb.notebook.views.markup import bounded, button, folded, join, legible, picture, short_id, shortened, table, tag
from f3nb.notebook.views.styles import stylesheet
from f3nb.notebook.views.value_text import type_words
from f3nb.phrases import counted

# A larger graph lays out quickly too, and cannot be read.
MOST_NODES = 60
# Wider than this, a graph that runs left to right would shrink too far in a cell, so it runs downwards.
_WIDEST = 1150
_SVG = "http://www.w3.org/2000/svg"
_LEGEND = {"live": "runs in production", "shared": "shared between drafts", "new": "new"}
_TIMES = "\N{MULTIPLICATION SIGN}"
_graphviz_lock = threading.Lock()


class Box(NamedTuple):
    """What is drawn for a node. `style` holds its classes, and a click calls `on_<action>(argument)`."""

    title: str
    caption: str
    style: str
    action: str = ""
    argument: str = ""


def draw(
    results: Sequence[Node],
    sharing: Sharing,
    names: Names,
    *,
    feature: str | None = None,
    features: Mapping[str, str] | None = None,
    selected: str | None = None,
    interactive: bool = True,
) -> Markup:
    """The graph under `results`, with its legend. `feature` is the one whose graph this is, if any.

    With `features`, which maps IDs to their names, those nodes are drawn as results and carry their feature's name.
    """
    nearest = _nearest_first(results)
    nodes = nearest[:MOST_NODES][::-1]
    ends = features or {node.id for node in results}
    derived = {node for node in nodes if node.asker or node.is_derived or node.id in names}
    boxes = {}
    for node in nodes:
        standing, users = sharing.standing(node.id, feature), len(sharing.users(node.id))
        marks = {"result": node.id in ends, "derived": node in derived, "selected": interactive and node.id == selected}
        style = " ".join([standing, *filter(marks.get, marks)])
        caption = f"{MARKS[standing]} {node.id[:8]}{f' {_TIMES}{users:,}' if users > 1 else ''}"
        if features and node.id in features:
            caption = f"{shortened(features[node.id], 36)}\n{caption}"
        boxes[node.id] = Box(wording.label(node, names), caption, style, "node", node.id)
    svg = _layout(_dot(nodes, boxes, names, "LR"))
    if _width(svg) > _WIDEST:
        svg = min(svg, _layout(_dot(nodes, boxes, names, "TB")), key=_width)
    drawn = _shown(svg, boxes, "The graph of computations", interactive)
    keys = [tag(f"span.key.{standing}", f"{MARKS[standing]} {_LEGEND[standing]}") for standing in MARKS]
    keys += [tag("span.key.derived", "derived at each event")] if derived else []
    hints = [f"{_TIMES}n features run it"]
    if constants := {each.id for node in nodes for each in node.operands if each.family is Family.CONSTANT}:
        hints.append(f"{counted(len(constants), 'constant')} in the labels")
    legend = tag("div.legend", [[key, " "] for key in keys], tag("span", " · ".join(hints)))
    return join([drawn, legend, _not_drawn(nearest[MOST_NODES:], names)])


def flow(
    ranks: Sequence[Sequence[Box]], edges: Iterable[tuple[Box, Box]], description: str, *, interactive: bool
) -> Markup:
    """Boxes in columns, from left to right. One of the style "rest", at the end of its column, stays there."""
    dot = _digraph("LR", ranksep="1.1")
    ids = {box: f"n{place}_{row}" for place, rank in enumerate(ranks) for row, box in enumerate(rank)}
    for rank in ranks:
        with dot.subgraph(graph_attr={"rank": "same"}) as column:
            for box in rank:
                column.node(ids[box], _label(shortened(box.title, 36), shortened(box.caption, 36)))
                if "rest" in rank[-1].style.split() and box != rank[-1]:
                    column.edge(ids[box], ids[rank[-1]], style="invis")
    for tail, head in edges:
        dot.edge(ids[tail], ids[head], tailport="e", headport="w", arrowhead="none")
    return _shown(_layout(str(dot.source)), {id: box for box, id in ids.items()}, description, interactive)


def _shown(svg: str, boxes: Mapping[str, Box], description: str, interactive: bool) -> Markup:
    drawing = _decorated(svg, boxes)
    if interactive:
        drawing.set("style", legible(_width(svg)))
        return tag("div.graph", tag("div.wide", Markup(ElementTree.tostring(drawing, encoding="unicode"))))
    ElementTree.SubElement(drawing, "style").text = stylesheet("image.css", "graph.css")
    return tag("div.graph", picture(ElementTree.tostring(drawing, encoding="unicode"), description, _width(svg)))


def _not_drawn(nodes: Sequence[Node], names: Names) -> Markup | None:
    def links(some: Sequence[Node]) -> Markup:
        return table(
            ["", ""],
            [
                (short_id(node.id), button(shortened(wording.label(node, names), 60), "node", node.id, style="link"))
                for node in some
            ],
        )

    if not nodes:
        return None
    return folded(f"{counted(len(nodes), 'earlier node')} not drawn", bounded(nodes, links), key="not drawn")


def _nearest_first(results: Sequence[Node]) -> list[Node]:
    """The results and the nodes under them. Constants are left out, as they are written into their readers."""
    found = {node.id: node for node in results}
    waiting = deque(found.values())
    while waiting:
        for operand in waiting.popleft().operands:
            if operand.id not in found and operand.family is not Family.CONSTANT:
                found[operand.id] = operand
                waiting.append(operand)
    return list(found.values())


def _digraph(direction: str, ranksep: str = "0.24") -> graphviz.Digraph:
    font = {"fontname": "Helvetica", "fontsize": "12"}
    return graphviz.Digraph(
        graph_attr={"rankdir": direction, "nodesep": "0.14", "ranksep": ranksep, "bgcolor": "transparent"},
        node_attr={"shape": "box", "style": "rounded", "margin": "0.08,0.05", "height": "0.5", **font},
        edge_attr={"arrowsize": "0.55", **font},
    )


def _label(title: str, caption: str) -> str:
    # Graphviz reads both backslashes and HTML entities in a label.
    lines = [graphviz.escape(line).replace("&", "&amp;") for line in (title, *caption.split("\n"))]
    label: str = graphviz.nohtml("\\n".join(lines))
    return label


def _dot(nodes: Sequence[Node], boxes: Mapping[str, Box], names: Names, direction: str) -> str:
    dot = _digraph(direction)
    readings = Counter((node.source, boxes[node.id].title) for node in nodes if node.family in LEAVES)
    for node in nodes:
        text = boxes[node.id].title
        # One column is two nodes when it is read both as a float and as an exact number.
        text = shortened(text, 36) + (f" as {type_words(node.type)}" if readings[node.source, text] > 1 else "")
        dot.node(node.id, _label(text, boxes[node.id].caption))
        letters = {} if node.operator.commutative else wording.letters(node, names)
        for position, operand in enumerate(dict.fromkeys(node.inputs)):
            if operand in boxes:
                # The first input carries the rows or the main value, so its edge is kept straightest.
                dot.edge(operand, node.id, label=letters.get(operand), weight="1" if position else "3")
    return str(dot.source)


@functools.lru_cache(maxsize=64)
def _layout(dot: str) -> str:
    with _graphviz_lock:
        _warm_up()
        return str(pygraphviz.AGraph(string=dot).draw(format="svg", prog="dot").decode())


@functools.cache
def _warm_up() -> None:
    # The first layout may write a Fontconfig warning straight to the descriptor, which Jupyter shows in red.
    with _descriptor_silenced(2):
        pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")


@contextlib.contextmanager
def _descriptor_silenced(descriptor: int) -> Iterator[None]:
    saved, null = os.dup(descriptor), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)
        os.close(null)


def _width(svg: str) -> float:
    return float(ElementTree.fromstring(svg).attrib["width"].removesuffix("pt"))


def _decorated(svg: str, boxes: Mapping[str, Box]) -> ElementTree.Element:
    """Leaves colours to the stylesheet, and makes each node a button."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.removeprefix(f"{{{_SVG}}}")
        element.attrib.pop("id", None)
    size = {side: root.attrib[side].removesuffix("pt") for side in ("width", "height")}
    root.attrib.update({"xmlns": _SVG, "class": "f3-drawing", **size})
    for group in root.iter("g"):
        title, kind = group.find("title"), group.attrib.pop("class", "")
        if title is None:
            continue
        if kind != "node":
            group.remove(title)
            group.set("class", f"f3-{kind}-lines")
            continue
        box = boxes[title.text or ""]
        title.text = shortened(box.title, 200)
        group.set("class", " ".join(f"f3-{each}" for each in ("node", *box.style.split())))
        if box.action:
            group.attrib.update({"data-action": box.action, "data-argument": box.argument})
            group.attrib.update({"role": "button", "tabindex": "0"})
    return root
