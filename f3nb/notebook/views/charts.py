"""Small matplotlib charts, as images that follow the theme. They never touch pyplot or its backend."""

from __future__ import annotations

import contextlib
import io
import itertools
import logging
import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from f3nb.notebook.statistics import as_numbers
from f3nb.notebook.views.markup import note, picture, shortened
from f3nb.notebook.views.styles import stylesheet
from f3nb.notebook.views.value_text import as_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

BLUE, PALE_BLUE, ORANGE, GREY = "#3d8bd9", "#94c1ee", "#d9822b", "#8a8a8a"
BINS = 30
_PIXELS_AN_INCH = 96
_MOST_BARS = 7
# Lists may hold a million different IDs, and only this many of them become text.
_MOST_COUNTED = 10_000
# In pixels. The browser's font is not the one that matplotlib measures.
_LABEL_MARGIN = 4
_SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none", "svg.hashsalt": "f3nb", "text.parse_math": False, "font.size": 8,
    "axes.spines.top": False, "axes.spines.right": False, "axes.edgecolor": GREY, "axes.linewidth": 0.6,
    "xtick.color": GREY, "ytick.color": GREY, "xtick.major.size": 2, "ytick.major.size": 2,
    "legend.frameon": False, "axes.formatter.limits": (-4, 6), "axes.formatter.useoffset": False,
}  # fmt: skip
# matplotlib's settings are global, and views also draw in the background.
_lock = threading.Lock()


def distribution(named: Mapping[str, pd.Series]) -> Markup:
    """A histogram, or the commonest values. The last series is filled; one before it is outlined."""
    numbers = {name: as_numbers(values) for name, values in named.items()}
    if all(values.isna().all() for values in named.values()):
        return note("Every value is null.")
    if any(numbers[name] is None or values.dtype.kind == "b" for name, values in named.items()):
        return commonest(named)
    present = {name: values[~np.isnan(values)] for name, values in numbers.items() if values is not None}
    return chart(lambda axes: histogram(axes, present), "A histogram of the values")


def commonest(named: Mapping[str, pd.Series], *, as_shares: bool = False) -> Markup:
    counts = {name: values.value_counts().head(_MOST_COUNTED).rename(as_text) for name, values in named.items()}
    table = pd.DataFrame({name: each.groupby(level=0, sort=False).sum() for name, each in counts.items()}, dtype=float)

    def plot(axes: Axes) -> None:
        _bars(axes, table / [len(values) for values in named.values()] if as_shares else table)
        if as_shares:
            in_percent(axes.xaxis)

    return chart(plot, "The commonest values", left=0.3)


def over_time(times: pd.Series, values: np.ndarray) -> Markup:
    """The mean, and the band that holds the middle 80%, in equal slices of the sample's time."""
    if times.min() == times.max() or np.isnan(values).all():
        return note("The sample has no values at different times.")
    slices = pd.Series(values).groupby(pd.cut(times, BINS, labels=False).to_numpy())
    moments = times.dt.tz_localize(None).groupby(slices.ngroup().to_numpy()).mean()

    def plot(axes: Axes) -> None:
        axes.fill_between(moments, slices.quantile(0.1), slices.quantile(0.9), color=BLUE, alpha=0.2, linewidth=0)
        axes.plot(moments, slices.mean(), color=BLUE, linewidth=1.3, marker=".", markersize=2)
        with_dates(axes, most=7)

    return chart(plot, "The values over time")


def label_by_value(means: pd.Series) -> Markup:
    def plot(axes: Axes) -> None:
        axes.bar(range(len(means)), means, color=BLUE, width=0.85)
        step = -(-len(means) // 5)
        axes.set_xticks(
            range(0, len(means), step),
            [f"{each:.2g}" if abs(each) < 100 else f"{each:.4g}" for each in means.index[::step]],
        )

    return chart(plot, "The label's mean for each group of values")


def gain_against_cost(gains: pd.Series, costs: pd.Series, is_picked: pd.Series) -> Markup:
    """The totals after each feature, which has its row's number where there is room."""
    points = pd.DataFrame({"cost": costs.cumsum(), "gain": 100 * gains.cumsum()})

    def plot(axes: Axes) -> None:
        axes.plot([0, *points.cost], [0, *points.gain], color=PALE_BLUE, linewidth=1.3)
        axes.scatter(points.cost, points.gain, 22, np.where(is_picked, ORANGE, BLUE), zorder=3, clip_on=False)
        last = -np.inf
        for number, (cost, gain) in enumerate(points.itertuples(index=False), 1):
            place = cost / max(points.cost.max(), 1) + 0.3 * gain / points.gain.max()
            if place - last > 0.04:
                axes.annotate(str(number), (cost, gain), (-2, 5), textcoords="offset points", ha="right", color=GREY)
                last = place
        axes.set(xlabel="total added cost", ylabel="total gain, %", ylim=(0, 1.18 * points.gain.max()))
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)

    return chart(plot, "The total gain against the total added cost", size=(6.0, 2.0), left=0.09, bottom=0.42)


def lifetimes(spans: Sequence[tuple[int, int, int]]) -> Markup:
    """One bar for each (slot, first instruction, last instruction)."""

    def plot(axes: Axes) -> None:
        from matplotlib.collections import PolyCollection

        boxes = [
            [
                (start + 0.08, slot - 0.36),
                (end - 0.08, slot - 0.36),
                (end - 0.08, slot + 0.36),
                (start + 0.08, slot + 0.36),
            ]
            for slot, start, end in spans
        ]
        # A slot is often reused at once, so neighbours differ in shade.
        turns: dict[int, Iterator[str]] = defaultdict(lambda: itertools.cycle([BLUE, PALE_BLUE]))
        shades = [next(turns[slot]) for slot, _, _ in spans]
        axes.add_collection(PolyCollection(boxes, facecolors=shades, linewidths=0))
        axes.autoscale_view()
        axes.invert_yaxis()
        axes.locator_params(integer=True, min_n_ticks=1)
        axes.set(xlabel="instruction", ylabel="slot")

    height = min(1.2 + 0.14 * len({slot for slot, _, _ in spans}), 3.6)
    return chart(plot, "When each slot of the buffer is in use", size=(8.6, height), left=0.07, bottom=0.42)


def with_dates(axes: Axes, most: int, day: str = "%d") -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=3, maxticks=most)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formats = ["%Y", "%b", day, "%H:%M", "%H:%M", "%S.%f"]
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator, formats=formats, show_offset=False))  # type: ignore[no-untyped-call]


def in_percent(axis: Axis) -> None:
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")


def histogram(
    axes: Axes,
    named: Mapping[str, np.ndarray],
    edges: np.ndarray | None = None,
    totals: Mapping[str, int] | None = None,
) -> None:
    """Of counts, or of shares of the `totals`."""
    edges = _even_edges(axes, np.concatenate(list(named.values()))) if edges is None else edges
    *earlier, (name, heights) = (
        (name, np.histogram(values, edges)[0] / (totals[name] if totals else 1)) for name, values in named.items()
    )
    axes.stairs(heights, edges, fill=True, color=BLUE, alpha=0.85, label=name)
    for name, heights in earlier:
        axes.stairs(heights, edges, color=ORANGE, linewidth=1.4, linestyle="--", label=name)
    if earlier:
        _legend_above(axes)


def _even_edges(axes: Axes, values: np.ndarray) -> np.ndarray:
    low, high = values.min(), values.max()
    if high - low <= 2 * BINS and np.abs(values).max() < 1e9 and (values == values.round()).all():
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        return np.arange(low - 0.5, high + 1)
    margin = max(abs(low), abs(high), 1e-300) * 1e-6
    return np.linspace(low - margin, high + margin, BINS + 1)


def _bars(axes: Axes, counts: pd.DataFrame) -> None:
    counts = counts.fillna(0).loc[counts.sum(axis="columns").nlargest(_MOST_BARS).index[::-1]]
    places = range(len(counts))
    axes.barh(places, counts.iloc[:, -1], color=BLUE, label=counts.columns[-1])
    for name in counts.columns[:-1]:
        axes.barh(places, counts[name], fill=False, edgecolor=ORANGE, linestyle="--", label=name)
        _legend_above(axes)
    axes.set_yticks(places, [shortened(each, 14) for each in counts.index])


def _legend_above(axes: Axes) -> None:
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.2 * (high - low))
    axes.legend(loc="upper right", ncols=2, borderpad=0, borderaxespad=0)


def chart(
    plot: Callable[[Axes], None],
    description: str,
    *,
    size: tuple[float, float] = (3.1, 1.4),
    left: float = 0.15,
    bottom: float = 0.22,
) -> Markup:
    with _lock, _log_silenced():
        import matplotlib.style
        from matplotlib.figure import Figure

    text = io.StringIO()
    with _lock, matplotlib.style.context(["default", _SETTINGS]), _quiet():
        figure = Figure(figsize=size)
        axes = figure.add_axes((left, bottom / size[1], 0.97 - left, 1 - (bottom + 0.12) / size[1]))
        axes.locator_params(nbins=round(size[0] * 1.7), axis="x")
        axes.locator_params(nbins=round(size[1] * 2.5), axis="y")
        try:
            plot(axes)
            _make_room_for_labels(axes)
            figure.savefig(text, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
        except (ValueError, OverflowError, IndexError):
            return note("These values are too far apart to draw.")
    svg = text.getvalue()
    style = stylesheet("image.css", "chart.css")
    styled = svg[svg.index("<svg") :].replace("</svg>", f"<style>{style}</style></svg>")
    return picture(styled, description, size[0] * _PIXELS_AN_INCH)


def _make_room_for_labels(axes: Axes) -> None:
    """Shrinks the plot by what its labels stick out of the picture. Constrained layout would draw much slower."""
    from matplotlib.transforms import Bbox

    labels = Bbox.union([box for axis in (axes.xaxis, axes.yaxis) if (box := axis.get_tightbbox()) is not None])
    frame = axes.figure.bbox
    excess = Bbox.union([frame, labels.padded(_LABEL_MARGIN)]).get_points() - frame.get_points()
    axes.set_position(Bbox(axes.get_position().get_points() - excess / frame.size))


@contextlib.contextmanager
def _log_silenced() -> Iterator[None]:
    # Its first import on a machine warns that it builds a font cache, which Jupyter would show in red.
    log = logging.getLogger("matplotlib")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    # The browser draws the text, so it does not matter which glyphs matplotlib's own font lacks.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", message="Glyph")
        yield
