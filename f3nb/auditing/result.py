"""What an audit found."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
import pandas as pd

from f3nb.auditing.calls import Period
from f3nb.auditing.diagnoses import Mismatch
from f3nb.auditing.drift import Cause
from f3nb.auditing.moves import Move
from f3nb.auditing.picked import LastRows
from f3nb.auditing.shadows import Comparison
from f3nb.auditing.words import moment, percent, span
from f3nb.phrases import counted, some

_MOST_SHOWN: Final = 20
_TIME: Final = "datetime64[ns, UTC]"


@dataclass(frozen=True)
class Findings:
    """All that the frames are made of, and the values behind them. Each list has the worst first."""

    period: Period
    rows: int
    features: int
    mismatches: Sequence[Mismatch]
    causes: Sequence[Cause]
    # Of all features that could be compared, also the steady ones.
    moves: Mapping[str, Move]
    shadows: Sequence[Comparison]
    skipped: Mapping[str, str]
    # The ID of each version's newest release, by digest.
    releases: Mapping[str, int]
    last_rows: LastRows

    def skipped_by_reason(self) -> list[tuple[str, list[str]]]:
        reasons: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            reasons.setdefault(reason, []).append(name)
        return list(reasons.items())


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of `f3.audit`. Its frames have the worst first, and are empty where all is well.

    Attributes:
        rows: How many logged rows were recomputed.
        since: The time from which requests count as recent.
        mismatches: A row for each version of a feature and each cause for which it differs from what was served.
        drift: A row for each feature whose values have moved.
        causes: A row for each source, column or field that this is put down to.
        shadows: A row for each shadow and each model that consumes its feature.
        skipped: Why features could not be recomputed, by name.

    >>> audit = f3.audit(logged, registry, {"log": data["log"].assign(price=1.0)})
    >>> audit.mismatches[["feature", "cause", "input"]]
      feature                 cause      input
    0   spend  offline data differs  log.price
    """

    rows: int
    since: pd.Timestamp
    mismatches: pd.DataFrame
    drift: pd.DataFrame
    causes: pd.DataFrame
    shadows: pd.DataFrame
    skipped: dict[str, str]
    _findings: Findings

    def __repr__(self) -> str:
        return "\n".join(report(self._findings))


def audit_of(found: Findings) -> Audit:
    mismatches = _frame(
        {"feature": str, "release": int, "cause": str, "input": object, "rows": int, "share": float, "detail": str},
        [
            (it.config.name, found.releases[it.config.digest], *it[1:4], it.rows / it.compared, it.detail)
            for it in found.mismatches
        ],
    )
    drift = _frame(
        {"feature": str, "input": str, "against": str}
        | dict.fromkeys(["score", "distance", "nulls_before", "nulls_now"], float),
        [
            (move.config.name, cause.input, move.against, move.shift.score, *move.shift[:3])
            for cause in found.causes
            for move in cause.moves
        ],
    ).sort_values("score", ascending=False, kind="stable", ignore_index=True)
    causes = _frame(
        {"input": str, "kind": str, "since": _TIME, "features": int, "score": float, "detail": str},
        [
            (it.input, it.change.kind, _time(it.change.since), len(it.moves), it.score, it.change.detail)
            for it in found.causes
        ],
    )
    shadows = _frame(
        {"feature": str, "release": int, "state": str, "rows": int, "failed": int}
        | dict.fromkeys(["differing", "distance", "added_seconds"], float)
        | {"model": object, "mean_change": float, "max_change": float},
        [row for it in found.shadows for row in _shadow_rows(it)],
    )
    return Audit(found.rows, _time(found.period.since), mismatches, drift, causes, shadows, dict(found.skipped), found)


def alike(mismatches: Sequence[Mismatch]) -> list[list[Mismatch]]:
    """Those with one cause and one input together."""
    groups: dict[object, list[Mismatch]] = {}
    for each in mismatches:
        groups.setdefault((each.cause, each.input), []).append(each)
    return list(groups.values())


def report(found: Findings) -> Iterator[str]:
    amount = f"{counted(found.rows, 'logged row')} of {counted(found.features, 'feature')}"
    yield f"Recomputed {amount}, up to {moment(found.period.end)}."
    yield from _section("Mismatches", "No mismatches.", list(map(_mismatch_lines, alike(found.mismatches))))
    since = f"since {moment(found.period.since)}"
    none = f"No drift {since}." if found.moves else "Nothing to compare for drift: no earlier traffic, and no sample."
    yield from _section(f"Drift {since}", none, list(map(_cause_lines, found.causes)))
    yield from _section("Shadows", None, list(map(_shadow_lines, found.shadows)))
    yield from _section("Not recomputed", None, [[some(names), reason] for reason, names in found.skipped_by_reason()])


def _section(title: str, if_empty: str | None, entries: Sequence[Sequence[str]]) -> Iterator[str]:
    if not entries:
        yield from filter(None, [if_empty])
        return
    yield f"{title}:"
    for first, *rest in entries[:_MOST_SHOWN]:
        yield f"  {first}"
        yield from (f"    {line}" for line in rest)
    if len(entries) > _MOST_SHOWN:
        yield f"  and {len(entries) - _MOST_SHOWN:,} more"


def _mismatch_lines(group: Sequence[Mismatch]) -> list[str]:
    worst, names = group[0], list(dict.fromkeys(it.config.name for it in group))
    subject = f"{worst.input}: {worst.cause}" if worst.input else worst.cause
    return [
        f"{subject}, in {percent(worst.rows / worst.compared)} of the rows of {worst.config.name}",
        worst.detail,
        _features(names),
    ]


def _cause_lines(cause: Cause) -> list[str]:
    change, names = cause.change, [move.config.name for move in cause.moves]
    since = "" if change.since is None else f", since {moment(change.since)}"
    return [
        f"{cause.input}: {change.kind}{since}",
        change.detail,
        _features(names) if names else "No feature has moved yet.",
    ]


def _shadow_lines(it: Comparison) -> list[str]:
    figures = [counted(it.rows, "row")]
    figures += [f"{percent(it.differing / it.rows)} differ"] if it.rows and it.live_version else []
    figures += [f"{it.failed:,} more failed"] if it.failed else []
    if not np.isnan(it.added_seconds):
        figures.append(f"{it.added_seconds * 1e6:+z,.1f}us on a call of {span(it.seconds * 1e9)}")
    lines = [f"{it.release.feature} (release {it.release.id}, {it.release.state}): {', '.join(figures)}"]
    for model, effect in it.effects.items():
        change = f"Its predictions change by {effect.mean:.3g} on average, and {effect.greatest:.3g} at most."
        lines.append(f"{model}: {effect.problem or (change if effect.rows else 'No logged row has all its features.')}")
    return lines


def _features(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'feature')}: {some(names, 5)}"


def _shadow_rows(it: Comparison) -> Iterator[tuple[Any, ...]]:
    differing, distance = (it.differing / it.rows, shift.distance) if (shift := it.shift) else (np.nan, np.nan)
    own = it.release.feature, it.release.id, it.release.state, it.rows, it.failed, differing, distance, it.added_seconds
    for model, effect in it.effects.items():
        yield *own, model, effect.mean, effect.greatest if effect.rows else np.nan
    if not it.effects:
        yield *own, None, np.nan, np.nan


def _frame(types: Mapping[str, Any], rows: Sequence[Sequence[Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


def _time(nanoseconds: int | None) -> pd.Timestamp:
    return pd.Timestamp(nanoseconds, tz="UTC")
