"""The steps that every request takes with one model: read its rows, score them, remark on them."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

from clickrank.columns import canonical
from clickrank.compiled import Array
from clickrank.features.encoder import Cells
from clickrank.features.layouts import RecordLayout
from clickrank.features.recipe import Recipe
from clickrank.features.records import Place, Record, RecordReader
from clickrank.model.model import Model
from clickrank.model.scoring import MISSED
from clickrank.serving.names import NameCheck

NO_FIELDS: frozenset[int] = frozenset()


class Answer(NamedTuple):
    """A reply, and what the metrics count of it."""

    reply: dict[str, Any]
    probabilities: Array
    tally: Array


class RequestRows:
    def __init__(self, model: Model, also_known: Sequence[str] = ()) -> None:
        """`also_known` are names that a row may have beside the training files' columns."""
        recipe = model.recipe
        self.version = model.version
        self.encoder = model.encoder
        self.reader = RecordReader(model.encoder, [*model.card["columns"], *also_known])
        self.field_names = [field.name for field in recipe.fields]
        self.names = NameCheck(self.field_names)
        self.blank = model.encoder.blank_row
        self._time = field_number(recipe, recipe.time)
        self._required = _never_missing(model)

    def read(
        self, records: Sequence[Record], now: float, place: Place
    ) -> tuple[Cells, list[RecordLayout]]:
        """The records' cells. An absent time is `now`; any other absent field is missing."""
        values = self.blank.repeat(len(records), axis=1)
        if self._time is not None:
            values.view(float)[self._time] = self.reader.clock(now)
        return self.reader.read(records, Cells(values), place)

    def ignored(
        self, layouts: Sequence[RecordLayout], supplied: Set[int], place: Place
    ) -> set[str]:
        """The unknown names in rows that stand alone. A row with no other name is an error."""
        if ignored := self.names.ignored(layouts, supplied, place):
            for row, layout in enumerate(layouts):
                if layout.unknown and not layout.has_known:
                    raise self.names.none_known(place(row))
        return ignored

    def answer(
        self, reply: dict[str, Any], probabilities: Array, tally: Array, ignored: Set[str]
    ) -> Answer:
        reply["model_version"] = self.version
        if ignored:
            self.names.log(ignored)
            reply["ignored_fields"] = sorted(ignored)
        missed = tally.tolist()[MISSED]
        if any(missed) and (missing := [name for at, name in self._required if missed[at]]):
            reply["missing_fields"] = missing
        return Answer(reply, probabilities, tally)


def field_number(recipe: Recipe, name: str | None) -> int | None:
    return recipe.field_numbers.get(canonical(name)) if name else None


def _never_missing(model: Model) -> list[tuple[int, str]]:
    """The fields that training always had, numbered. A missing position is just the top slot."""
    recipe, shares = model.recipe, model.card["fields"]
    return [
        (number, field.name)
        for number, field in enumerate(recipe.fields)
        if field.name in shares and not shares[field.name]["missing"]
        if number != field_number(recipe, recipe.position)
    ]
