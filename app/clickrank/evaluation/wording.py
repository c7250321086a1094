"""How figures read, in a terminal and in the report alike."""

from collections.abc import Sequence

FIGURES = {
    "log_loss": ("log loss", "lower is better"),
    "normalized_entropy": ("normalized entropy", "under 1 beats the base rate"),
    "auc": ("AUC", "0.5 is chance"),
    "calibration": ("calibration", "predicted over observed clicks"),
    "group_auc": ("AUC per request", "0.5 is chance"),
    "ndcg": ("NDCG per request", "1 puts every click first"),
}
"""Each figure's title, and how to read it."""


def figure_text(value: float | None) -> str:
    """Four decimals, or four digits of a number too small or large for those."""
    if value is None:
        return "n/a"
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:#.4g}"


def interval_text(interval: Sequence[float] | None) -> str:
    return f"({figure_text(interval[0])} to {figure_text(interval[1])})" if interval else ""
