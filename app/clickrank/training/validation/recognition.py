"""The gate's first question: does the live version still recognise this log?

A new model fits a ruined log well, so only the live version can tell that the log has changed.
"""

import math
import operator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import reduce
from statistics import NormalDist

import numpy as np

from clickrank.evaluation.figures import figures_of
from clickrank.evaluation.scores import Scores
from clickrank.logs import Log
from clickrank.model.manifest import Card, Period
from clickrank.training.schema.inference import EMPTY
from clickrank.training.validation.live_scores import LiveScores, Stretch
from clickrank.training.validation.record import latest, record_of
from clickrank.training.validation.watching import HOUR, HOURS_A_DAY, UNDATED
from clickrank.values.styles import EARLIEST_EPOCH

FALSE_ALARMS = 0.002
"""The share of sound logs in which chance alone fails a test, however many days they have."""
FALSE_FALLS = 0.01
"""The same for too few clicks. Halving them is the faintest of faults, and needs a keener test."""
FEWEST_CLICKS = 10
"""A day with fewer, seen and expected, is judged only as a part of the whole log."""
LEAST_DISPERSION = 0.5
"""A few aggregated rows can look steadier than clicks ever are."""
WOBBLE = 0.3
"""Sound rates vary from day to day, however many clicks: by this share of `--max-shift`."""
SKILL_KEPT = 0.5
"""It still ranks rows while it keeps this share of its AUC's lead over 0.5."""
EMPTIED = 0.5
"""A rise this large in a field's share of missing values."""


@dataclass(frozen=True)
class Fault:
    reason: str
    until: datetime | None = None
    """The end of the bad days, if they have dates."""
    shift: float | None = None
    """The least `--max-shift` that lets it through, if any does."""


def find_fault(scored: LiveScores, log: Log) -> Fault | None:
    """What is wrong with the first bad days in a row or, failing that, with the whole log."""
    examiner = _Examiner(scored, log)
    days = [day for _, day in sorted(scored.days.items()) if examiner.can_judge(day)]
    whole = reduce(operator.add, scored.days.values())
    found = [examiner.fault(day, len(days)) for day in days]
    overall = examiner.fault(whole, 1) if len(scored.days) > 1 or not days else None
    faults = [fault for fault in (*found, overall) if fault]
    if not faults:
        return None
    shifts = [fault.shift for fault in faults if fault.shift]
    fault = replace(faults[0], shift=max(shifts) if len(shifts) == len(faults) else None)
    if not any(found):
        return fault
    first = found.index(faults[0])
    last = [*found, None].index(None, first) - 1
    reason = f"{_when(days[first])}{fault.reason}"
    if (others := sum(map(bool, found)) - 1) > 0:
        reason += f"; {others} more of the {len(days)} days failed too"
    until = _date(max(days[last].days) + HOURS_A_DAY)
    return replace(fault, reason=reason, until=until and min(until, datetime.now(UTC)))


def find_fault_on_record(live: Card, new: Card, max_shift: float) -> Fault | None:
    """Without the rows, all that shows is how each day's rate compares with the live version's."""
    own_clicks, own_impressions = _totals(latest(record_of(live)["hours"], HOURS_A_DAY))
    days = record_of(new)["days"]
    for clicks, impressions in (*(day[1:] for day in days), _totals(days)):
        usual = impressions * own_clicks / own_impressions
        shift = _ratio(clicks, usual) - 1
        surprise = _surprise(clicks, usual, own_clicks, max_shift)
        if shift > max_shift and surprise > _errors(FALSE_ALARMS / 2 / len(days)):
            return Fault(
                f"the level has moved: there are {clicks:,.0f} clicks, where the rate of its own "
                f"latest rows gives {usual:,.0f}",
                shift=shift if shift < math.inf else None,
            )
    return None


class _Examiner:
    def __init__(self, scored: LiveScores, log: Log) -> None:
        self._live, self._plan, self._log = scored.live, scored.plan, log
        self._record = record_of(scored.live.card)
        self._past_days = {day[0]: day for day in self._record["days"][:-1] if day[0] != UNDATED}
        least = np.finfo(float).eps if scored.plan.outcome.weight else LEAST_DISPERSION
        self._dispersion = max(_dispersion([day.scores for day in scored.days.values()]), least)

    def can_judge(self, stretch: Stretch) -> bool:
        clicks = max(stretch.scores.total(1, 0), _predicted(stretch.scores))
        return clicks >= FEWEST_CLICKS * self._dispersion

    def fault(self, stretch: Stretch, among: int) -> Fault | None:
        """`among` stretches are judged, and each gets its share of the false alarms."""
        return (
            self._emptied_field(stretch)
            or self._lost_ranking(stretch.scores, _errors(FALSE_ALARMS / among))
            or self._moved_level(stretch, among)
        )

    def _emptied_field(self, stretch: Stretch) -> Fault | None:
        if len(stretch.days) == 1 and stretch.days <= self._past_days.keys():
            return None  # The field may have come in after that day.
        shares = stretch.missing / stretch.scores.rows
        for field, share in zip(self._live.recipe.fields, shares, strict=True):
            before = self._live.card["fields"][field.name]["missing"]
            if share - before >= EMPTIED and self._is_meant_to_be_used(field.name):
                return Fault(
                    f"it cannot rank by {field.name}, which is missing in {share:.0%} of the rows, "
                    f"and was in {before:.0%} of its own"
                )
        return None

    def _is_meant_to_be_used(self, name: str) -> bool:
        recipe = self._plan.recipe
        return bool(recipe.field(name)) or recipe.ignored.get(self._log.find(name) or "") == EMPTY

    def _lost_ranking(self, scores: Scores, errors: float) -> Fault | None:
        """Its scores say how well these rows can be ranked, and its record if it overrates that."""
        measured = figures_of(scores)
        auc, error = measured["auc"], measured["auc_se"]
        if error is None or scores.total(1, 0) < FEWEST_CLICKS * self._dispersion:
            return None
        references = [(_expected_auc(scores), 0.0), *filter(None, [self._record["auc"]])]
        for usual, usual_error in references:
            kept_skill = auc - 0.5 >= SKILL_KEPT * (usual - 0.5)
            if kept_skill or usual - auc <= errors * math.hypot(error, usual_error):
                return None
        return Fault(
            f"it no longer ranks the rows: its AUC is {auc:.3f} (standard error {error:.3f}), "
            f"where {min(usual for usual, _ in references):.3f} was to be expected"
        )

    def _moved_level(self, stretch: Stretch, among: int) -> Fault | None:
        clicks, predicted = stretch.scores.total(1, 0), _predicted(stretch.scores)
        own_clicks, own_impressions = self._own_rows(stretch)
        usual = stretch.scores.total(1, 1) * own_clicks / own_impressions
        shift = _least_shift(clicks, predicted, usual, self._dispersion)
        errors = _errors((FALSE_FALLS if clicks < predicted else FALSE_ALARMS / 2) / among)
        allowed = self._plan.options.max_shift
        surprise = min(
            _surprise(clicks, expected, own_clicks, allowed, self._dispersion)
            for expected in (predicted, usual)
        )
        if shift <= allowed or surprise <= errors:
            return None
        return Fault(
            f"the level has moved: there are {clicks:,.0f} clicks, where it predicts "
            f"{predicted:,.0f} and the rate of its own latest rows gives {usual:,.0f}",
            shift=shift if shift < math.inf else None,
        )

    def _own_rows(self, stretch: Stretch) -> tuple[float, float]:
        """The clicks and impressions of its latest rows, or of these very days if it learnt them.

        An hour is held against its last hour and a day against its last day, for rates have a
        daily cycle.
        """
        periods = [self._past_days[day] for day in stretch.days if day in self._past_days]
        if len(periods) < len(stretch.days) or not any(period[1] for period in periods):
            hours = HOURS_A_DAY if UNDATED in stretch.hours else len(stretch.hours)
            periods += latest(self._record["hours"], hours)
        return _totals(periods)


def _totals(periods: list[Period]) -> tuple[float, float]:
    return sum(period[1] for period in periods), sum(period[2] for period in periods)


def _surprise(
    clicks: float, expected: float, known_from: float, max_shift: float, dispersion: float = 1
) -> float:
    """In standard errors, by Poisson's deviance. `expected` rests on `known_from` clicks."""
    if not (expected and known_from):
        return 0.0
    deviance = 2 * (expected - clicks + (clicks and clicks * math.log(clicks / expected)))
    wobble = WOBBLE * math.log1p(max_shift)
    variance = dispersion + min(clicks, expected) * (1 / known_from + wobble**2)
    return math.sqrt(max(deviance, 0) / variance)


def _predicted(scores: Scores) -> float:
    return scores.total(scores.probabilities, scores.probabilities)


def _errors(chance: float) -> float:
    return NormalDist().inv_cdf(1 - chance)


def _least_shift(clicks: float, predicted: float, usual: float, dispersion: float) -> float:
    """The `--max-shift` that lets these clicks through.

    Between the two, the mix has moved the rate as predicted, only less far: a young version
    overrates the ads that it picks. That earns the allowance twice, which is still not a halving.
    """
    is_between = min(predicted, usual) < clicks < max(predicted, usual)
    from_predicted, from_usual = (_ratio(clicks, each, dispersion) for each in (predicted, usual))
    return min(math.sqrt(from_predicted) if is_between else from_predicted, from_usual) - 1


def _ratio(clicks: float, expected: float, dispersion: float = 1) -> float:
    """The larger over the smaller, less the standard error of the clicks."""
    if not (clicks and expected):
        return math.inf
    return max(clicks / expected, expected / clicks) / (1 + math.sqrt(dispersion / clicks))


def _dispersion(days: list[Scores]) -> float:
    """The variance of a count of clicks over its mean: about 1, unless rows are weighted."""
    squares = 0.0
    for day in filter(_predicted, days):
        fitted = day.probabilities * day.total(1, 0) / _predicted(day)
        factors = np.array([(1 - fitted) ** 2, -2 * fitted * (1 - fitted), fitted**2])
        squares += float((factors * day.sums[2:]).sum())
    return squares / (sum(day.total(1, 0) for day in days) or 1)


def _expected_auc(scores: Scores) -> float:
    """The AUC that these rows would give if their scores were their true probabilities."""
    clicks = scores.trials * scores.probabilities
    return float(figures_of(Scores.of(scores.probabilities, clicks, scores.trials - clicks))["auc"])


def _date(hour: int) -> datetime | None:
    """None for rows without a time, or with seconds from their log's own start."""
    is_date = EARLIEST_EPOCH <= hour * HOUR < datetime(9999, 1, 1, tzinfo=UTC).timestamp()
    return datetime.fromtimestamp(hour * HOUR, UTC) if is_date else None


def _when(day: Stretch) -> str:
    (start,) = day.days
    if date := _date(start):
        return f"on {date:%Y-%m-%d}, "
    return "" if start == UNDATED else f"on day {start // HOURS_A_DAY}, "
