"""The thresholds of the checks. A registry keeps one set, so every worker judges alike."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from f3nb.errors import DefinitionError, F3Error, did_you_mean
from f3nb.ir import params
from f3nb.release.records import Check

ADVISORY_CHECKS = ("values", "windows", "leakage", "lookups", "normalisation", "lists", "hashes", "ownership")


@dataclass(frozen=True)
class Settings:
    """The thresholds of the checks. docs/reference/releases.md has the checks and the defaults.

    Attributes:
        max_added_cost: What the nodes that are not live yet may cost.
        parity_rows: How many requests are scored, and compared with the backfill.
        max_null_share, max_empty_share: The share of null values, and of empty windows or lists, that warns.
        max_label_agreement: How well a feature may order the label before it looks like leakage.
        min_hit_share: The share of requests for which a lookup should find a row.
        max_nulled_share, max_clipped_share: The share of values that a step may turn into null, or clip.
        max_mean_length: How long lists may be on average.
        max_collision_share: The share of distinct values that a hash may lose.
        fail_on: The checks whose warnings reject a release.
        check_timeout, model_timeout: How long the standard checks, and a model test, may take.

    >>> registry.settings().check_timeout
    '5m'
    """

    max_added_cost: float = 100_000
    parity_rows: int = 5
    max_null_share: float = 0.99
    max_empty_share: float = 0.99
    max_label_agreement: float = 0.98
    min_hit_share: float = 0.5
    max_nulled_share: float = 0.05
    max_clipped_share: float = 0.1
    max_mean_length: float = 1000
    max_collision_share: float = 0.1
    fail_on: tuple[str, ...] = ()
    check_timeout: str = "5m"
    model_timeout: str = "2h"

    def __post_init__(self) -> None:
        for name, value in list(vars(self).items()):
            try:
                object.__setattr__(self, name, _check_for(name)(value))
            except DefinitionError as error:
                raise F3Error(f"The setting {name}{'' if str(error)[0].islower() else ':'} {error}") from None


def settings_with(changes: Mapping[str, Any]) -> Settings:
    known = [field.name for field in fields(Settings)]
    for name in changes:
        if name not in known:
            raise F3Error(f"{name!r} is not a setting. {did_you_mean(name, known)}")
    return Settings(**changes)


def enforced(check: Check, settings: Settings) -> Check:
    """The check, as a failure if it warns and `fail_on` names it."""
    return replace(check, status="fail") if check.status == "warn" and check.name in settings.fail_on else check


def not_negative(value: object) -> float:
    if (number := params.real(value)) < 0:
        raise DefinitionError(f"must not be negative, not {value!r}.")
    return number


def _check_for(name: str) -> params.Check:
    if name.endswith(("_share", "_agreement")):
        return params.share
    if name.endswith("_timeout"):
        return params.positive_duration
    others: dict[str, params.Check] = {"parity_rows": params.count_up_to(10_000), "fail_on": _check_names}
    return others.get(name, not_negative)


def _check_names(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise DefinitionError(f"must be a list of names of checks, not {value!r}.")
    return tuple(map(params.one_of(*ADVISORY_CHECKS), value))
