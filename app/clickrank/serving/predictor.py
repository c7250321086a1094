"""A published model for use inside a Python program."""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from pydantic_core import PydanticSerializationError, to_json

from clickrank.errors import RequestError
from clickrank.model.model import Model
from clickrank.serving.parser import Parser
from clickrank.serving.replies import Explanation, RankedAd
from clickrank.serving.requests import MAX_ROWS, BatchRequest, PredictRequest, RankRequest
from clickrank.serving.runtime import ModelRuntime
from clickrank.store import open_store

Body = TypeVar("Body")
Features = Mapping[str, Any]

parse_predict, parse_batch = Parser(PredictRequest), Parser(BatchRequest)
parse_rank = Parser(RankRequest)


def load(store: str | Path = "model_store", version: str | None = None) -> "Predictor":
    """The live version of a store, or the one named, once it has proved whole."""
    return Predictor(open_store(store).load(version))


class Predictor:
    """Validates and scores as the HTTP service does, and may be shared between threads.

    What would be a 422 there is a `RequestError`, which is a `ValueError`.
    """

    def __init__(self, model: Model) -> None:
        self.version = model.version
        self._runtime = ModelRuntime(model)

    def __repr__(self) -> str:
        return f"Predictor(version={self.version!r})"

    @overload
    def predict(self, features: Features) -> float: ...
    @overload
    def predict(self, features: Iterable[Features]) -> list[float]: ...
    def predict(self, features: Features | Iterable[Features]) -> float | list[float]:
        """The click probability of one row, or of each of several."""
        if isinstance(features, Mapping):
            request = _checked(parse_predict, features=features)
            return self._runtime.predict(request, time.time()).reply["probability"]
        rows, probabilities = list(features), []
        for first in range(0, len(rows), MAX_ROWS):
            batch = _checked(parse_batch, instances=rows[first : first + MAX_ROWS])
            probabilities += self._runtime.predict_batch(batch, time.time()).reply["probabilities"]
        return probabilities

    def rank(
        self,
        context: Features,
        candidates: Iterable[Features | str | int],
        top_k: int | None = None,
        *,
        min_score: float | None = None,
        explore: bool = False,
        seed: int | None = None,
    ) -> list[RankedAd]:
        """The best first. A candidate is `{"id", "features", "bid"}`, or only an id."""
        ads = [each if isinstance(each, Mapping) else {"id": each} for each in candidates]
        options = {"top_k": top_k, "min_score": min_score, "explore": explore, "seed": seed}
        request = _checked(parse_rank, context=context, candidates=ads, **options)
        return self._runtime.rank(request, time.time()).reply["ranked"]

    def explain(self, features: Features) -> Explanation:
        """The probability, with the intercept and each term's share of the log-odds."""
        request = _checked(parse_predict, features=features)
        return cast(Explanation, self._runtime.explain(request, time.time()).reply)


def _checked(parse: Parser[Body], **body: Any) -> Body:
    try:
        return parse(to_json(body, fallback=_plain))
    except PydanticSerializationError as error:
        raise RequestError(str(error)) from None


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and mappings that are not dicts."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be a feature's value")
