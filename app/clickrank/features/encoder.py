"""The one encoder. Training, file scoring and requests all reach their keys through it."""

from collections.abc import Mapping, Set
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import xxhash

from clickrank.columns import Kind, canonical
from clickrank.compiled import Array, read_only
from clickrank.features.codes import FACTOR, NO_RELATION, factor_codes
from clickrank.features.factors import RELATIONS, Derived, Factor, Field, Part, View
from clickrank.features.hashing import MISSING
from clickrank.features.items import AS_A_SET, item_cells, moved_items, vector_cells
from clickrank.features.keys import TERM, term_keys
from clickrank.features.recipe import MAX_FACTORS, Recipe
from clickrank.features.relations import relate
from clickrank.features.texts import texts_of
from clickrank.values.plain import CALENDAR_SECONDS

MISSING_NUMBER = np.float64(np.nan).view(np.uint64)
NO_ITEMS = np.empty(0, np.uint64)
OFFSET_SECONDS = 900
"""Time zones change their offset only on a quarter of an hour."""


class Cells(NamedTuple):
    """Rows of fields, 64 bits a cell: `values[field, row]`.

    A category is its code. A number is the bits of its float, and a time those of its seconds on
    the local clock. That of a list, text or vector points into `items`: see `features.items`.
    """

    values: Array
    items: Array = NO_ITEMS


class Keys(NamedTuple):
    """Row `r` has `keys[starts[r]:starts[r + 1]]`; `terms` numbers the term of each key."""

    starts: Array
    keys: Array
    terms: Array
    values: Array
    """What multiplies each key's weight; empty where all are 1."""


class Encoder:
    """A recipe, laid out as the arrays that the kernels read."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.term_factors = [recipe.factors(term) for term in recipe.terms]
        self.factors = list({f.name: f for term in self.term_factors for f in term}.values())
        self.factor_numbers = {factor.name: number for number, factor in enumerate(self.factors)}
        self.linear = [factor for factor in self.factors if factor.view is View.LINEAR]
        """The plain numbers, in the order of the model's slopes."""
        self.blank = np.array([_cell(field, None) for field in recipe.fields], np.uint64)
        """Each field's cell where it is missing."""
        self.blank_row = self.blank[:, None].copy()
        self.every_field = frozenset(range(len(recipe.fields)))
        self.term_fields = [
            frozenset().union(*map(self.fields_of, term)) for term in self.term_factors
        ]
        """The fields that each term reads."""
        self.text_terms = np.full(len(recipe.fields), -1)
        """For each category or list, the term that reads it alone; else -1."""
        for term, (factor, *crossed) in enumerate(self.term_factors):
            if factor.field.is_text and factor.part is Part.ITEMS and not crossed:
                self.text_terms[self.field_number(factor)] = term
        self.item_fields = frozenset(at for at, f in enumerate(recipe.fields) if f.has_items)
        self.parts = [AS_A_SET * (f.kind is Kind.LIST and not f.separator) for f in recipe.fields]
        """For each field, a bit mask of the parts that are read."""
        sides = map(recipe.factor, recipe.low_rank.factors if recipe.low_rank else ())
        for factor in (*self.factors, *sides):
            part = RELATIONS[factor.derived.relation].part if factor.derived else factor.part
            for field in self.fields_of(factor):
                self.parts[field] |= 1 << part
        self.edges = np.array([edge for factor in self.factors for edge in factor.edges], float)
        self.factor_table = self._factor_table()
        self.term_table = np.array(
            [self._term_record(*numbered) for numbered in enumerate(self.term_factors)], TERM
        )

    def cells(self, columns: Mapping[str, Any], rows: int) -> Cells:
        """Columns by field name, as `Batch.columns` has them. An absent one is missing."""
        values, items = np.empty((len(self.blank), rows), np.uint64), NO_ITEMS
        for number, field in enumerate(self.recipe.fields):
            column = columns.get(field.name)
            if column is None:
                values[number] = self.blank[number]
            elif field.has_items:
                values[number], items = self.item_cells(number, column, items)
            elif field.kind is Kind.CATEGORY:
                texts_of(field, column).write_codes(values[number])
            elif field.kind is Kind.TIME:
                values[number].view(float)[:] = self.local_times(np.asarray(column, float))
            else:
                values[number].view(float)[:] = column
        return Cells(values, items)

    def item_cells(self, number: int, column: Any, items: Array) -> tuple[Array, Array]:
        """The cells of one field's lists, texts or vectors, and `items` with theirs added."""
        field = self.recipe.fields[number]
        if field.kind is Kind.VECTOR:
            return vector_cells(np.asarray(column), items)
        return item_cells(field.kind, texts_of(field, column), self.parts[number], items)

    def with_items(self, values: Array, fields: Set[int], source: Array, items: Array) -> Cells:
        """Cells whose `fields` pointed into `source`, and whose others point into `items`."""
        if moved := fields & self.item_fields:
            items = moved_items(
                values, np.array(sorted(moved)), read_only(source), read_only(items)
            )
        return Cells(values, items)

    def codes(self, cells: Cells) -> Array:
        """`codes[factor, row]`, with factors in the order of `factors`."""
        return factor_codes(*cells, self.factor_table, self.edges)

    def codes_of(self, factor: Factor, cells: Cells, rows: Array | None = None) -> Array:
        """One factor's codes, in all the rows or in these."""
        record, values = self.factor_table[[self.factor_numbers[factor.name]]], cells.values
        if rows is not None:
            values = values[[record["field"], record["other"]], rows]
            record["field"], record["other"] = 0, 1
        return factor_codes(values, cells.items, record, self.edges)[0]

    def keys(self, cells: Cells) -> Keys:
        return Keys(*term_keys(*cells, self.factor_table, self.edges, self.term_table))

    def term_keys(self, term: int, cells: Cells) -> Keys:
        """The keys of one term."""
        record = self.term_table[[term]]
        factors = record["factors"][0, : record["size"][0]]
        own = self.factor_table[factors]
        factors[:] = range(len(factors))
        return Keys(*term_keys(*cells, own, self.edges, record))

    def numbers(self, cells: Cells) -> Array:
        """The plain numbers, `[row, slope]`, with each field's default where one is missing."""
        fields = [self.field_number(factor) for factor in self.linear]
        numbers = np.ascontiguousarray(cells.values[fields].view(float).T)
        defaults = np.array([factor.field.default or 0 for factor in self.linear], float)
        return np.where(np.isnan(numbers), defaults, numbers)

    def missing(self, cells: Cells) -> Array:
        """Whether each cell is missing, `[field, row]`."""
        missing = cells.values == MISSING
        for field in np.flatnonzero(self.blank != MISSING):
            np.isnan(cells.values[field].view(float), out=missing[field])
        return missing

    def keys_of_codes(self, term: int, codes: Array) -> Array:
        """The keys that a term of one factor gives to these codes of it."""
        record, as_they_are = self.term_table[[term]], np.zeros(1, FACTOR)
        record["factors"], as_they_are["relation"] = 0, NO_RELATION
        cells = Cells(codes.astype(np.uint64).reshape(1, -1))
        return term_keys(*cells, as_they_are, self.edges, record)[1]

    def field_number(self, factor: Factor) -> int:
        return self.recipe.field_numbers[canonical(factor.field.name)]

    def fields_of(self, factor: Factor) -> list[int]:
        return [self.recipe.field_numbers[canonical(name)] for name in factor.reads]

    def derive(self, number: Derived, cells: Cells) -> Array:
        left, right = (cells.values[self.recipe.field_numbers[canonical(n)]] for n in number.fields)
        numbers = np.empty(len(left))
        relate(list(RELATIONS).index(number.relation), left, right, cells.items, numbers)
        return numbers

    def local_times(self, seconds: Array) -> Array:
        """Epoch seconds, moved to the clock of the recipe's time zone."""
        if self.recipe.time_zone == "UTC":
            return seconds
        zone = ZoneInfo(self.recipe.time_zone)
        within = np.clip(np.nan_to_num(seconds), *CALENDAR_SECONDS)
        moments, which = np.unique(within // OFFSET_SECONDS * OFFSET_SECONDS, return_inverse=True)
        offsets = (datetime.fromtimestamp(moment, zone).utcoffset() for moment in moments)
        return seconds + np.array([gap.total_seconds() if gap else 0 for gap in offsets])[which]

    def _factor_table(self) -> Array:
        table, first_edge = np.zeros(len(self.factors), FACTOR), 0
        for number, factor in enumerate(self.factors):
            default = _cell(factor.field, None if factor.field.has_items else factor.field.default)
            edges = len(factor.edges)
            read, derived = self.fields_of(factor), factor.derived
            relation = list(RELATIONS).index(derived.relation) if derived else NO_RELATION
            table[number] = (
                read[0],
                read[-1],
                relation,
                factor.view,
                factor.part,
                first_edge,
                edges,
                default,
            )
            first_edge += edges
        return table

    def _term_record(self, number: int, factors: list[Factor]) -> tuple[Any, ...]:
        ordered = sorted(factors, key=lambda f: (f.view is View.LIST, canonical(f.name)))
        seed = xxhash.xxh64_intdigest("\0".join(canonical(f.name) for f in ordered).encode())
        numbers = [self.factor_numbers[factor.name] for factor in ordered]
        return (
            seed,
            number,
            ordered[-1].view,
            ordered[-1].weighting,
            ordered[-1].field.scale,
            len(ordered),
            (numbers + [0] * MAX_FACTORS)[:MAX_FACTORS],
        )


def _cell(field: Field, value: str | float | None) -> np.uint64:
    if value is None:
        return MISSING if field.is_text or field.has_items else MISSING_NUMBER
    return texts_of(field, [value]).codes()[0] if field.is_text else np.float64(value).view("u8")
