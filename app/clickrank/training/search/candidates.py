"""The views of each field that the search may use, and the sample's groups under each."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.features.bins import quantile_edges
from clickrank.features.encoder import Cells, Encoder
from clickrank.features.factors import Derived, Factor, Field, Part, View
from clickrank.features.recipe import Recipe, Term
from clickrank.logs import Batch
from clickrank.machine import ordered_map
from clickrank.training.search.groups import Groups
from clickrank.training.search.relations import related_numbers
from clickrank.training.search.sample import is_binary
from clickrank.training.search.settings import SEARCH


@dataclass(frozen=True)
class CandidateFactor:
    factor: Factor
    groups: Groups
    bins: Array
    """The code of each group, if the groups are bins."""


class CandidateFactors:
    def __init__(self, recipe: Recipe, sample: Batch, quantities: frozenset[str]) -> None:
        """`quantities` were declared to be numbers, and so are never tried as ids."""
        self._own: list[str] = []
        self.crossable: list[str] = []
        self.optional: list[str] = []
        """Factors that become terms only if they are picked, as crosses are."""
        fields = [self._add_field(recipe, f, sample, f.name in quantities) for f in recipe.fields]
        self.recipe = recipe.replace(fields=fields, derived=self._add_derived(recipe, sample))
        declared = [term.factors for term in recipe.terms if len(term.factors) > 1]
        names = dict.fromkeys(
            [*self._own, *self.crossable, *self.optional, *(n for d in declared for n in d)]
        )
        encoder = Encoder(self.recipe.replace(terms=[Term(factors=(name,)) for name in names]))
        self.by_name = _grouped(encoder, encoder.cells(sample.columns, len(sample)))
        own = sorted(self._own, key=lambda name: self.by_name[name].groups.size)
        self.first_terms = [*((name,) for name in own), *declared]
        roles = (recipe.ad_id, recipe.position)
        kept = [(name,) for name in own if self.by_name[name].factor.field.name in roles]
        ids = [(name,) for name in own if self.by_name[name].factor.view is View.CATEGORY]
        self.finest = None if is_binary(sample) or not ids else ids[-1]
        """Where rows are aggregated, the category that comes closest to telling them apart."""
        self.kept_terms = {*kept, *declared, self.finest}
        """Never dropped, however weak."""

    @property
    def categories(self) -> list[Groups]:
        return [each.groups for each in self.by_name.values() if each.factor.view is View.CATEGORY]

    def groups(self, factors: tuple[str, ...]) -> Groups:
        parts = sorted((self.by_name[name].groups for name in factors), key=lambda part: part.size)
        return reduce(Groups.crossed, parts)

    def _add_field(self, recipe: Recipe, field: Field, sample: Batch, is_quantity: bool) -> Field:
        """Note the field's factors, and return it with the bins that they need."""
        if field.kind is Kind.NUMBER:
            field, own, crossable = _number_views(field, sample.columns[field.name], is_quantity)
        else:
            singles = (recipe.factor(t.factors[0]) for t in recipe.terms if len(t.factors) == 1)
            views = [factor for factor in singles if factor.field is field]
            own = [factor.name for factor in views]
            crossable = [factor.name for factor in views if _is_crossable(factor)]
        if field.kind is Kind.LIST and field.averaged:  # Long enough to be a history.
            self.optional += [f"{field.name}/{view}" for view in ("last", "recent", "leading")]
            crossable += [f"{field.name}/{view}" for view in ("last", "recent")]
        self._own += own[:1] if field.name == recipe.position else own
        self.crossable += [] if field.name == recipe.position else crossable
        return field

    def _add_derived(self, recipe: Recipe, sample: Batch) -> list[Derived]:
        """Note the factors of the numbers that relate two fields, and return those numbers."""
        derived = []
        for number, values in related_numbers(recipe, sample):
            bare = Field(name=number.name, kind=Kind.NUMBER)
            binned, own, crossable = _number_views(bare, values, is_quantity=True)
            derived.append(number.model_copy(update={"bins": binned.bins}))
            self._own += own
            self.crossable += crossable
        return derived


def _is_crossable(factor: Factor) -> bool:
    return factor.field.kind is not Kind.VECTOR and factor.part is not Part.PAIRS


def _number_views(
    field: Field, numbers: Array, is_quantity: bool
) -> tuple[Field, list[str], list[str]]:
    """The field with its bins, the factors that start as terms, and those that may be crossed."""
    values = np.unique(numbers[~np.isnan(numbers)])
    sizes = [SEARCH.fine_bins, *(size for size in SEARCH.coarse_bins if 2 * size < len(values))]
    bins = {str(size): quantile_edges(numbers, size) for size in sizes}
    fine, *coarse = (f"{field.name}/{size}" for size in sizes)
    field = field.model_copy(update={"bins": field.bins | bins})
    may_be_ids = len(numbers) >= 2 * len(values) and np.array_equal(values, np.floor(values))
    exact = (
        [f"{field.name}/exact"]
        if may_be_ids and len(values) > SEARCH.few_values and not is_quantity
        else []
    )
    return field, [fine, *exact], [*coarse, fine, *exact]


def _grouped(encoder: Encoder, cells: Cells) -> dict[str, CandidateFactor]:
    """For an encoder that has each factor as a term."""
    rows = np.arange(cells.values.shape[1], dtype=np.int32)

    def grouped(number: int) -> CandidateFactor:
        factor = encoder.factors[number]
        if factor.view is View.LIST:
            starts, keys, _, values = encoder.term_keys(number, cells)
            values = values if len(values) else np.ones(len(keys), np.float32)
            groups = Groups.of(keys, rows.repeat(np.diff(starts)), values)
        else:
            groups = Groups.of(codes := encoder.codes_of(factor, cells), rows)
        bins = np.zeros(groups.size, np.int32)
        if factor.view is View.BINS:
            bins[groups.keys] = codes
        return CandidateFactor(factor, groups, bins)

    return {each.factor.name: each for each in ordered_map(grouped, range(len(encoder.factors)))}
