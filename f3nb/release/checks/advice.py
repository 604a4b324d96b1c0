"""The checks that depend on the kind of computation. They warn, unless the setting `fail_on` names them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from f3nb.ir import probes, types
from f3nb.ir.entry import Family
from f3nb.ir.node import Node, source_name
from f3nb.ir.text import spell
from f3nb.release.checks.late_outcomes import late_outcomes
from f3nb.release.checks.measuring import Trial, as_floats
from f3nb.release.checks.metrics import rank_agreement
from f3nb.release.records import Check
from f3nb.release.settings import Settings

# With fewer labelled rows than this, a perfect order happens by chance.
_FEWEST_LABELS = 20


def check_values(trial: Trial, values: pd.Series, settings: Settings) -> Check:
    share = float(values.isna().mean())
    problem = share > settings.max_null_share and f"It is null for {share:.1%} of the sample. Check its keys and times."
    return _verdict("values", [problem], f"It is null for {share:.1%} of the sample.", {"null_share": share})


def check_windows(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    if not (windows := _windows(trial)):
        return None
    filled, emptiest = _extreme(windows, trial.rig.means(trial.hits(windows)), -1)
    figures = {"empty_share": 1 - filled}
    problems = [
        1 - filled > settings.max_empty_share
        and f"{spell(emptiest)} is empty for {1 - filled:.1%} of {_askers(emptiest)}. "
        "Check its keys, filters and times."
    ]
    # An event may see its own instant, since rows that come later correct what it saw.
    if closed := _closed(windows):
        share, worst = _extreme(closed, trial.rig.means(list(map(probes.has_event_at_instant, closed))))
        figures["same_instant_share"] = share
        problems.append(
            f"{spell(worst)} includes the request's own instant, where {share:.1%} of the sample has an event that "
            'production may not have yet. Use closed="left" or an offset.'
        )
    return _verdict("windows", problems, "Every window ends before the request.", figures)


def check_leakage(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    late, label, agreement = late_outcomes(trial), trial.sample.label, _label_agreement(trial, values)
    problems: list[str | bool] = list(late)
    figures = {"late_share": max(late.values())} if late else {}
    if agreement is None:
        return _verdict("leakage", problems, "", figures) if late else None
    problems.append(
        agreement > settings.max_label_agreement
        and f"It predicts {label!r} suspiciously well (rank agreement {agreement:.3f}), so it may read the outcome. "
        "Declare when outcomes are known with known_at, or give its windows an offset."
    )
    fine = f"Its rank agreement with {label!r} is {agreement:.3f}."
    return _verdict("leakage", problems, fine, figures | {"label_agreement": agreement})


def check_lookups(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    if not (rows := _lookups(trial)):
        return None
    share, worst = _extreme(rows, trial.rig.means(trial.hits(rows)), -1)
    found = f"The lookup in {source_name(worst)!r} finds a row for {share:.1%} of {_askers(worst)}."
    problem = share < settings.min_hit_share and f"{found} Check its key, and the table's times."
    return _verdict("lookups", [problem], found, {"hit_share": share})


def check_normalisation(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    if not (steps := _steps(trial)):
        return None
    shares, unhandled = trial.rig.means(list(map(probes.makes_null, steps))), probes.unhandled_nulls(trial.config.nodes)
    nulled, worst = _extreme(steps, [share * (step.id in unhandled) for step, share in zip(steps, shares, strict=True)])
    figures = {"nulled_share": nulled, "clipped_share": 0.0}
    problems = [
        nulled > settings.max_nulled_share
        and f"{spell(worst)} turns {nulled:.1%} of values into null. Keep its input in range, or use fill_null."
    ]
    if clips := _clips(trial):
        clipped, worst = _extreme(clips, trial.rig.means(list(map(probes.changes_input, clips))))
        figures["clipped_share"] = clipped
        problems.append(
            clipped > settings.max_clipped_share and f"{spell(worst)} clips {clipped:.1%} of values. Widen its bounds."
        )
    fine = f"At most {nulled:.1%} of values are nulled, and {figures['clipped_share']:.1%} clipped."
    return _verdict("normalisation", problems, fine, figures)


def check_lists(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    if not isinstance(trial.config.type, types.ListOf):
        return None
    # Null lists are judged by the check of values.
    if not len(lengths := pc.list_value_length(pa.array(values)).drop_null().to_numpy()):
        return None
    mean, empty = float(lengths.mean()), float(np.mean(lengths == 0))
    root = trial.config.nodes[-1]
    has_k = bool(root.operator.length(root))
    # An embedding is as long as its model made it.
    is_vector = not has_k and trial.config.type.item == types.FLOAT and len(np.unique(lengths[lengths > 0])) == 1
    found = (
        f"Its vectors have {lengths.max():,} numbers."
        if is_vector
        else f"Its lists hold {mean:,.1f} values on average."
    )
    fix = "Lower k." if has_k else "Shorten them, or raise max_mean_length."
    problems = [
        mean > settings.max_mean_length and not is_vector and f"{found} {fix}",
        empty > settings.max_empty_share and f"{empty:.1%} of its lists are empty. Check the column that it lists.",
    ]
    figures = {"mean_length": mean, "max_length": int(lengths.max()), "empty_share": empty}
    return _verdict("lists", problems, found, figures)


def check_hashes(trial: Trial, values: pd.Series, settings: Settings) -> Check | None:
    if not (hashes := trial.nodes(lambda node: node.family is Family.HASH)):
        return None
    inputs = trial.rig.distinct(list(map(probes.without_collisions, hashes)))
    lost = [1 - used / given if given else 0.0 for used, given in zip(trial.rig.distinct(hashes), inputs, strict=True)]
    share, worst = _extreme(hashes, lost)
    found = f"{spell(worst)} loses {share:.1%} of its distinct values to collisions."
    problem = share > settings.max_collision_share and f"{found} Give it more buckets."
    return _verdict("hashes", [problem], found, {"collision_share": share})


ADVICE = (check_values, check_windows, check_leakage, check_lookups, check_normalisation, check_lists, check_hashes)


def usual_probes(trial: Trial) -> list[Node]:
    """Those whose means the checks will ask for, so that many features' can be measured at once."""
    windows = _windows(trial)
    return [
        *trial.hits([*windows, *_lookups(trial)]),
        *map(probes.has_event_at_instant, _closed(windows)),
        *map(probes.makes_null, _steps(trial)),
        *map(probes.changes_input, _clips(trial)),
    ]


def _windows(trial: Trial) -> list[Node]:
    return trial.nodes(lambda node: node.type == types.WINDOW and probes.is_meant_to_hold_rows(node))


def _closed(windows: Sequence[Node]) -> list[Node]:
    return [window for window in windows if window.per_request and probes.includes_instant(window)]


def _lookups(trial: Trial) -> list[Node]:
    return trial.nodes(lambda node: node.type == types.ROW)


def _steps(trial: Trial) -> list[Node]:
    return trial.nodes(lambda node: node.operator.has_domain)


def _clips(trial: Trial) -> list[Node]:
    return trial.nodes(lambda node: node.operator.clips)


def _verdict(name: str, problems: Sequence[str | bool], fine: str, figures: Mapping[str, float]) -> Check:
    found = [problem for problem in problems if isinstance(problem, str)]
    return Check(name, "warn" if found else "pass", " ".join(found) or fine, figures)


def _extreme(nodes: Sequence[Node], figures: Sequence[float], sign: int = 1) -> tuple[float, Node]:
    return max(zip(figures, nodes, strict=True), key=lambda pair: sign * pair[0])


def _askers(selection: Node) -> str:
    return f"the sample's events of {source_name(selection.asker)!r}" if selection.asker else "the sample"


def _label_agreement(trial: Trial, values: pd.Series) -> float | None:
    if trial.sample.label is None or trial.config.type not in types.NUMERIC:
        return None
    labels, scores = _label_numbers(trial, trial.sample.label), as_floats(values)
    if (null := np.isnan(labels) | np.isnan(scores)).any():
        labels, scores = labels[known := np.flatnonzero(~null)], scores[known]
    return rank_agreement(labels, scores) if len(labels) >= _FEWEST_LABELS else None


def _label_numbers(trial: Trial, label: str) -> np.typing.NDArray[np.float64]:
    if trial.sample.requests.type_of(label) in types.NUMERIC:
        return np.asarray(trial.sample.requests.column(label, types.FLOAT)[0])
    codes, _ = pd.factorize(trial.sample.field(label).to_pandas(), sort=True)
    return np.where(codes < 0, np.nan, codes)
