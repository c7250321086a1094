"""How figures, tables and values from the data are printed."""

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
LONGEST_VALUE = 60


def figure_lines(figures: Mapping[str, Any]) -> list[str]:
    """One indented line a figure, with its 95% interval and how to read it."""
    rows = [
        (title, figure_text(figures[name]), interval_text(figures.get(f"{name}_interval")), hint)
        for name, (title, hint) in FIGURES.items()
        if name in figures
    ]
    return table_lines(rows, "<><<")


def figure_text(value: float | None) -> str:
    """Four decimals, or four digits of a number too small or large for those."""
    if value is None:
        return "n/a"
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:#.4g}"


def interval_text(interval: Sequence[float] | None) -> str:
    return f"({figure_text(interval[0])} to {figure_text(interval[1])})" if interval else ""


def table_lines(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Indented columns, each aligned by its `<` or `>`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in rows]


def printable(value: str) -> str:
    """A value from the data, shortened, with escapes for what a terminal would act on."""
    if len(value) > LONGEST_VALUE:
        value = value[: LONGEST_VALUE - 3] + "..."
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in value)
