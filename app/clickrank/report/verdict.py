"""The figures, said in plain words."""

from dataclasses import dataclass
from typing import Literal

from clickrank.evaluation.figures import Figures

HARMLESS_BIAS = 0.02
NEGLIGIBLE = 5e-4


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "unsure", "bad"]
    headline: str
    sentences: list[str]


def verdict(figures: Figures | None, learnt: bool = False) -> Verdict:
    """`learnt` says that the figures come from the model's own training rows."""
    if figures is None:
        advice = "No rows were held out. To judge it, run clickrank report with a log of new rows."
        return Verdict("unsure", "This model has not been tested.", [advice])
    if not figures["normalized_entropy_interval"]:
        advice = "That takes several rows, with both clicks and non-clicks among them."
        return Verdict("unsure", "These rows cannot tell how good the model is.", [advice])
    low, is_better = figures["normalized_entropy_interval"][0], beats_base_rate(figures)
    sentences = [_loss(figures), *(_ranking(figures) if is_better else []), _bias(figures)]
    if low > 1 + NEGLIGIBLE:
        return Verdict("bad", "The model does worse than the average click rate.", sentences)
    if not is_better:
        headline = "The model is not clearly better than the average click rate."
        return Verdict("unsure", headline, sentences)
    if learnt:
        return Verdict("unsure", "The model fits the rows that it learnt from.", sentences)
    return Verdict("good", "The model tells likely clicks from unlikely ones.", sentences)


def beats_base_rate(figures: Figures | None) -> bool | None:
    """Whether it clearly does; None where the rows cannot tell."""
    if not figures or not (interval := figures["normalized_entropy_interval"]):
        return None
    return bool(interval[1] < 1 and figures["normalized_entropy"] < 1 - NEGLIGIBLE)


def percent(share: float) -> str:
    return f"{100 * share:.3g}%" if share < 1 else f"{share:,.0%}"


def _loss(figures: Figures) -> str:
    gain, rate = 1 - figures["normalized_entropy"], figures["clicks"] / figures["impressions"]
    gap = f"{abs(gain):.1%} {'lower' if gain > 0 else 'higher'} than"
    return (
        f"Its error (log loss) is {gap if abs(gain) > NEGLIGIBLE else 'the same as'} that "
        f"of giving every impression the average rate of {percent(rate)}."
    )


def _ranking(figures: Figures) -> list[str]:
    worst, best = (figures["calibration_curve"][end]["observed"] for end in (0, -1))
    return [
        "Given one impression that was clicked and one that was not, it rates the clicked one "
        f"higher {figures['auc']:.1%} of the time.",
        f"Of the impressions that it rates highest, {percent(best)} were clicked; of those that "
        f"it rates lowest, {percent(worst)}.",
    ]


def _bias(figures: Figures) -> str:
    bias, (low, high) = figures["calibration"] - 1, figures["calibration_interval"]
    if abs(bias) < NEGLIGIBLE:
        return "It predicts as many clicks as happened."
    fact = f"It predicts {abs(bias):.1%} {'more' if bias > 0 else 'fewer'} clicks than happened"
    if low <= 1 <= high:
        return f"{fact}, which is within chance."
    if abs(bias) < HARMLESS_BIAS:
        return f"{fact}."
    return f"{fact}, so an auction would {'over' if bias > 0 else 'under'}value these ads."
