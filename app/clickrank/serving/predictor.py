"""A published model for use inside a Python program."""

import math
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast, overload
from warnings import warn

import numpy as np
from pydantic_core import PydanticSerializationError, to_json

from clickrank.errors import RequestError
from clickrank.model.model import Model
from clickrank.serving.ads.table import AdTable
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


def load(
    store: str | Path = "model_store", version: str | None = None, *, ads: Any = None
) -> "Predictor":
    """The live version of a store, or the one named, once it has proved whole.

    `ads` is a table of ads, as for `serve --ads`: a file's path or a data frame. It is read once.
    """
    model = open_store(store).load(version)
    return Predictor(model, None if ads is None else _table_of(ads, model))


class Predictor:
    """Validates and scores as the HTTP service does, and may be shared between threads.

    What would be a 422 there is a `RequestError`, which is a `ValueError`.
    """

    def __init__(self, model: Model, ads: AdTable | None = None) -> None:
        self.version = model.version
        self._runtime = ModelRuntime(model, ads)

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
        if hasattr(features, "columns"):
            return self._runtime.predict_frame(features, time.time())
        rows = list(features)
        probabilities = []
        for first in range(0, len(rows), MAX_ROWS):
            batch = _checked(parse_batch, instances=rows[first : first + MAX_ROWS])
            probabilities += self._runtime.predict_batch(batch, time.time()).reply["probabilities"]
        return probabilities

    def rank(
        self,
        context: Features | None = None,
        candidates: Iterable[Features | str | int] | None = None,
        top_k: int | None = None,
        *,
        min_score: float | None = None,
        where: Features | None = None,
        exclude: Iterable[str | int] | None = None,
        max_per: Mapping[str, int] | None = None,
        auction: Mapping[str, Any] | None = None,
        explain: bool = False,
        explore: bool = False,
        seed: int | None = None,
    ) -> list[RankedAd]:
        """The best first. A candidate is `{"id", "features", "bid"}`, or only an id.

        With a table of ads, no candidates means every ad. The options are those of `/rank`.
        """
        candidates = _listed(candidates, "candidates")
        if isinstance(candidates, list) and not self._runtime.ads:
            candidates = [
                each if isinstance(each, Mapping) else {"id": each} for each in candidates
            ]
        rules = {
            "where": where,
            "exclude": _listed(exclude, "exclude"),
            "max_per": max_per,
            "auction": auction,
        }
        options = {"top_k": top_k, "min_score": min_score, "explore": explore, "seed": seed}
        sent = {"context": context, "candidates": candidates, "explain": explain}
        request = _checked(parse_rank, **sent, **rules, **options)
        reply = self._runtime.rank(request, time.time()).reply
        if skipped := reply.get("skipped"):
            example = "{id!r} ({reason})".format_map(skipped[0])
            warn(f"Skipped {len(skipped)} of the candidates, such as {example}.", stacklevel=2)
        return reply["ranked"]

    def explain(self, features: Features) -> Explanation:
        """The probability, with the intercept and each term's share of the log-odds."""
        request = _checked(parse_predict, features=features)
        return cast(Explanation, self._runtime.explain(request, time.time()).reply)


def _table_of(ads: Any, model: Model) -> AdTable:
    from clickrank.serving.ads.reader import ads_of_frame, read_ads  # Slow to import.

    if isinstance(ads, str | PathLike):
        return read_ads(Path(ads), model, for_journal=False)
    return ads_of_frame(ads, model)


def _listed(values: Iterable[Any] | None, name: str) -> Any:
    """As a list, which can be read twice. Text stays, to be refused and not taken for letters."""
    if hasattr(values, "columns"):
        fault = "a data frame is no list: pass its column of ids, and the frame to load(ads=...)"
        raise RequestError(fault, (name,))
    return values if values is None or isinstance(values, str) else list(values)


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
    """NumPy's scalars and arrays, series, and mappings that are not dicts."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.floating):
        return float(str(value))  # As it prints, so that a single-precision 0.1 is 0.1.
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").tolist()
    if isinstance(value, np.ndarray) and value.ndim:
        return list(value)
    if hasattr(value, "to_list"):
        return value.to_list()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} cannot be a feature's value")
