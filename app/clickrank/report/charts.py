"""The report's pictures, each an SVG in a data URL.

No name or value from the data reaches Matplotlib, which would read `$` as mathematics and lacks
most scripts: the page sets those beside the pictures, as text.
"""

import base64
import io
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clickrank.compiled import Array
from clickrank.evaluation.figures import Figures
from clickrank.report.boundary import Boundary
from clickrank.report.terms import Curve
from clickrank.report.verdict import percent

Data = ParamSpec("Data")

BLUE, ORANGE, GREY, INK = "#2563c9", "#d9641e", "#9aa3b0", "#4b5563"
SMALL, LARGE = (3.6, 2.8), (10.8, 4.8)
SKEWED = 10
"""An axis is logarithmic where half of its points would crowd into this fraction of it."""
STYLE: dict[str, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "clickrank",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#edf0f4",
    "xtick.color": INK,
    "ytick.color": INK,
}


def chart(
    size: tuple[float, float],
) -> Callable[[Callable[Concatenate[Axes, Data], None]], Callable[Data, str]]:
    """Turn a function that draws on axes into one that returns the picture."""

    def decorate(draw: Callable[Concatenate[Axes, Data], None]) -> Callable[Data, str]:
        def picture(*data: Data.args, **named: Data.kwargs) -> str:
            with matplotlib.style.context(STYLE, after_reset=True):
                figure, svg = Figure(size, layout="tight"), io.BytesIO()
                draw(figure.add_subplot(), *data, **named)
                figure.savefig(svg, format="svg", metadata={"Date": None})
            return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"

        return picture

    return decorate


@chart(SMALL)
def calibration_chart(axes: Axes, bins: list[Figures]) -> None:
    predicted, observed = ([part[name] for part in bins] for name in ("predicted", "observed"))
    intervals = np.array([part["observed_interval"] or [part["observed"]] * 2 for part in bins])
    top = 1.06 * max(*predicted, intervals.max())
    axes.plot([0, top], [0, top], "--", color=GREY, linewidth=1)
    axes.vlines(predicted, intervals[:, 0], intervals[:, 1], color=BLUE, alpha=0.5)
    axes.plot(predicted, observed, "o", color=BLUE, markersize=4)
    axes.set(xlabel="predicted click rate", ylabel="observed click rate")
    _in_percent(axes)


@chart(SMALL)
def roc_chart(axes: Axes, points: list[list[float]]) -> None:
    false, true = np.array(points).T
    axes.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1)
    axes.fill_between(false, false, true, color=BLUE, alpha=0.08, linewidth=0)
    axes.plot(false, true, color=BLUE)
    axes.set(xlabel="non-clicks let through", ylabel="clicks caught")
    _in_percent(axes)


@chart(SMALL)
def learning_chart(axes: Axes, curve: list[tuple[float, float]], streamed: bool) -> None:
    axes.plot(*np.array(curve).T, color=BLUE, marker="o" if len(curve) < 30 else "", markersize=3)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set(xlabel="rows learnt" if streamed else "iteration", ylabel="mean training loss")


@chart(SMALL)
def effect_chart(axes: Axes, curve: Curve) -> None:
    axes.axhline(0, color=GREY, linewidth=1, linestyle="--")
    marker = "" if curve.is_line or len(curve.numbers) > 70 else "o"
    axes.plot(curve.numbers, curve.effects, color=BLUE, marker=marker, markersize=3)
    axes.set(ylabel="added to the log-odds")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=np.ptp(curve.numbers) > 2))
    if _is_skewed(curve.numbers):
        axes.set_xscale("symlog", linthresh=np.abs(curve.numbers[curve.numbers != 0]).min())
        axes.xaxis.get_major_locator().set_params(numticks=5)  # type: ignore[call-arg]
    axes.xaxis.set_major_formatter("{x:,.10g}")


@chart(LARGE)
def boundary_chart(axes: Axes, boundary: Boundary) -> None:
    (across, down), probabilities, level = boundary.grid, boundary.probabilities, boundary.level
    if probabilities.min() < level < probabilities.max():
        sides = [0, level, 1]
        axes.contourf(across, down, probabilities, sides, colors=[BLUE, ORANGE], alpha=0.08)
        axes.contour(across, down, probabilities, [level], colors=INK, linewidths=1.5)
    size = 5 if boundary.clicks.size + boundary.misses.size < 600 else 3.5
    for dots, marker, color in ((boundary.misses, "o", BLUE), (boundary.clicks, "^", ORANGE)):
        axes.plot(*dots, marker, color=color, ms=size, mew=0, alpha=0.8)
    axes.set(xlim=(across.min(), across.max()), ylim=(down.min(), down.max()))


def _in_percent(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _position: percent(share))


def _is_skewed(numbers: Array) -> bool:
    return len(numbers) > 3 and SKEWED * (np.median(numbers) - numbers[0]) < np.ptp(numbers)
