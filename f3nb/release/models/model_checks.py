"""The model test: one model's predictions on its holdout, with a feature's new version against the live one,
and against the features as they were when the model was registered.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from f3nb.data.values import Floats
from f3nb.errors import F3Error
from f3nb.ir.config import Config
from f3nb.release.models.holdout import Holdout
from f3nb.release.models.notes import RANKER
from f3nb.release.models.yardstick import RANKING, ROUNDING, Figures, Yardstick
from f3nb.release.records import Check, ModelTest, Status

GUARDS_NOTHING = (
    "is no better than chance on its holdout, so it guards nothing: a harmful change can pass its test. "
    "Check the order of its features, its label and the holdout's size, and add it again."
)
WITHOUT_GROUPS = (
    "is judged by how its scores fit the label, not by NDCG, since the holdout does not show which rows it ranks "
    'together. Add it with the column that they share, as in group="query_id".'
)
_NAMED_HARMS = 3


class _Harm(NamedTuple):
    size: float
    limit: float
    words: str

    @property
    def is_too_much(self) -> bool:
        return self.size > self.limit + ROUNDING


class _Drift(NamedTuple):
    """What is over a tolerance since the model was registered."""

    growing: list[_Harm]
    standing: list[_Harm]
    """No worse than with the live version, which a rollback or an earlier f3nb may have brought about."""
    figures: Figures


def check_model(test: ModelTest, holdout: Holdout, configs: Sequence[Config], new: Config) -> Check:
    """`configs` are those of `test.digests`. Raises an F3Error if the comparison cannot be made."""
    live, registered = configs[: len(test.computations)], configs[len(test.computations) :]
    old = next(config for config in live if config.name == new.name)
    if new.type != old.type:
        raise F3Error(f"It takes {old.name!r} as {old.type}, not {new.type}. Give a breaking change a new name.")
    before = holdout.backfill(live)
    try:
        after = _with(before, holdout.backfill([new]))
    except F3Error as error:
        raise F3Error(f"{error} If its pinned holdout or data lacks this, add the model again with it.") from None
    if before[new.name].equals(after[new.name]) and (uncovered := holdout.uncovered_sources([new])):
        raise F3Error(
            f"Its holdout finds no rows of {uncovered[0]!r} for this feature, so the comparison would be empty. "
            "Add the model again with a holdout and data that cover it."
        )
    outputs, new_outputs = holdout.predict(before), holdout.predict(after)
    yardstick = holdout.yardstick(outputs)
    was, now = yardstick.figures(outputs), yardstick.figures(new_outputs)
    drift = _Drift([], [], {})
    if registered:
        first_outputs = holdout.predict(_with(before, holdout.backfill(registered)))
        drift = _drift(test.tolerances, holdout.yardstick(first_outputs), first_outputs, outputs, new_outputs)
    figures = {**_prefixed("old_", was), **_prefixed("new_", now), **_changes(yardstick, was, now), **drift.figures}

    def verdict(status: Status, words: str) -> Check:
        return Check(f"model {test.model}", status, f"Model {test.model!r} {words}", figures | {"rows": len(before)})

    if harms := [harm for harm in _harms(test.tolerances, yardstick, was, now) if harm.is_too_much]:
        return verdict("fail", f"would suffer: {_listed(harms)}. Release it under a new name and retrain.")
    accept = "Retrain it, or accept the live features as its new baseline by registering it again with add_model."
    if drift.growing:
        since = f"with the changes since it was registered, {_listed(drift.growing)}"
        return verdict("fail", f"would suffer: this change alone is within its tolerances, but {since}. {accept}")
    if not yardstick.beats_chance:
        return verdict("warn", GUARDS_NOTHING)
    if drift.standing:
        return verdict("warn", f"gets no worse, but since it was registered, {_listed(drift.standing)}. {accept}")
    if set(own := list(holdout.predictor.names)) == set(before.columns) and own != list(before.columns):
        return verdict(
            "warn",
            f"holds, but takes its features in the order {own}, while the registry and its "
            f"exports list {list(before.columns)}. Add it again, without features=.",
        )
    words = f"holds: {_summary(yardstick, was, now)}"
    if moves := yardstick.mean_changes(was, now):
        subject = max(moves, key=lambda subject: abs(moves[subject]))
        words += f", and {subject} moves {moves[subject]:+.2%}"
    if registered:
        total = figures["total_loss_change"]
        words += f". It is {abs(total):.2%} {'worse' if total > 0 else 'better'} than when it was registered"
    is_ungrouped = holdout.predictor.kind == RANKER and holdout.task != RANKING
    return verdict("pass", f"{words}. It {WITHOUT_GROUPS}" if is_ungrouped else f"{words}.")


def _with(features: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    features = features.copy(deep=False)
    for name, column in others.items():
        features[name] = column.array
    return features


def _drift(tolerances: Mapping[str, float], yardstick: Yardstick, *outputs: Floats) -> _Drift:
    """From the outputs with the registered, the live and the new features."""
    first, was, now = map(yardstick.figures, outputs)
    pairs = zip(_harms(tolerances, yardstick, first, was), _harms(tolerances, yardstick, first, now), strict=True)
    over = [(harm, harm.size > earlier.size + ROUNDING) for earlier, harm in pairs if harm.is_too_much]
    figures = _prefixed("registered_", first) | _prefixed("total_", _changes(yardstick, first, now))
    return _Drift([harm for harm, grows in over if grows], [harm for harm, grows in over if not grows], figures)


def _harms(tolerances: Mapping[str, float], yardstick: Yardstick, was: Figures, now: Figures) -> list[_Harm]:
    def share(size: float, tolerance: str, words: str) -> _Harm:
        return _Harm(size, tolerances[tolerance], f"{words}, over the tolerance of {tolerances[tolerance]:.2%}")

    harms = [share(yardstick.loss_change(was, now), "loss", _summary(yardstick, was, now))]
    for subject, moved in yardstick.mean_changes(was, now).items():
        harms.append(share(abs(moved), "calibration", f"{subject} moves {moved:+.2%}"))
    if "auc" in tolerances:
        words = f"AUC falls from {was['auc']:.4f} to {now['auc']:.4f}, over the tolerance of {tolerances['auc']:g}"
        harms.append(_Harm(was["auc"] - now["auc"], tolerances["auc"], words))
    return harms


def _changes(yardstick: Yardstick, was: Figures, now: Figures) -> dict[str, float]:
    changes = {"loss_change": yardstick.loss_change(was, now)}
    if moves := yardstick.mean_changes(was, now):
        changes["mean_change"] = max(moves.values(), key=abs)
    return changes


def _summary(yardstick: Yardstick, was: Figures, now: Figures) -> str:
    old, new = was[yardstick.measure], now[yardstick.measure]
    return f"{yardstick.words} goes from {old:.4g} to {new:.4g} ({(new - old) / max(old, ROUNDING):+.2%})"


def _listed(harms: Sequence[_Harm]) -> str:
    more = [f"and {len(harms) - _NAMED_HARMS} more"] if len(harms) > _NAMED_HARMS else []
    return "; ".join([harm.words for harm in harms[:_NAMED_HARMS]] + more)


def _prefixed(prefix: str, figures: Figures) -> dict[str, float]:
    return {prefix + name: value for name, value in figures.items()}
