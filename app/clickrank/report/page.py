"""The report: one HTML page that needs no network and runs no script."""

from functools import partial

import jinja2
import pyarrow as pa

from clickrank.evaluation import wording
from clickrank.evaluation.evaluate import EvaluateOptions, evaluate
from clickrank.logs import Log
from clickrank.model.model import Model
from clickrank.report import charts
from clickrank.report.boundary import boundary
from clickrank.report.terms import as_served, learnt_terms
from clickrank.report.verdict import percent, verdict
from clickrank.report.weights import intercept_row, top_weights


def page(model: Model, ledger: pa.Table, log: Log | None, options: EvaluateOptions) -> str:
    """The model is judged on the log or, without one, by the figures of its held-out rows."""
    figures = evaluate(log, model, options) if log else model.card["figures"]
    learnt = bool(figures and figures.get("learnt"))
    ledger = as_served(model, ledger)
    return _template().render(
        model=model,
        card=model.card,
        source=log and log.name,
        figures=figures,
        learnt=learnt,
        verdict=verdict(figures, learnt),
        terms=learnt_terms(model, ledger),
        intercept=intercept_row(ledger),
        top_weights=partial(top_weights, ledger),
        boundary=log and boundary(log, model, options.outcome(log, model)),
        charts=charts,
        wording=wording,
    )


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clickrank.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": wording.figure_text,
        "percent": percent,
        "whole": "{:,.0f}".format,
    }
    return environment.get_template("page.html")
