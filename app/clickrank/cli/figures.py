"""How figures, tables and values from the data are printed."""

from collections.abc import Mapping, Sequence
from typing import Any

from clickrank.evaluation.wording import FIGURES, figure_text, interval_text, novelty_rows

LONGEST_VALUE = 60


def figure_lines(figures: Mapping[str, Any]) -> list[str]:
    """One indented line a figure, with its 95% interval and how to read it."""
    rows = []
    for name, (title, hint) in FIGURES.items():
        if name in figures:
            interval = interval_text(figures.get(f"{name}_interval"))
            rows.append((title, figure_text(figures[name]), interval, hint))
        if name == "calibration":
            rows += [(f"  {printable(row[0])}", *row[1:]) for row in novelty_rows(figures)]
    return table_lines(rows, "<><<")


def table_lines(rows: Sequence[Sequence[str]], alignments: str, indent: str = "  ") -> list[str]:
    """Columns, each aligned by its `<` or `>`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(alignments, widths, strict=True)]
    return [indent + "  ".join(map(format, row, formats)).rstrip() for row in rows]


def printable(value: str) -> str:
    """A value from the data, shortened, with escapes for what a terminal would act on."""
    if len(value) > LONGEST_VALUE:
        value = value[: LONGEST_VALUE - 3] + "..."
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in value)
