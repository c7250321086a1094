"""Every answer that one model gives, with one table of ads. It never changes once made."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.features.marks import has_too_many_marks
from clickrank.features.records import Place, Record
from clickrank.model.embedding import NAME, sides_label
from clickrank.model.explain import shares
from clickrank.model.model import Model
from clickrank.model.scoring import sigmoid
from clickrank.serving.ads.ids import ABSENT
from clickrank.serving.ads.table import AdTable
from clickrank.serving.filling import TableFill
from clickrank.serving.ranking.ranker import Ranker
from clickrank.serving.replies import ModelSummary
from clickrank.serving.requests import BatchRequest, PredictRequest
from clickrank.serving.rows import NO_FIELDS, Answer, RequestRows

SUMMARY_FIGURES = ("rows", "log_loss", "auc", "normalized_entropy", "calibration")


class ModelRuntime:
    def __init__(self, model: Model, ads: AdTable | None = None) -> None:
        self.model, self.ads = model, ads
        self._rows = RequestRows(model, [ads.id_column] if ads else [])
        self._fill = TableFill(model.encoder, ads) if ads else None
        self._ranker = Ranker(model, RequestRows(model) if ads else self._rows, ads)
        self.rank = self._ranker.rank

    def predict(self, request: PredictRequest, now: float) -> Answer:
        _, probabilities, tally, ignored = self._score([request["features"]], now, _in_features)
        reply = {"probability": probabilities.item()}
        return self._rows.answer(reply, probabilities, tally, ignored)

    def predict_batch(self, request: BatchRequest, now: float) -> Answer:
        _, probabilities, tally, ignored = self._score(request["instances"], now, _in_instances)
        reply = {"probabilities": probabilities.tolist()}
        return self._rows.answer(reply, probabilities, tally, ignored)

    def predict_frame(self, frame: Any, now: float) -> list[float]:
        from clickrank.serving.frames import score_frame  # A server needs no Arrow.

        return score_frame(frame, self.model, self._rows, self._fill, now)

    def explain(self, request: PredictRequest, now: float) -> Answer:
        record = request["features"]
        cells, probabilities, tally, ignored = self._score([record], now, _in_features)
        terms = shares(self.model, cells, self._fill.record(record) if self._fill else record)
        reply = {
            "probability": probabilities.item(),
            "log_odds": math.fsum([self.model.intercept, *(term.contribution for term in terms)]),
            "intercept": self.model.intercept,
            "terms": [term._asdict() for term in terms],
        }
        return self._rows.answer(reply, probabilities, tally, ignored)

    def summary(self) -> ModelSummary:
        """Holds no value from the training data."""
        recipe, card = self.model.recipe, self.model.card
        figures: dict[str, Any] = card["figures"] or {}
        low_rank = [f"{NAME} {sides_label(recipe.low_rank)}"] if recipe.low_rank else []
        return ModelSummary(
            model_version=self.model.version,
            fields=[{"name": field.name, "kind": field.kind} for field in recipe.fields],
            terms=[":".join(term.factors) for term in recipe.terms] + low_rank,
            ad_id=recipe.ad_id,
            time=recipe.time,
            position=recipe.position,
            rows=card["rows"],
            figures={name: figures[name] for name in SUMMARY_FIGURES if name in figures},
            ads=len(self.ads.ids) if self.ads else None,
        )

    def warm_up(self) -> None:
        """Load or compile every kernel that a request may need."""
        fields = self.model.recipe.fields
        blank = {field.name: b"" for field in fields}
        odd = {f.name: b"NULL" if not f.is_text else "é".encode() for f in fields if f.has_items}
        has_too_many_marks("é".encode())
        self.rank({"candidates": []}, now=0)
        self._ranker.warm_up()
        self.explain({"features": blank}, now=0)
        self.predict({"features": blank | odd}, now=0)

    def _score(
        self, records: Sequence[Record], now: float, place: Place
    ) -> tuple[Cells, Array, Array, set[str]]:
        """The records' cells, their probabilities, their tally and the names that were ignored."""
        cells, layouts = self._rows.read(records, now, place)
        supplied = NO_FIELDS
        if self._fill and self._fill.may_fill(layouts):
            ads = self._fill.rows_of_records(records)
            if np.count_nonzero(ads != ABSENT):
                cells, supplied = self._fill.filled(cells, layouts, ads), self._fill.fields
        ignored = self._rows.ignored(layouts, supplied, place)
        log_odds, tally = self.model.score(cells)
        return cells, sigmoid(log_odds), tally, ignored


def _in_features(_row: int) -> tuple[str]:
    return ("features",)


def _in_instances(row: int) -> tuple[str, int]:
    return "instances", row
