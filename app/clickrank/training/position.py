"""A resumed model gains a position once its rows have one.

It put its favourite ads in the top slots. Without a term for the slot, it would take the clicks
that the slots earned for a merit of those ads, and favour them more with every round.
"""

import numpy as np

from clickrank.columns import Kind, canonical
from clickrank.features.factors import Field
from clickrank.features.recipe import Recipe, Term
from clickrank.logs import Log, Outcome, ReadSchema
from clickrank.training.schema.roles import is_bookkeeping

ROWS_TO_LOOK_AT = 100_000
PENALTY = 1.0


def with_position(recipe: Recipe, log: Log, outcome: Outcome) -> Recipe:
    """With a last field and term for the slots of joined rows, if they have more than one."""
    name = log.find("position")
    if recipe.position or not name or recipe.field(name) or name in outcome.columns:
        return recipe
    if not any(map(is_bookkeeping, log.columns)):
        return recipe
    schema = ReadSchema({name: Kind.NUMBER}, outcome, lenient=frozenset([name]))
    slots = log.sample(schema, ROWS_TO_LOOK_AT).columns[name]
    slots = np.unique(slots[slots >= 0])
    if len(slots) < 2:
        return recipe
    return recipe.replace(
        position=name,
        fields=[*recipe.fields, Field(name=name, kind=Kind.NUMBER, default=float(slots[0]))],
        terms=[*recipe.terms, Term(factors=(f"{name}/exact",), penalty=PENALTY)],
        ignored={c: why for c, why in recipe.ignored.items() if canonical(c) != canonical(name)},
    )
