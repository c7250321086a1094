"""Ranking the candidates of one request."""

import os
import secrets
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

import numpy as np

from clickrank.compiled import Array
from clickrank.errors import RequestError
from clickrank.features.encoder import Cells
from clickrank.features.layouts import RecordLayout
from clickrank.features.records import Record
from clickrank.model.explain import shares_of_rows
from clickrank.model.model import Model
from clickrank.model.scoring import sigmoid
from clickrank.model.tables import TableScorer
from clickrank.serving.ads.ids import ABSENT
from clickrank.serving.ads.table import AdTable
from clickrank.serving.ranking.candidate_set import CandidateSet
from clickrank.serving.ranking.candidates import NO_FEATURES, CandidateReader, in_features
from clickrank.serving.ranking.order import best_first
from clickrank.serving.ranking.rules import Rules, has_rules, rule_names
from clickrank.serving.requests import MAX_EXPLAINED, MAX_ROWS, RankRequest
from clickrank.serving.rows import Answer, RequestRows, field_number

Recorder = Callable[..., None]
"""`Journal.record_rank`."""

UNKNOWN_NAMES = attrgetter("unknown")
DRAWS = 2**63 - 1
ALL_TIE = (
    "neither the candidates' ids nor any of their features reach the model, so all would tie: "
    "send features that it reads, or train with --ad-id COLUMN"
)


class Ranker:
    def __init__(self, model: Model, rows: RequestRows, ads: AdTable | None) -> None:
        self._model, self._rows, self._ads = model, rows, ads
        self._reader = CandidateReader(model.recipe, rows, ads)
        self._every_ad = ads.candidates() if ads else None
        self._table = TableScorer(model, ads.fields, ads.cells) if ads else None
        self._rules = Rules(model, ads)
        self._position = field_number(model.recipe, model.recipe.position)

    def rank(self, request: RankRequest, now: float, record: Recorder | None = None) -> Answer:
        sent = request.get("context") or {}
        context, (layout,) = self._rows.read([sent], now, _in_context)
        if self._position is not None:
            context.values[self._position] = self._rows.blank[self._position]
        candidates, layouts = self._read(request.get("candidates"), context)
        ignored = self._ignored(request, layout, layouts, candidates)
        if candidates.ids and not candidates.fields:
            raise RequestError(ALL_TIE, ("candidates",))
        is_ruled = has_rules(request)
        if not is_ruled and request.get("min_score") is None:
            _reply_length(request, len(candidates.ids))

        probabilities, tally = self._probabilities(context, candidates)
        scores = _scores(probabilities, candidates)
        merits = self._merits(request, context, candidates, scores)
        if is_ruled:
            order, prices = self._rules.slate(request, candidates, probabilities, scores, merits)
        else:
            order, prices = _order(request, scores, merits), None
        ranked = _ranked(candidates, order, probabilities, scores)
        if prices is not None:
            _add("price", prices.tolist(), ranked)

        request_id = os.urandom(16).hex()
        served, ready = self._served(candidates, order, ranked) if record else ([], [])
        if request.get("explain") and ranked:
            self._explain(ranked, candidates.take(order), context, sent)
        if record:
            explored = request.get("explore", False)
            record(self._model, request_id, now, sent, served, explored, features=ready)
        reply: dict[str, Any] = {"request_id": request_id, "ranked": ranked}
        if candidates.skipped:
            reply["skipped"] = candidates.skipped
        return self._rows.answer(reply, probabilities, tally, ignored)

    def warm_up(self) -> None:
        """Load or compile the kernels of the rules, and those that score a whole table."""
        self._rules.warm_up()
        if self._every_ad is not None:
            self._probabilities(self._rows.read([{}], 0, _in_context)[0], self._every_ad)

    def _read(
        self, sent: list[Any] | None, context: Cells
    ) -> tuple[CandidateSet, list[RecordLayout]]:
        if sent is not None:
            return self._reader.read(sent, context)
        if self._every_ad is None:
            message = "send the ads to rank, or serve a table of them with --ads FILE"
            raise RequestError(message, ("candidates",))
        return self._every_ad, []

    def _ignored(
        self,
        request: RankRequest,
        context: RecordLayout,
        layouts: list[RecordLayout],
        candidates: CandidateSet,
    ) -> set[str]:
        if not (context.unknown or any(map(UNKNOWN_NAMES, layouts))):
            return set()
        names, supplied = self._rows.names, self._reader.supplied
        ignored = names.ignored([context], candidates.fields, _in_context)
        ignored |= names.ignored(
            layouts, supplied | context.fields, in_features, rule_names(request)
        )
        if ignored and not any(layout.has_known for layout in (context, *layouts)):
            raise names.none_known(("context",) if context.unknown else ("candidates",))
        return ignored

    def _probabilities(
        self, context: Cells, candidates: CandidateSet, draw: int = 0
    ) -> tuple[Array, Array]:
        if candidates.cells is None:
            assert self._table and candidates.table_rows is not None
            log_odds, tally = self._table.score(context, candidates.table_rows, draw)
        else:
            log_odds, tally = self._model.score(
                candidates.cells, context.values, candidates.fields, draw
            )
        return sigmoid(log_odds), tally

    def _merits(
        self, request: RankRequest, context: Cells, candidates: CandidateSet, scores: Array
    ) -> Array:
        """What gives the order. Floors and prices go by the calibrated scores all the same."""
        if not request.get("explore"):
            return scores
        seed = request.get("seed")
        draw = 1 + (secrets.randbelow(DRAWS) if seed is None else seed % DRAWS)
        return _scores(self._probabilities(context, candidates, draw)[0], candidates)

    def _explain(
        self, ranked: list[dict[str, Any]], shown: CandidateSet, context: Cells, sent: Record
    ) -> None:
        if len(ranked) > MAX_EXPLAINED:
            message = f"at most {MAX_EXPLAINED:,} ads are explained: send a smaller top_k"
            raise RequestError(message, ("explain",))
        records = self._reader.texts(shown, sent)
        shares = shares_of_rows(self._model, self._reader.cells(shown, context), records)
        for ad, terms in zip(ranked, shares, strict=True):
            ad.update(intercept=self._model.intercept, terms=[term._asdict() for term in terms])

    def _served(
        self, candidates: CandidateSet, order: Array, ranked: list[dict[str, Any]]
    ) -> tuple[list[dict[str, Any]], list[bytes]]:
        """The ranked ads with their bids and raw features: their own over the table's.

        Features that are only the table's are given apart, in the JSON that it has ready.
        """
        served, records, ads = list(map(dict.copy, ranked)), candidates.records, self._ads
        if candidates.bids is not None:
            _add("bid", candidates.bids[order].tolist(), served)
        own = [records[at] for at in order.tolist()] if records else [NO_FEATURES] * len(order)
        if ads and candidates.table_rows is not None:
            rows = candidates.table_rows[order].tolist()
            if not records:
                return served, list(map(ads.features_json, rows))
            pairs = zip(rows, own, strict=True)
            own = [sent if row == ABSENT else ads.features(row) | sent for row, sent in pairs]
        _add("features", own, served)
        return served, []


def _order(request: RankRequest, scores: Array, merits: Array) -> Array:
    floor = request.get("min_score")
    if floor is None:
        return best_first(merits, _reply_length(request, len(scores)))
    above = np.flatnonzero(scores >= floor)
    return above[best_first(merits[above], _reply_length(request, len(above)))]


def _add(key: str, values: Iterable[Any], ads: list[dict[str, Any]]) -> None:
    for ad, value in zip(ads, values, strict=True):
        ad[key] = value


def _in_context(_row: int) -> tuple[str]:
    return ("context",)


def _reply_length(request: RankRequest, eligible: int) -> int:
    """How many ads the reply will hold. Too many are an error."""
    length = min(request.get("top_k") or eligible, eligible)
    if length > MAX_ROWS:
        message = f"the reply would hold {length:,} ads: send a top_k of at most {MAX_ROWS:,}"
        raise RequestError(message, ("top_k",))
    return length


def _scores(probabilities: Array, candidates: CandidateSet) -> Array:
    return probabilities if candidates.bids is None else probabilities * candidates.bids


def _ranked(
    candidates: CandidateSet, order: Array, probabilities: Array, scores: Array
) -> list[dict[str, Any]]:
    columns = candidates.sent_ids(order), probabilities[order].tolist(), scores[order].tolist()
    return [
        {"id": ad_id, "probability": probability, "score": score}
        for ad_id, probability, score in zip(*columns, strict=True)
    ]
