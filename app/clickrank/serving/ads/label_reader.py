"""How the rules of a slate read one field, in the table of ads and in a request alike.

A field of the model is read as the model reads it. Any other column of the table has the kind that
its cells suggest. A name that only candidates have may hold anything, so it is read as a list.
"""

from typing import Any, Self

import numpy as np

from clickrank.columns import Kind
from clickrank.errors import RequestError
from clickrank.features.factors import Field
from clickrank.features.texts import Texts, texts_of
from clickrank.serving.ads.labels import TRUTHS, Labels
from clickrank.values.categories import joined_list
from clickrank.values.plain import ValueReader

Where = tuple[str | int, ...]
"""The place of a rule in the request."""


class LabelReader:
    def __init__(self, field: Field, zone: str = "UTC", is_guess: bool = False) -> None:
        """If the field `is_guess`, its categories may be numbers too, so that 1.50 is 1.5."""
        self.field, self._is_guess = field, is_guess
        has_numbers = field.kind in (Kind.NUMBER, Kind.TIME)
        self._numbers = ValueReader(field, zone) if has_numbers else None

    @classmethod
    def guessed(cls, kind: Kind, zone: str = "UTC", **spelling: Any) -> Self:
        """For a field that the model does not read."""
        return cls(Field(name="", kind=kind, normalize=True, **spelling), zone, is_guess=True)

    def of_sent(self, texts: list[str], place: Where) -> Labels:
        """Of values from a request."""
        if self._numbers:
            numbers = self._numbers.read([TRUTHS.get(text, text) for text in texts])
            if None in numbers:
                raise RequestError(self._numbers.fault(texts[numbers.index(None)]), place)
            return Labels.of_numbers(np.array(numbers, float))
        if self.field.kind is Kind.LIST:
            texts = [joined_list(text, self.field.separator) for text in texts]
        return self.of_texts(texts)

    def of_texts(self, column: Any) -> Labels:
        """Of strings, or an Arrow array or dictionary, in which lists are joined already."""
        texts = texts_of(self.field, Texts.of(column))
        return Labels.of_texts(texts, trims_decimals=self._is_guess)


ANYTHING = LabelReader.guessed(Kind.LIST, separator="|")
IDS = LabelReader(Field(name="", kind=Kind.CATEGORY, normalize=True))
BIDS = LabelReader(Field(name="", kind=Kind.NUMBER))
