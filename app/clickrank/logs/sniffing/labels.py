"""How labels are spelled, and what their columns are called."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clickrank.values.cells import Floats, as_floats, decoded, distinct, is_numeric, matches
from clickrank.values.numbers import numbers_of

YES, NO = "(?i:true|yes|t|y)", "(?i:false|no|f|n)"
LABEL_NAMES = (r"(is|was|has|did|ad)?click(ed)?(onad|ad|flag)?|label", r"clicks")
"""Without their punctuation, the likelier first."""


def label_values(cells: pa.Array) -> Floats:
    """Each cell's number, with 1 for yes and 0 for no; NaN for anything else."""
    cells = decoded(cells)
    if is_numeric(cells.type) or pa.types.is_boolean(cells.type):
        return as_floats(cells)
    texts, indices = distinct(cells)
    numbers = numbers_of(pc.replace_substring_regex(texts, r",(\d\d?)$", r".\1"), ".")
    return np.asarray(
        np.select([matches(texts, YES), matches(texts, NO)], [1, 0], numbers)[indices]
    )
