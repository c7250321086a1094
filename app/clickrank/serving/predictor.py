"""A published model for use inside a Python program."""

import math
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numpy as np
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

parse_predict = Parser(PredictRequest, is_limited=False)
parse_batch = Parser(BatchRequest, is_limited=False)
parse_rank = Parser(RankRequest, is_limited=False)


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
        """The click probability of one row, or of each row of a list or a data frame."""
        if isinstance(features, Mapping):
            request = _checked(parse_predict, features=features)
            return self._runtime.predict(request, time.time()).reply["probability"]
        rows = _rows_of(features) if hasattr(features, "columns") else list(features)
        probabilities = []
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


def _rows_of(frame: Any) -> list[Features]:
    from clickrank.logs import ReadSchema, log_of_frame
    from clickrank.logs.formats.nested import flat_columns, without_decimals
    from clickrank.values.cells import widened

    rows: list[Features] = []
    with log_of_frame(frame) as log:
        for table in (batch.raw for batch in log.read(ReadSchema({}, keep_raw=True))):
            assert table is not None
            columns = {
                name: widened(without_decimals(column.combine_chunks())).to_pylist()
                for name, column in flat_columns(table)
            }
            rows += ({name: columns[name][row] for name in columns} for row in range(len(table)))
    return rows


def _checked(parse: Parser[Body], **body: Any) -> Body:
    with suppress(RequestError, PydanticSerializationError):
        return parse(to_json(body, fallback=_plain))
    try:  # Only a body that failed pays for the search for NaN.
        return parse(to_json(_with_nulls(body), fallback=_plain))
    except (PydanticSerializationError, RecursionError) as error:
        raise RequestError(str(error)) from None


def _with_nulls(value: Any, is_feature: bool = False) -> Any:
    """With None for each feature that is missing in a file too: NaN, NaT and the infinities."""
    if isinstance(value, Mapping):
        return {
            name: _with_nulls(member, is_feature or name in ("features", "instances", "context"))
            for name, member in value.items()
        }
    if isinstance(value, list | tuple | set | np.ndarray):
        return [_with_nulls(item, is_feature) for item in value]
    is_no_number = isinstance(value, float | np.floating) and not math.isfinite(value)
    return None if is_feature and (is_no_number or _is_pandas_null(value)) else value


def _is_pandas_null(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _plain(value: Any) -> Any:
    """NumPy's scalars and arrays, and mappings that are not dicts."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.floating):
        return float(str(value))  # As it prints, so that a single-precision 0.1 is 0.1.
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").tolist()
    if isinstance(value, np.ndarray) and value.ndim:
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be a feature's value")
