"""What each unit of the latest trial did. A unit is a value of `--by`, or else one request."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.compiled import Array
from clickrank.features.texts import Texts
from clickrank.feedback.matching import microseconds
from clickrank.feedback.options import JoinRange
from clickrank.feedback.partitions import Partitions
from clickrank.feedback.rows import ShownAds
from clickrank.feedback.served import ARM, BID, PRICE, REQUEST_ID, TRIAL, UNIT

ARMS = ("live", "trial")
SUMS = ("requests", "impressions", "clicks", "predicted_clicks", "revenue")
UNIT_SUMS = np.dtype([("key", "u8"), *((name, "f8") for name in SUMS)])
"""The lowest bit of a key is the unit's arm."""


class TrialUnits:
    """Give it all the requests, and then the ads shown. It keeps their sums on disk."""

    def __init__(self, scratch: Path, parts: int, span: JoinRange, asked_until: float) -> None:
        self._scratch, self._span, self._asked_until = scratch, span, asked_until
        self._parts = parts | 1  # Odd, or the arm would decide the part.
        self._trials_seen = 0
        self._begin("", 0.0)

    def _begin(self, trial: str, share: float) -> None:
        self.trial, self.share = trial, share
        self.open_requests = self.clicks_without_bid = 0
        self.has_bids = False
        self._trials_seen += 1
        stem = self._scratch / f"units-{self._trials_seen}"
        self._sums = Partitions(stem, self._parts, UNIT_SUMS)

    def add_requests(self, ranks: pa.RecordBatch, in_range: Array) -> None:
        """A trial is the latest even while all its windows are open."""
        times = microseconds(ranks["time"])
        asked = ranks.filter(in_range | ((times >= self._span.until) & (times < self._asked_until)))
        if (latest := pc.max(asked["trial"]).as_py() or "") > self.trial:
            self._begin(latest, asked["share"][pc.index(asked["trial"], latest).as_py()].as_py())
        is_ours = self._is_ours(ranks["trial"])
        ours = ranks.filter(is_ours & in_range)
        self.open_requests += int(self._is_ours(asked["trial"]).sum()) - len(ours)
        ads = pc.list_flatten(ours["ads"])
        self.has_bids |= pc.coalesce(ads.field("price"), ads.field("bid")).null_count < len(ads)
        self._add(_keys(ours["unit"], ours["request_id"], ours["arm"]), requests=1)

    def add_shown(self, shown: ShownAds) -> None:
        is_ours = self._is_ours(shown.ads[TRIAL])
        ads, clicked = shown.ads.filter(is_ours), shown.clicked[is_ours]
        paid = pc.coalesce(ads[PRICE], ads[BID]).to_numpy(zero_copy_only=False)
        if self.has_bids:
            self.clicks_without_bid += int(np.isnan(paid[clicked]).sum())
        self._add(
            _keys(ads[UNIT], ads[REQUEST_ID], ads[ARM]),
            impressions=1,
            clicks=clicked,
            predicted_clicks=shown.probabilities()[is_ours],
            revenue=clicked * np.nan_to_num(paid) if self.has_bids else clicked,
        )

    def __iter__(self) -> Iterator[Array]:
        """Parts of `UNIT_SUMS`, with each unit once."""
        return map(_summed, self._sums)

    def _is_ours(self, trials: pa.Array) -> Array:
        return pc.equal(trials, self.trial).fill_null(False).to_numpy(zero_copy_only=False)

    def _add(self, keys: Array, **sums: Array | int) -> None:
        records = np.zeros(len(keys), UNIT_SUMS)
        for name, values in {"key": keys, **sums}.items():
            records[name] = values
        self._sums.add(_summed(records.take(keys.argsort())))


def arms_of(units: Array) -> Array:
    return (units["key"] & np.uint64(1)).astype(np.intp)


def _keys(units: pa.Array, request_ids: pa.Array, arms: pa.Array) -> Array:
    is_trial = pc.equal(arms, "trial").fill_null(False).to_numpy(zero_copy_only=False)
    return Texts.of(pc.coalesce(units, request_ids)).codes() << np.uint64(1) | is_trial


def _summed(records: Array) -> Array:
    """Records in order of key become one for each key."""
    is_first = np.ones(len(records), bool)
    is_first[1:] = records["key"][1:] != records["key"][:-1]
    units, starts = records[is_first], np.flatnonzero(is_first)
    for name in SUMS:
        units[name] = np.add.reduceat(records[name], starts)
    return units
