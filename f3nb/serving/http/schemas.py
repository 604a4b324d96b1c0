"""The bodies of requests and replies. They check what comes in, and are what /openapi.json describes."""

from __future__ import annotations

from typing import Annotated, Any, Final, Literal

from fastapi import Header, Path
from pydantic import BaseModel, ConfigDict, Field, InstanceOf, WithJsonSchema

from f3nb.ir.types import MAX_LENGTH
from f3nb.serving.settings import MAX_KEY, POSITION_SECONDS

_SCALARS: Final = [{"type": name} for name in ("string", "number", "boolean", "null")]
_LIST: Final = {"type": "array", "items": {"anyOf": _SCALARS}, "maxItems": MAX_LENGTH}
# The runtime checks values, since only it knows each field's type.
Value = Annotated[Any, WithJsonSchema({"anyOf": [*_SCALARS, _LIST]})]
Nested = Annotated[Any, WithJsonSchema({"anyOf": [*_SCALARS, _LIST, {"type": "object"}]})]
_PLAN_ID: Final = "5f0c2a9d41be7a3386d1c07e92f4b615"
_FAILURES: Final = "Why a feature is null, is an earlier version or leaves out old rows, by feature name."
_UNLESS_KNOWN: Final = "Absent if the call had this layout_id."
_FROM_POSITION: Final = "from this position of the journal on. Give it to /score as min_position."
_KEY: Final = "A header that names the batch, so that a retry is not counted twice."


def _example(**fields: Any) -> ConfigDict:
    return ConfigDict(extra="forbid", strict=True, json_schema_extra={"examples": [fields]})


class ScoreRequest(BaseModel):
    model_config = _example(request={"user_id": 7, "ts": "now"}, candidates={"ad_id": [3, 9]})

    request: dict[str, Value] = Field(
        description='The fields that all rows share. The time is ISO 8601 or "now". A list or a vector is an array '
        f"of up to {MAX_LENGTH:,} values."
    )
    candidates: dict[str, list[Value]] | None = Field(
        default=None,
        description="The other fields, as lists of equal length with one value for each row. "
        "A field of lists or vectors has an array or null for each row.",
    )
    features: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        default=None, description="Computes only these features, in this order."
    )
    model: str | None = Field(
        default=None, description="Computes only this model's features. Not together with features."
    )
    predict: bool = Field(default=False, description="With model, also gives that model's predictions.")
    compact: bool = Field(
        default=False, description="Gives the compact reply, which has the floats that all rows share only once."
    )
    dtype: Literal["float64", "float32"] = Field(default="float64", description="With compact, the floats' type.")
    layout_id: str | None = Field(
        default=None,
        description="With compact, that of an earlier reply. If this one has the same, it leaves out the names.",
    )
    min_position: int | None = Field(
        default=None,
        description=f"The position of an earlier reply. The server waits up to {POSITION_SECONDS} seconds to reach it.",
    )


class _Scored(BaseModel):
    plan_id: str = Field(description="The one plan that computed every value.")
    failures: dict[str, str] = Field(description=_FAILURES)
    position: int = Field(description="The values are those of the journal up to exactly this position.")
    predictions: list[float | None] | list[list[float | None]] = Field(
        default=[],
        description="Only with predict. A number for each row: of two classes, the probability of the second. "
        "With more classes, an array for each row.",
    )
    classes: list[str | int | float | bool] = Field(
        default=[], description="Only with predict, and a model that holds them: the labels of its classes, in order."
    )


class ScoreReply(_Scored):
    model_config = _example(plan_id=_PLAN_ID, features={"ad_ctr_7d": [0.031, None]}, failures={}, position=41)

    features: dict[str, list[Any]] = Field(
        description="Each feature's values, one for each row. A list is an array, or null."
    )


class CompactScoreReply(_Scored):
    model_config = _example(
        plan_id=_PLAN_ID,
        layout_id="9b1d47c0e35a86f2d4107c5be9a3f268",
        rows=2,
        shared_names=["user_clicks_7d"],
        candidate_names=["ad_ctr_7d"],
        shared=[12.0],
        candidates=[[0.031, None]],
        other={},
        failures={},
        position=41,
    )

    layout_id: str = Field(description="Equal for replies with the same shared_names and candidate_names.")
    rows: int = Field(description="The number of candidates, or 1.")
    shared_names: list[str] = Field(
        default=[], description=f"The float features that read no field of the candidates. {_UNLESS_KNOWN}"
    )
    candidate_names: list[str] = Field(default=[], description=f"The other float features. {_UNLESS_KNOWN}")
    shared: list[float | None] = Field(description="A value for each of shared_names.")
    candidates: list[list[float | None]] = Field(description="For each of candidate_names, a value for each row.")
    other: dict[str, list[Any]] = Field(description="The features that are not floats, with a value for each row.")


class EventsRequest(BaseModel):
    model_config = _example(
        rows=[{"user_id": 7, "ad_id": 3, "price": 1.5, "device": "ios", "ts": "2026-01-31T12:00:00Z"}]
    )

    # Only an instance is asked for, since pydantic would otherwise copy every row.
    rows: list[InstanceOf[dict[str, Nested]]] = Field(
        fail_fast=True,
        description="Events or table rows, without derived columns. A field that a row lacks is null, but the "
        "source's known_at is then the time of arrival. A list or a vector is an array.",
    )


class EventsReply(BaseModel):
    model_config = _example(rows=1, durable=True, duplicate=False, position=41)

    rows: int = Field(description="How many rows the batch has.")
    durable: bool = Field(description="True if the rows are on disk, which takes --state.")
    duplicate: bool = Field(description="True if this Idempotency-Key had already brought the batch.")
    position: int = Field(description=f"The batch counts {_FROM_POSITION}")
    warnings: list[str] = Field(
        default=[],
        description="The columns that features read and rows lack, or that a worker lacks the batch. Absent if none.",
    )


class EraseRequest(BaseModel):
    model_config = _example(key={"user_id": 7})

    key: dict[str, Annotated[Any, WithJsonSchema({"anyOf": _SCALARS[:-1]})]] = Field(
        description="Columns and their values. A row goes if it has all of them."
    )


class EraseReply(BaseModel):
    model_config = _example(rows=12, durable=True, position=42)

    rows: int = Field(description="How many rows were removed, from the journal and from what is read of the files.")
    durable: bool = Field(description="True if the erasure lasts through restarts, which takes --state.")
    position: int = Field(description=f"The rows are gone {_FROM_POSITION}")


class Readiness(BaseModel):
    model_config = _example(ready=True)

    ready: bool = Field(description="True once the server has caught up with the journal.")


class Health(BaseModel):
    model_config = _example(status="ok", plan_id=_PLAN_ID, features=120, failures={}, problems=[])

    status: Literal["ok", "degraded"] = Field(description="Degraded if there are failures or problems.")
    plan_id: str | None = Field(default=None, description="The plan that is being served.")
    features: int | None = Field(default=None, description="How many features it has.")
    failures: dict[str, str] | None = Field(default=None, description=_FAILURES)
    problems: list[str] | None = Field(default=None, description="Why background tasks, such as deploys, are failing.")
    shadows: list[str] | None = Field(default=None, description="Only with --log. The features that have a shadow.")
    shadow_failures: dict[str, str] | None = Field(
        default=None, description="Only with --log. Why shadows fail, by feature name. They do not change the status."
    )


class Error(BaseModel):
    model_config = _example(error="candidates.ad_id must be a list.", field="candidates.ad_id")

    error: str = Field(description="The cause and the fix.")
    field: str | None = Field(description="The part of the call that is at fault, if one is.")


def score_inputs(body: ScoreRequest) -> None:
    """What /score takes."""


def erase_inputs(body: EraseRequest) -> None:
    """What /erase takes."""


def events_inputs(
    name: Annotated[str, Path(description="The source.")],
    body: EventsRequest,
    key: str = Header(None, alias="Idempotency-Key", min_length=1, max_length=MAX_KEY, description=_KEY),
) -> None:
    """What /events takes."""
