"""Scoring a log with a version, or with two side by side, in memory that the log does not set."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import numpy as np

from clickrank.columns import Kind
from clickrank.compiled import Array
from clickrank.errors import LogError, OptionError
from clickrank.evaluation.figures import Figures, Ratio, figures_of, loss_difference
from clickrank.evaluation.groups import Groups
from clickrank.evaluation.scores import LEAST_NEGATIVE_RATE, Floats, Scores, ScoreTally, outcomes
from clickrank.evaluation.slices import Slicing
from clickrank.features.encoder import texts_of
from clickrank.features.recipe import Field
from clickrank.logs import Batch, Log, Outcome, ReadSchema, find_label
from clickrank.model.batches import wanted
from clickrank.model.lineage import has_learnt, recognised, signatures
from clickrank.model.model import Model

SLICING_ROWS = 100_000

Listener = Callable[[Floats, Floats, Floats], object]
"""Is given each batch's probabilities, clicks and misses, in the order of the log."""


@dataclass(frozen=True)
class EvaluateOptions:
    label: str | None = None
    impressions: str | None = None
    weight: str | None = None
    negative_rate: float = 1.0
    group: str | None = None
    by: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not LEAST_NEGATIVE_RATE <= self.negative_rate <= 1:
            raise OptionError("--negative-rate is the share of non-clicks kept: from 1e-9 to 1.")

    def outcome(self, log: Log, model: Model) -> Outcome:
        label = find_label(log, self.label or log.find(model.recipe.label))
        return Outcome(label, self.impressions, self.weight)


def evaluate(
    log: Log, model: Model, options: EvaluateOptions, listener: Listener | None = None
) -> Figures:
    """The model's figures on this log. `learnt` tells whether it was trained on these rows."""
    with TemporaryDirectory(prefix="clickrank-") as folder:
        evaluation = _Evaluation(log, model, options, Path(folder))
        for scored in log.read(evaluation.wanted, evaluation.score):
            evaluation.add(scored)
            if listener:
                listener(*scored.rows)
        return evaluation.figures()


def compare(log: Log, model: Model, other: Model, options: EvaluateOptions) -> Figures:
    """The model's figures, the other's under `against`, and the paired difference in log loss.

    Each reads the log for itself, since their recipes may give one column different kinds.
    """
    difference = Ratio.of(np.empty(0), np.empty(0))
    with TemporaryFile() as waiting:

        def pair(probabilities: Floats, clicks: Floats, misses: Floats) -> None:
            nonlocal difference
            others = np.frombuffer(waiting.read(probabilities.nbytes))
            if len(others) == len(probabilities):
                difference += loss_difference(probabilities, others, clicks, misses)

        against = evaluate(log, other, options, lambda scores, *_: waiting.write(scores.tobytes()))
        waiting.seek(0)
        own = evaluate(log, model, options, pair)
    if own["rows"] != against["rows"]:
        raise LogError("the two versions skip different bad rows: mend or remove those rows.")
    entries = difference.estimate().entries("log_loss_difference", lowest=-np.inf)
    return own | entries | {"against": against}


@dataclass(frozen=True)
class _Scored:
    rows: tuple[Floats, Floats, Floats]
    """Probabilities, clicks and misses."""
    scores: Scores
    group_codes: Array | None
    slice_sums: list[Floats]
    matches: Array
    skipped: Counter[str]


class _Evaluation:
    """One pass over a log: `score` runs on the reader's threads, and `add` in order."""

    def __init__(self, log: Log, model: Model, options: EvaluateOptions, folder: Path) -> None:
        self.log, self.model, self.negative_rate = log, model, options.negative_rate
        self.group = _field(log, model, options.group, "--group") if options.group else None
        sliced = [_slice_field(log, model, name) for name in options.by]
        self.wanted = _with_fields(
            wanted(model.recipe, options.outcome(log, model)),
            [*sliced, *filter(None, [self.group])],
        )
        self.slicings = self._slicings(sliced)
        self.slice_sums = [np.zeros((1, 1)) for _ in sliced]
        self.groups = Groups(folder, log.estimated_rows) if self.group else None
        self.tally = ScoreTally()
        self.matches = np.empty(0, np.uint64)
        self.skipped: Counter[str] = Counter()

    def score(self, batch: Batch) -> _Scored:
        cells = self.model.encoder.cells(batch.columns, len(batch))
        clicks, misses = outcomes(batch.clicks, batch.trials, self.negative_rate)
        rows = self.model.probabilities(cells), clicks, misses
        _, marks = signatures(self.model.encoder, cells, batch.clicks, batch.trials)
        return _Scored(
            rows=rows,
            scores=Scores.of(*rows),
            group_codes=_group_codes(self.group, batch) if self.group else None,
            slice_sums=[by.sums(batch.columns[by.field.name], *rows) for by in self.slicings],
            matches=recognised(self.model, marks),
            skipped=batch.skipped,
        )

    def add(self, scored: _Scored) -> None:
        self.tally.add(scored.scores)
        self.slice_sums = list(map(np.add, self.slice_sums, scored.slice_sums))
        self.matches = np.union1d(self.matches, scored.matches)
        self.skipped += scored.skipped
        if self.groups and scored.group_codes is not None:
            self.groups.add(scored.group_codes, *scored.rows)

    def figures(self) -> Figures:
        scores = self.tally.total()
        if not scores.trials.any():
            raise LogError("the log has no impressions to evaluate: give a file with some rows.")
        sums = zip(self.slicings, self.slice_sums, strict=True)
        slices = {slicing.field.name: slicing.figures(sums) for slicing, sums in sums}
        return {
            "version": self.model.version,
            "learnt": has_learnt(self.model, self.log.inputs(), self.matches),
            "skipped": dict(self.skipped),
            **figures_of(scores),
            **(self.groups.figures() if self.groups else {}),
            **({"slices": slices} if slices else {}),
        }

    def _slicings(self, fields: list[Field]) -> list[Slicing]:
        if not fields:
            return []
        sample = self.log.sample(self.wanted, SLICING_ROWS)
        return [Slicing.of(field, sample.columns[field.name]) for field in fields]


def _field(log: Log, model: Model, name: str, option: str) -> Field:
    """The column as the model reads it, or else as a category."""
    column = log.find(name)
    if column is None:
        raise OptionError(f"{option} names {name!r}, but the columns are: {', '.join(log.columns)}")
    return model.recipe.field(column) or Field(name=column, kind=Kind.CATEGORY)


def _slice_field(log: Log, model: Model, name: str) -> Field:
    field = _field(log, model, name, "--by")
    if model.recipe.field(name):
        return field
    profile = log.profile()[field.name]
    may_be_ids = profile.kind is Kind.NUMBER and profile.whole
    return field if may_be_ids else Field(name=field.name, kind=profile.kind)


def _with_fields(wanted: ReadSchema, fields: list[Field]) -> ReadSchema:
    return replace(wanted, kinds={**wanted.kinds, **{field.name: field.kind for field in fields}})


def _group_codes(field: Field, batch: Batch) -> Array:
    """A hash of each row's group; 0 where it is missing."""
    column = batch.columns[field.name]
    if field.is_text:
        return texts_of(field, column).codes()
    return np.where(np.isnan(column), np.uint64(0), ~column.view(np.uint64))
