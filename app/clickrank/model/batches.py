"""Reading a log the way that a recipe needs it, and scoring what was read."""

from clickrank.compiled import Array
from clickrank.features.recipe import Recipe
from clickrank.logs import Batch, Outcome, ReadSchema
from clickrank.model.model import Scorer


def wanted(recipe: Recipe, outcome: Outcome | None = None) -> ReadSchema:
    """Every field of the recipe. Only the position may be absent."""
    position = recipe.field(recipe.position) if recipe.position else None
    return ReadSchema(
        kinds={field.name: field.kind for field in recipe.fields},
        outcome=outcome,
        optional=frozenset([position.name] if position else []),
        time_zone=recipe.time_zone,
        spellings={field.name: field for field in recipe.fields},
    )


def score(scorer: Scorer, batch: Batch) -> Array:
    """The click probability of each row."""
    return scorer.probabilities(scorer.encoder.cells(batch.columns, len(batch)))
