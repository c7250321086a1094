"""`clickrank weights`"""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clickrank.cli.common import DEFAULT_STORE, AsJson, StorePath, Version
from clickrank.cli.figures import printable, table_lines
from clickrank.evaluation.wording import figure_text, interval_text

if TYPE_CHECKING:
    from clickrank.report.terms import LearntTerm

TOP, TOP_OF_PLAIN = 5, 50
LEGEND = """
Importance is the standard deviation of a term's share of the log-odds. A weight adds to the
log-odds, and so multiplies the odds of a click by its odds ratio. Support counts training rows."""

Row = dict[str, Any]


def weights(
    store: StorePath = DEFAULT_STORE,
    version: Version = None,
    term: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this term, like site or a:b.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Values a term.  [default: a few; all with --json]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List a version's terms by importance, with weights, odds ratios and support."""
    from clickrank.model.ledger import read_ledger
    from clickrank.report.terms import as_served, learnt_terms
    from clickrank.report.weights import intercept_row, terms_named, top_weights, weight_tables
    from clickrank.store import open_store

    opened = open_store(store)
    model = opened.load(version)
    ledger = as_served(model, read_ledger(opened.folder(model.version)))
    terms, intercept = terms_named(learnt_terms(model, ledger), term or []), intercept_row(ledger)
    if as_json:
        tables = (table for each in terms for table in weight_tables(ledger, each, top))
        _print_document(_summary(model.version, intercept, terms), tables)
        return
    if top is None:
        top = TOP_OF_PLAIN if model.recipe.plain or term else TOP
    listed = [(each, top_weights(ledger, each, top)) for each in terms]
    print(f"Version {model.version}", *_lines(intercept, listed), LEGEND, sep="\n")


def _summary(version: str, intercept: Row, terms: list["LearntTerm"]) -> Row:
    uncertainty = (name for name in ("std_error", "low", "high", "p_value") if name in intercept)
    return {
        "version": version,
        "intercept": intercept["weight"],
        **{f"intercept_{name}": intercept[name] for name in uncertainty},
        "terms": [
            {"term": term.name, "importance": term.importance, "values": len(term.rows)}
            for term in terms
        ],
    }


def _print_document(summary: Row, tables: Iterable[Any]) -> None:
    """There may be millions of weights, so they are written a table at a time."""
    from pydantic_core import to_json

    print(json.dumps(summary, indent=2).removesuffix("\n}") + ',\n  "weights": [', end="")
    for number, table in enumerate(tables):
        rows = b",\n    ".join(map(to_json, table.to_pylist())).decode()
        print(",\n    " if number else "\n    ", rows, sep="", end="")
    print("\n  ]\n}")


def _lines(intercept: Row, listed: list[tuple["LearntTerm", list[Row]]]) -> list[str]:
    heading = ["term", "importance", "value", "weight", "odds ratio", "support"]
    heading += ["std. error", "95% interval", "p-value"] if "p_value" in intercept else []
    rows = [heading, [intercept["term"], "", *_cells(intercept)]]
    for term, shown in listed:
        values = [_cells(row) for row in shown]
        if more := len(term.rows) - len(shown):
            values.append([f"... {more:,} more"])
        first, *others = values or [[printable(term.sides) or "no weights"]]
        rows.append([printable(term.name), f"{term.importance:.3f}", *first])
        rows += [["", "", *cells] for cells in others]
    padded = [[*row, *[""] * (len(heading) - len(row))] for row in rows]
    return table_lines(padded, "<><>>>><>"[: len(heading)])


def _cells(row: Row) -> list[str]:
    weight, support = _coefficient(row["weight"]), f"{row['support']:,.0f}"
    cells = [printable(row["value"] or ""), weight, figure_text(row["odds_ratio"]), support]
    if row["std_error"] is None:
        return cells
    interval = interval_text([row["low"], row["high"]])
    return [*cells, _coefficient(row["std_error"]), interval, figure_text(row["p_value"])]


def _coefficient(number: float) -> str:
    return f"{number:.6f}" if abs(number) >= 1e-3 else f"{number:.4g}"
