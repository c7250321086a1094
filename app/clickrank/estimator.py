"""The trainer, as a scikit-learn estimator."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from clickrank.columns import canonical
from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.logs import Batch, log_of_frame
from clickrank.logs.formats.dialect import numbered_names
from clickrank.model.batches import wanted
from clickrank.model.model import Model
from clickrank.model.scoring import sigmoid
from clickrank.solvers import Settings
from clickrank.store import open_store
from clickrank.training.candidate import Candidate
from clickrank.training.options import Declared, Options
from clickrank.training.publishing import OVERTAKEN, publish
from clickrank.training.train import Trained, train
from clickrank.training.validation.gate import Verdict, judge_on_record


class ClickClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The model that `clickrank train` fits, whose options these parameters are.

    X is a pandas, Polars or Arrow frame of raw columns, which are matched by name; or an array of
    numbers, whose columns are named c1, c2 and so on. Of y's two classes the greater is the click.
    After `fit`, `model_.recipe` tells what was decided and `model_.card` the held-out figures.
    A fitted estimator keeps its training rows in memory for `publish`. A pickle holds none of them.
    """

    def __init__(
        self,
        *,
        search: bool = True,
        plain: bool = False,
        solver: str = "auto",
        l2: float | None = None,
        l1: float = 0.0,
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        text: Sequence[str] = (),
        lists: Sequence[str] = (),
        vectors: Sequence[str] = (),
        ignore: Sequence[str] = (),
        crosses: Sequence[str] = (),
        ad_id: str | None = None,
        time: str | None = None,
        position: str | None = None,
        negative_rate: float = 1.0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.search, self.plain, self.solver, self.l2, self.l1 = search, plain, solver, l2, l1
        self.categorical, self.numeric, self.ignore = categorical, numeric, ignore
        self.text, self.lists, self.vectors = text, lists, vectors
        self.crosses, self.ad_id, self.time, self.position = crosses, ad_id, time, position
        self.negative_rate, self.random_state = negative_rate, random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        is_frame = _is_frame(X)
        label = _unused_name(getattr(y, "name", None), "click", X)
        if is_frame:
            columns = _columns_of(validate_data(self, X, y, skip_check_array=True)[0])
            y = column_or_1d(y, warn=True)
            check_consistent_length(X, y)
        else:
            X, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
            columns = dict(zip(numbered_names(X.shape[1]), X.T, strict=True))
        self._names, self._by_name = tuple(columns), is_frame
        self.classes_, columns[label] = _clicks_of(y)
        weight = None
        if sample_weight is not None:
            weight = _unused_name(None, "sample_weight", X)
            columns[weight] = _check_sample_weight(sample_weight, y, dtype=np.float64)
        with log_of_frame(columns) as log:
            trained = train(log, self._options(label, weight))
        self.model_, self._ledger = trained.model, trained.ledger
        rows = {name: copy(column) for name, column in columns.items()}
        self._for_gate: tuple[Trained, dict[str, Any]] | None = trained, rows
        if not self.model_.card["converged"]:
            message = "The solver stopped before it converged: use solver='auto', or raise l2."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Array:
        """The log-odds of a click."""
        check_is_fitted(self)
        model = self.model_

        def log_odds(batch: Batch) -> Array:
            return model.log_odds(model.encoder.cells(batch.columns, len(batch)))

        if not (self._by_name and _is_frame(X)):
            X = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
            X = dict(zip(self._names, X.T, strict=True))
        with log_of_frame(X) as log:
            return np.concatenate([np.empty(0), *log.read(wanted(model.recipe), log_odds)])

    def predict_proba(self, X: Any) -> Array:
        log_odds = self.decision_function(X)
        return np.column_stack((sigmoid(-log_odds), sigmoid(log_odds)))

    def predict(self, X: Any) -> Array:
        is_click = self.decision_function(X) > 0
        return self.classes_[is_click.astype(int)]

    def publish(
        self,
        store: str | Path = "model_store",
        *,
        promote: bool = False,
        max_shift: float = Options.max_shift,
    ) -> str:
        """Add the model to a store, and return its version.

        It goes live if it is the store's first, or if `promote` says so and it passes the gate of
        `train --promote`. If it is held back, a warning says why. An estimator from a pickle has no
        rows, so it is judged by its label, its click rate and its held-out figures alone.
        """
        check_is_fitted(self)
        target, version = open_store(store), self.model_.version
        was_live = target.live()
        verdict = self._judge(target.load(was_live), max_shift) if promote and was_live else None
        candidate = Candidate(self.model_, self._ledger, verdict)
        if not publish(candidate, target, was_live, promote) and promote:
            warnings.warn(_held_back(version, verdict), stacklevel=2)
        return version

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_for_gate": None} if "_for_gate" in state else state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = True
        return tags

    def _judge(self, live: Model, max_shift: float) -> Verdict | None:
        if self._for_gate is None:
            Options(max_shift=max_shift).check()
            return judge_on_record(live, self.model_, max_shift)
        trained, rows = self._for_gate
        with log_of_frame(rows) as log:
            return trained.judged(live, log, max_shift).verdict

    def _options(self, label: str, weight: str | None) -> Options:
        lists = (self.categorical, self.numeric, self.ignore, self.crosses)
        categorical, numeric, ignore, crosses = map(_as_tuple, lists)
        text, listed, vectors = map(_as_tuple, (self.text, self.lists, self.vectors))
        roles = (self.ad_id, self.time, self.position)
        if not self._by_name:
            stated = (*categorical, *text, *listed, *vectors, *ignore, *roles)
            named = set(map(canonical, filter(None, stated)))
            numeric += tuple(name for name in self._names if name not in named)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        declared = Declared(label, *roles, None, categorical, numeric, ignore, crosses)
        return Options(
            declared=replace(declared, text=text, lists=listed, vectors=vectors),
            search=self.search,
            plain=self.plain,
            weight=weight,
            negative_rate=self.negative_rate,
            settings=Settings(self.solver, seed=int(seed)),
            l2=self.l2,
            l1=self.l1,
        )


def _held_back(version: str, verdict: Verdict | None) -> str:
    is_held = verdict and not verdict.passed
    ways_on = f"Make it live with `clickrank promote {version}`"
    if verdict and verdict.shift:
        ways_on += f", or fit again and publish with a max_shift above {verdict.shift:.2f}"
    reason = verdict.reason if verdict and is_held else OVERTAKEN
    return f"Version {version} is published, but held back: {reason}. {ways_on}."


def _is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def _columns_of(frame: Any) -> dict[str, Any]:
    if hasattr(frame, "items"):
        return {str(name): column for name, column in frame.items()}
    table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
    return dict(zip(table.column_names, table.columns, strict=True))


def _unused_name(given: object, default: str, X: Any) -> str:
    names = getattr(X, "column_names", getattr(X, "columns", ()))
    taken = {canonical(str(name)) for name in names}
    name = given if isinstance(given, str) and given.strip() else default
    while canonical(name) in taken:
        name += "_"
    return name


def _clicks_of(y: Array) -> tuple[Array, Array]:
    """The two classes, and 1 where y is the greater."""
    check_classification_targets(y)
    classes, clicks = np.unique(y, return_inverse=True)
    if len(classes) > 2:
        raise LogError(f"Only binary classification is supported. y has {len(classes)} classes.")
    if len(classes) < 2:
        raise LogError("y has one class: give rows with both clicks and non-clicks.")
    return classes, clicks


def _as_tuple(names: Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(() if names is None else names)
