"""Made-up rows whose keys and scores show that a loaded model is the one that was trained."""

import math
from typing import Any

import xxhash

from clickrank.columns import ITEM_SEPARATOR, Kind
from clickrank.features.factors import Field
from clickrank.model.model import Scorer

TEXTS = ("probe", " 123.0 ", f"Ünïcode{ITEM_SEPARATOR}and a value of over thirty-two bytes", "")
TIMES = (1.7e9, 1.72e9, 0.0, None)
TOLERANCE = 1e-9


def make_probes(scorer: Scorer) -> list[dict[str, Any]]:
    rows = [
        {field.name: _made_up(field, row) for field in scorer.recipe.fields}
        for row in range(len(TEXTS))
    ]
    return [{"features": row, **_outcome(scorer, row)} for row in rows]


def probes_agree(scorer: Scorer, probes: list[dict[str, Any]]) -> bool:
    outcomes = ((probe, _outcome(scorer, probe["features"])) for probe in probes)
    return all(
        now["keys"] == then["keys"]
        and math.isclose(now["log_odds"], then["log_odds"], rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        for then, now in outcomes
    )


def _outcome(scorer: Scorer, features: dict[str, Any]) -> dict[str, Any]:
    columns = {name: [value] for name, value in features.items() if value is not None}
    cells = scorer.encoder.cells(columns, rows=1)
    keys = xxhash.xxh64_hexdigest(scorer.encoder.keys(cells).keys.tobytes())
    return {"keys": keys, "log_odds": float(scorer.log_odds(cells)[0])}


def _made_up(field: Field, row: int) -> str | float | list[float] | None:
    if field.is_text:
        return TEXTS[row]
    if field.kind is Kind.VECTOR:
        return ([0.5, -2.0], [1.0], [0.0, 3.0], None)[row]
    return TIMES[row] if field.kind is Kind.TIME else (-1.5, 1.0, 1000.0, None)[row]
