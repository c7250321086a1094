"""How figures read, in a terminal and in the report alike."""

from collections.abc import Mapping, Sequence
from typing import Any

FIGURES = {
    "log_loss": ("log loss", "lower is better"),
    "normalized_entropy": ("normalized entropy", "under 1 beats the base rate"),
    "auc": ("AUC", "0.5 is chance"),
    "calibration": ("calibration", "predicted over observed clicks"),
    "group_auc": ("AUC per request", "0.5 is chance"),
    "ndcg": ("NDCG per request", "1 puts every click first"),
}
"""Each figure's title, and how to read it."""


def novelty_rows(figures: Mapping[str, Any]) -> list[tuple[str, str, str, str]]:
    """For new ads and for known ones: a title, the calibration, its interval, and how many rows."""
    if not (novelty := figures.get("novelty")):
        return []
    sides = ((name, novelty[name]) for name in ("new", "known"))
    return [
        (
            f"{name} {novelty['field']}",
            figure_text(side["calibration"]),
            interval_text(side["calibration_interval"]),
            f"{side['rows']:,} rows ({side['rows'] / figures['rows']:.1%})",
        )
        for name, side in sides
    ]


def figure_text(value: float | None) -> str:
    """Four decimals, or four digits of a number too small or large for those."""
    if value is None:
        return "n/a"
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:#.4g}"


def interval_text(interval: Sequence[float] | None) -> str:
    return f"({figure_text(interval[0])} to {figure_text(interval[1])})" if interval else ""
