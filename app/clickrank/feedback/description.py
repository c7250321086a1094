"""What a segment of ranks says of its model, so that a join needs no store."""

from contextlib import suppress
from typing import Self

import numpy as np
import pydantic

from clickrank.features.factors import Field
from clickrank.model.model import Model
from clickrank.values.spelling import Spelling

SLOTS = 101
"""Slots from 0 whose effect is recorded. Later ones count as the last."""


Column = Spelling


class Description(pydantic.BaseModel, frozen=True):
    version: str
    fields: tuple[Column, ...]
    label: str
    ad_id: str | None
    time: str | None
    position: str | None
    time_zone: str
    top_slot: int | None
    """None where slots have names, not numbers."""
    slot_effects: tuple[float, ...]
    """What each slot adds to the log-odds of the top one."""

    @classmethod
    def of(cls, model: Model) -> Self:
        recipe = model.recipe
        position = recipe.field(recipe.position) if recipe.position else None
        return cls(
            version=model.version,
            top_slot=_top_slot(position),
            slot_effects=_slot_effects(model, position) if position else (0.0,),
            **recipe.model_dump(include=set(cls.model_fields)),
        )


def _top_slot(position: Field | None) -> int | None:
    if position is None or position.default is None:
        return 1
    with suppress(ValueError, OverflowError):
        return int(float(position.default))
    return None


def _slot_effects(model: Model, position: Field) -> tuple[float, ...]:
    """The position is never crossed, so its effect is the same in any row."""
    slots = ["", *map(str, range(SLOTS))] if position.is_text else [np.nan, *range(SLOTS)]
    log_odds = model.log_odds(model.encoder.cells({position.name: slots}, len(slots)))
    return tuple((log_odds[1:] - log_odds[0]).round(6).tolist())
