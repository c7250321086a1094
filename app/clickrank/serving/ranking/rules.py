"""The rules of a slate: `where`, `exclude`, `max_per` and `auction`."""

from typing import cast

import numpy as np

from clickrank.columns import canonical
from clickrank.compiled import Array, kernel
from clickrank.errors import RequestError
from clickrank.model.model import Model
from clickrank.serving.ads.ids import AdId, id_keys
from clickrank.serving.ads.label_reader import Where
from clickrank.serving.ads.labels import Labels, are_among
from clickrank.serving.ads.table import AdTable
from clickrank.serving.ranking.candidate_set import CandidateSet
from clickrank.serving.ranking.rule_fields import RuleFields
from clickrank.serving.ranking.slate import Caps, Slate
from clickrank.serving.requests import MAX_ROWS, RankRequest

RULES = frozenset({"where", "exclude", "max_per", "auction"})
OWNER = ("auction", "owner")
TOO_LONG = f"the reply would hold too many ads: send a top_k of at most {MAX_ROWS:,}"
NO_BIDS = "an auction needs bids: give each candidate a bid, or the table of ads a column of them"


def has_rules(request: RankRequest) -> bool:
    return not RULES.isdisjoint(request) and any(request.get(rule) is not None for rule in RULES)


def rule_names(request: RankRequest) -> set[str]:
    """The canonical names of the fields that the rules read."""
    return {canonical(name) for name, _ in _named(request)}


class Rules:
    def __init__(self, model: Model, ads: AdTable | None) -> None:
        self._fields = RuleFields(model, ads)
        self._normalizes_ids = model.recipe.normalizes_ids

    def slate(
        self,
        request: RankRequest,
        candidates: CandidateSet,
        probabilities: Array,
        scores: Array,
        merits: Array,
    ) -> tuple[Array, Array | None]:
        """The places of the ads to show, by merit, and their prices if there is an auction."""
        count, auction = len(scores), request.get("auction")
        if count == 0:
            return np.empty(0, np.int64), None
        labels = self._labels(request, candidates)
        eligible = self._eligible(request, candidates, scores, labels)
        limits = (request.get("max_per") or {}).items()
        caps = Caps.of([(labels["max_per", name], limit) for name, limit in limits], count)
        length = min(request.get("top_k") or count, count, MAX_ROWS + 1)
        slate = Slate(merits, eligible, caps, length)
        if len(slate.order) > MAX_ROWS:
            raise RequestError(TOO_LONG, ("top_k",))
        if auction is None or candidates.bids is None:
            return slate.order, None
        runners_up = slate.runners_up(scores, labels.get(OWNER) or Labels.missing(count))
        floor, min_score = auction.get("floor") or 0.0, request.get("min_score") or 0.0
        prices = _prices(slate.order, runners_up, probabilities, candidates.bids, floor, min_score)
        return slate.order, prices

    def warm_up(self) -> None:
        scores, eligible = np.ones(1), np.ones(1, bool)
        self._fields.warm_up()
        labels = Labels.of_numbers(scores).take(np.zeros(1, np.int64))
        labels.keep_holders(labels.keys, eligible)
        are_among(labels.keys, labels.keys)
        slate = Slate(scores, np.ones(1, bool), Caps.of([(labels, 1)], 1), 1)
        _prices(slate.order, slate.runners_up(scores, labels), scores, scores, 0.0, 0.0)

    def _labels(self, request: RankRequest, candidates: CandidateSet) -> dict[Where, Labels]:
        """The candidates' values for each rule that names a field."""
        sent, named = _sent_names(request), _named(request)
        by_name: dict[str, Labels] = {}
        for name, place in named:
            if name not in by_name:
                self._fields.check(name, sent, place)
                by_name[name] = self._fields.labels(name, candidates, sent, place)
        return {place: by_name[name] for name, place in named}

    def _eligible(
        self,
        request: RankRequest,
        candidates: CandidateSet,
        scores: Array,
        labels: dict[Where, Labels],
    ) -> Array:
        if (auction := request.get("auction")) is None:
            eligible = np.ones(len(scores), bool)
        elif candidates.bids is None:
            raise RequestError(NO_BIDS, ("auction",))
        else:
            eligible = candidates.bids >= (auction.get("floor") or 0.0)
        if (min_score := request.get("min_score")) is not None:
            eligible &= scores >= min_score
        if excluded := cast(list[AdId], request.get("exclude")):
            keys = np.sort(id_keys(excluded, self._normalizes_ids))
            eligible &= ~are_among(candidates.keys, keys)
        for name, choices in (request.get("where") or {}).items():
            wanted = self._fields.wanted(name, tuple(choices), ("where", name))
            labels["where", name].keep_holders(wanted, eligible)
        return eligible


@kernel
def _prices(
    order: Array, runners_up: Array, probabilities: Array, bids: Array, floor: float, least: float
) -> Array:
    """The lowest bids that reach the floor, the runner-up's score and the `least` score."""
    prices = np.empty(len(order))
    for slot, ad in enumerate(order):
        to_beat = max(runners_up[slot], least)
        price = to_beat / probabilities[ad] if to_beat > 0 else 0.0
        prices[slot] = min(max(price, floor), bids[ad])
    return prices


def _named(request: RankRequest) -> list[tuple[str, Where]]:
    """Each field that a rule names, and the place of that rule."""
    named: list[tuple[str, Where]] = [(n, ("where", n)) for n in request.get("where") or ()]
    named += [(name, ("max_per", name)) for name in request.get("max_per") or ()]
    if (auction := request.get("auction")) and (owner := auction.get("owner")) is not None:
        named.append((owner, OWNER))
    return named


def _sent_names(request: RankRequest) -> set[str]:
    """The names in the candidates' features, also of candidates that were skipped."""
    sent = request.get("candidates") or ()
    return set().union(*(ad.get("features") or () for ad in sent if isinstance(ad, dict)))
