"""The bodies of replies. The server builds them itself, so they are described and not validated."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from clickrank.columns import Kind


class Remarks(TypedDict):
    model_version: str
    ignored_fields: NotRequired[list[str]]
    missing_fields: NotRequired[list[str]]


class Prediction(Remarks):
    probability: float


class Predictions(Remarks):
    """`model_versions` names each row's version, if a trial put the rows in different arms."""

    probabilities: list[float]
    model_versions: NotRequired[list[str]]


class Contribution(TypedDict):
    term: str
    value: str | None
    contribution: float
    seen: bool


class Explanation(Prediction):
    """The intercept and the terms' contributions add up to the log-odds."""

    log_odds: float
    intercept: float
    terms: list[Contribution]


class RankedAd(TypedDict):
    id: str | int | float
    probability: float
    score: float
    price: NotRequired[float]
    intercept: NotRequired[float]
    terms: NotRequired[list[Contribution]]


class SkippedAd(TypedDict):
    id: str | int | float
    reason: str


class Ranking(Remarks):
    request_id: str
    ranked: list[RankedAd]
    skipped: NotRequired[list[SkippedAd]]


class Receipt(TypedDict):
    """How many events are now on disk."""

    accepted: int


class FieldSummary(TypedDict):
    name: str
    kind: Kind


class ModelSummary(TypedDict):
    model_version: str
    fields: list[FieldSummary]
    terms: list[str]
    ad_id: str | None
    time: str | None
    position: str | None
    rows: int
    figures: dict[str, Any]
    ads: int | None


class Status(TypedDict):
    status: str
    model_version: NotRequired[str]
