"""Charts of logged traffic. Its periods differ in size, and a fault may move values by many powers of ten."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Final

import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import Markup

from f3nb.auditing import changes
from f3nb.data.values import Times
from f3nb.ir.config import Config
from f3nb.ir.types import ListOf
from f3nb.notebook.views import charts
from f3nb.notebook.views.markup import note, section, shortened, tag
from f3nb.notebook.views.value_text import as_text
from f3nb.traffic.shifts import shift

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

_SLICES: Final = 60
# The ratio of large to small values from which an even scale would put most of them in one bar.
_WIDE: Final = 100
_UNITS: Final = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}


def measure(config: Config) -> Markup | None:
    """For a heading, if the charts are not of the values themselves."""
    return tag("span.soft", " list lengths") if isinstance(config.type, ListOf) else None


def side_by_side(named: Mapping[str, pa.Array]) -> Markup:
    """As shares of their rows. The last is filled; one before it is outlined."""
    arrays = list(named.values())
    series = {name: _series(each) for name, each in named.items() if len(each)}
    if len(arrays) > 1 and shift(*arrays).is_of_nulls:
        series = {name: each.isna().map({True: "null", False: "not null"}) for name, each in series.items()}
    if all(each.isna().all() for each in series.values()):
        return note("Every value is null.")
    if any(each.dtype.kind != "f" for each in series.values()):
        return charts.commonest(series, as_shares=True)
    numbers = {name: each.to_numpy() for name, each in series.items()}
    return charts.chart(lambda axes: _histogram(axes, numbers), "A histogram of the values")


def of_input(name: str, change: changes.Change) -> Markup | None:
    if change.compared:
        return section(name, side_by_side(dict(zip(["sample", "now"], change.compared, strict=True))))
    if not change.over_time:
        return None
    times, array = change.over_time
    values, has_band = _series(array), False
    if change.kind == changes.VOLUME:
        step = pd.Timedelta(int(times[1] - times[0])) / pd.Timedelta(hours=1)
        what, values = "rows an hour", values / step
    elif change.kind == changes.STALL:
        unit = next((unit for unit, size in _UNITS.items() if values.max() >= 3 * size), "seconds")
        what, values = f"age of the server's newest row, in {unit}", values / _UNITS[unit]
    elif change.kind == changes.NULLS:
        what, values = "share of nulls", values.isna()
    elif values.dtype.kind == "f":
        what, has_band = "median, middle 80%", True
    else:
        value = _most_changed(values, times >= (change.since or 0))
        what, values = f"share of {shortened(as_text(value), 40)!r}", values == value
    picture = charts.chart(
        lambda axes: _timeline(axes, times, values, change.since, has_band),
        f"{name} over time",
        size=(9.6, 1.4),
        left=0.048,
    )
    return section([name, " ", tag("span.soft", what)], picture)


def _series(values: pa.Array) -> pd.Series:
    series = pd.Series(values.to_numpy(zero_copy_only=False))
    return series.where(np.isfinite(series)) if series.dtype.kind == "f" else series


def _most_changed(values: pd.Series, is_after: np.ndarray) -> object:
    before, after = (values[side].value_counts(normalize=True) for side in (~is_after, is_after))
    return after.sub(before, fill_value=0).abs().idxmax()


def _timeline(axes: Axes, times: Times, values: pd.Series, since: int | None, has_band: bool) -> None:
    # No slice lies across the change, which would blur it.
    edges = np.sort([*np.linspace(times.min(), times.max(), _SLICES + 1)[1:-1].astype(np.int64), since or 0])
    places = edges.searchsorted(times, "right")
    # A quiet hour's few rows would make a spike.
    sizes = np.bincount(places)
    keep = (sizes[places] > np.median(sizes[sizes > 0]) / 10) | (places == places.max())
    slices = values[keep].astype(np.float64).groupby(places[keep])
    moments = pd.to_datetime(pd.Series(times[keep], dtype=np.float64).groupby(places[keep]).mean())
    if has_band:
        _widen(axes, axes.yaxis, values.dropna().to_numpy())
        low, high = slices.quantile(0.1), slices.quantile(0.9)
        axes.fill_between(moments, low, high, color=charts.BLUE, alpha=0.2, linewidth=0)
    axes.plot(moments, slices.median() if has_band else slices.mean(), color=charts.BLUE, linewidth=1.4, clip_on=False)
    if values.dtype.kind == "b":
        axes.set_ylim(0, 1)
        charts.in_percent(axes.yaxis)
    elif not has_band:
        axes.set_ylim(bottom=0)
    if since is not None:
        moment = pd.Timestamp(since)
        axes.axvline(moment, color=charts.ORANGE, linewidth=1.2, linestyle="--")
        is_late = since - times.min() > (times.max() - times.min()) / 2
        axes.annotate(
            f"{moment:%b %d %H:%M}",
            (moment, 1),
            (-4 if is_late else 4, 0),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            ha="right" if is_late else "left",
            va="top",
        )
    axes.margins(x=0.01)
    charts.with_dates(axes, most=12, day="%b %d")


def _histogram(axes: Axes, named: Mapping[str, np.ndarray]) -> None:
    present = {name: values[~np.isnan(values)] for name, values in named.items()}
    everything, edges = np.concatenate(list(present.values())), None
    if _widen(axes, axes.xaxis, everything):
        scale = axes.xaxis.get_transform()
        low, high = scale.transform(ends := [everything.min(), everything.max()])
        edges = scale.inverted().transform(np.linspace(low, high, charts.BINS + 1))
        edges[[0, -1]] = ends  # Rounding would leave them out.
    charts.histogram(axes, present, edges, {name: len(values) for name, values in named.items()})
    charts.in_percent(axes.yaxis)


def _widen(axes: Axes, axis: Axis, values: np.ndarray) -> bool:
    """Gives the axis a scale of powers of ten, with room for zero, if the values need one."""
    if not len(sizes := np.abs(values[values != 0])):
        return False
    small, large = np.quantile(sizes, [0.05, 0.99])
    if large < _WIDE * small:
        return False
    set_scale = axes.set_xscale if axis is axes.xaxis else axes.set_yscale
    set_scale("symlog", linthresh=10 ** np.floor(np.log10(small)), linscale=0.5)
    axes.locator_params("x" if axis is axes.xaxis else "y", numticks=6)
    axis.set_major_formatter("{x:,g}")
    return True
