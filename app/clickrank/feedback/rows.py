"""The columns of a training file, and its rows for one block of served ads."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.columns import BOOKKEEPING_PREFIX, ROLES, Kind, canonical
from clickrank.compiled import Array
from clickrank.errors import LogError
from clickrank.feedback.description import Column, Description
from clickrank.feedback.matching import CLICK, IMPRESSION, NO_EVENT, NO_SLOT
from clickrank.feedback.served import AD, PROBABILITY, RANK, REQUEST_ID, TIME, ServedBatch
from clickrank.feedback.values import typed
from clickrank.logs.sniffing.labels import LABEL_NAMES
from clickrank.model.scoring import sigmoid

LABEL = "click"
NO_ROWS = pa.schema([(LABEL, pa.int8()), (REQUEST_ID, pa.string())]).empty_table()


@dataclass(frozen=True)
class ShownAds:
    """The ads of one block that were shown."""

    model: Description
    ads: pa.RecordBatch
    clicked: Array
    slots: Array
    """As reported, else by the order returned; NO_SLOT where slots have names."""

    @classmethod
    def of(cls, block: ServedBatch, events: Array, assumed: int) -> "ShownAds":
        """`events` are those of every block."""
        model, ads = block.model, block.read()
        events = events[block.first_row :][: len(ads)]
        ranks, clicked = ads[RANK].to_numpy(), events[:, CLICK] != NO_EVENT
        slots = np.where(events[:, IMPRESSION] < NO_SLOT, events[:, IMPRESSION], events[:, CLICK])
        in_order = NO_SLOT if model.top_slot is None else ranks - 1 + model.top_slot
        slots = np.where(slots < NO_SLOT, slots, in_order)
        shown = clicked | (events[:, IMPRESSION] != NO_EVENT) | (ranks <= assumed)
        return cls(model, ads.filter(shown), clicked[shown], slots[shown])

    def probabilities(self) -> Array:
        """`/rank` scored the top slot, so each probability moves by the effect of its own."""
        effects = np.take(self.model.slot_effects, self.slots, mode="clip")
        top = self.ads[PROBABILITY].to_numpy()
        with np.errstate(divide="ignore"):
            log_odds = np.log(top) - np.log1p(-top)
        return sigmoid(log_odds + np.where(self.slots == NO_SLOT, 0, effects))


@dataclass(frozen=True)
class OutputColumn:
    column: Column
    time_zone: str = "UTC"
    role: str | None = None

    def cells(self, shown: ShownAds) -> pa.Array:
        ads, name = shown.ads, canonical(self.column.name)
        texts = ads[name] if name in ads.column_names else pa.nulls(len(ads), pa.string())
        if self.role == "ad_id":
            texts = pc.coalesce(texts, ads[AD])
        if self.role == "position":
            slots = pa.array(shown.slots, mask=shown.slots == NO_SLOT).cast(pa.string())
            has_names = shown.model.top_slot is None
            texts = pc.coalesce(texts, slots) if has_names else slots
        values = typed(texts, *self._as_served(shown.model))
        return pc.if_else(texts.is_null(), ads[TIME], values) if self.role == "time" else values

    def _as_served(self, model: Description) -> tuple[Column, str]:
        """The spelling and zone of the version that served, if it read the same kind of value."""
        name, kind = canonical(self.column.name), self.column.kind
        for field in model.fields:
            if canonical(field.name) == name and field.kind is kind:
                return field, model.time_zone
        return self.column, self.time_zone


class JoinSchema:
    """The fields of every version, as the newest that has each reads it, and any new names."""

    def __init__(
        self,
        models: Sequence[Description],
        sent: Mapping[str, str],
        lists: Set[str],
        ignore: Sequence[str],
    ) -> None:
        """`models` come newest first."""
        self._sources = _fields(models)
        labels = {canonical(model.label) for model in models}
        for role, kind in ROLES.items():
            is_taken = any(source.role == role for source in self._sources.values())
            if not is_taken and role not in self._sources and role not in sent:
                self._sources[role] = OutputColumn(Column(name=role, kind=kind), role=role)
        for name, spelling in sent.items():
            if name not in self._sources and name not in labels and not _is_like_a_label(name):
                kind = Kind.LIST if name in lists else Kind.CATEGORY
                self._sources[name] = OutputColumn(Column(name=spelling, kind=kind))
        for name in ignore:
            self._sources.pop(canonical(name), None)

    def table(self, shown: ShownAds) -> pa.Table:
        ads = shown.ads
        return pa.table(
            {
                **{source.column.name: source.cells(shown) for source in self._sources.values()},
                LABEL: shown.clicked.astype(np.int8),
                **{name: ads[name] for name in ads.column_names if _is_bookkeeping(name)},
            }
        )


def _fields(models: Sequence[Description]) -> dict[str, OutputColumn]:
    sources: dict[str, OutputColumn] = {}
    for model in models:
        roles = {getattr(model, role): role for role in ROLES}
        for field in model.fields:
            source = OutputColumn(field, model.time_zone, roles.get(field.name))
            sources.setdefault(canonical(field.name), source)
    if LABEL in sources:
        raise LogError(
            f"a version that served has a field named {LABEL}, which is the label of the joined "
            "file: rename that column, and train again."
        )
    return sources


def _is_bookkeeping(name: str) -> bool:
    return name.startswith(BOOKKEEPING_PREFIX)


def _is_like_a_label(name: str) -> bool:
    """A client that replays a training file sends its label too."""
    return bool(re.fullmatch(LABEL_NAMES[0], re.sub(r"[-_ ?.]", "", name)))
