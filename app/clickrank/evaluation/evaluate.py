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
from clickrank.evaluation.novelty import SAMPLE_ROWS, Novelty
from clickrank.evaluation.scores import RunningScores, Scores, check_negative_rate, outcomes
from clickrank.evaluation.slices import Slicing
from clickrank.features.encoder import Cells
from clickrank.features.factors import Field
from clickrank.features.texts import texts_of
from clickrank.logs import Batch, Log, Outcome, find_impressions, find_label
from clickrank.model.batches import wanted
from clickrank.model.lineage import has_learnt, recognised, signatures
from clickrank.model.model import Model

SLICING_ROWS = 100_000

Listener = Callable[[Array, Array, Array], object]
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
        check_negative_rate(self.negative_rate)

    def outcome(self, log: Log, model: Model) -> Outcome:
        label = find_label(log, self.label or log.find(model.recipe.label))
        taken = [self.weight, *(field.name for field in model.recipe.fields), *model.recipe.ignored]
        return Outcome(label, self.impressions or find_impressions(log, label, taken), self.weight)


def evaluate(
    log: Log, model: Model, options: EvaluateOptions, listener: Listener | None = None
) -> Figures:
    """The model's figures on this log. `learnt` tells whether it was trained on these rows."""
    with TemporaryDirectory(prefix="clickrank-") as folder:
        evaluation = _Evaluation(log, model, options, Path(folder))
        for scored in log.read(evaluation.schema, evaluation.score):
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

        def pair(probabilities: Array, clicks: Array, misses: Array) -> None:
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
    rows: tuple[Array, Array, Array]
    """Probabilities, clicks and misses."""
    scores: Scores
    group_codes: Array | None
    slice_sums: list[Array]
    novelty_sums: Array | None
    matches: Array
    skipped: Counter[str]


class _Evaluation:
    """One pass over a log: `score` runs on the reader's threads, and `add` in order."""

    def __init__(self, log: Log, model: Model, options: EvaluateOptions, folder: Path) -> None:
        self.log, self.model, self.negative_rate = log, model, options.negative_rate
        self.group = _field(log, model, options.group, "--group") if options.group else None
        sliced = [_slice_field(log, model, name) for name in options.by]
        schema = wanted(model.recipe, options.outcome(log, model))
        more = {field.name: field.kind for field in [*sliced, self.group] if field}
        self.schema = replace(schema, kinds={**schema.kinds, **more})
        sample = log.sample(self.schema, SLICING_ROWS).columns if sliced else {}
        self.slicings = [Slicing.of(field, sample[field.name]) for field in sliced]
        self.slice_sums = [np.zeros((1, 1)) for _ in sliced]
        self.novelty = Novelty.of(model, self._sample_cells, model.card["figures"])
        self.novelty_sums = np.zeros((1, 1))
        self.groups = Groups(folder, log.estimated_rows) if self.group else None
        self.running = RunningScores()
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
            novelty_sums=self.novelty.sums(cells, *rows) if self.novelty else None,
            matches=recognised(self.model, marks),
            skipped=batch.skipped,
        )

    def add(self, scored: _Scored) -> None:
        self.running.add(scored.scores)
        self.slice_sums = list(map(np.add, self.slice_sums, scored.slice_sums))
        if scored.novelty_sums is not None:
            self.novelty_sums = self.novelty_sums + scored.novelty_sums
        self.matches = np.union1d(self.matches, scored.matches)
        self.skipped += scored.skipped
        if self.groups and scored.group_codes is not None:
            self.groups.add(scored.group_codes, *scored.rows)

    def figures(self) -> Figures:
        scores = self.running.total()
        if not scores.trials.any():
            raise LogError("the log has no impressions to evaluate: give a file with some rows.")
        sums = zip(self.slicings, self.slice_sums, strict=True)
        slices = {slicing.field.name: slicing.figures(sums) for slicing, sums in sums}
        return {
            "version": self.model.version,
            "learnt": has_learnt(self.model, self.log.inputs(), self.matches),
            "skipped": dict(self.skipped),
            **figures_of(scores),
            **(self.novelty.figures(self.novelty_sums) if self.novelty else {}),
            **(self.groups.figures() if self.groups else {}),
            **({"slices": slices} if slices else {}),
        }

    def _sample_cells(self) -> Cells:
        sample = self.log.sample(self.schema, SAMPLE_ROWS)
        return self.model.encoder.cells(sample.columns, len(sample))


def _field(log: Log, model: Model, name: str, option: str) -> Field:
    """The column as the model reads it, or else as a category."""
    column = log.find(name)
    if column is None:
        raise OptionError(f"{option} names {name!r}, but the columns are: {', '.join(log.columns)}")
    field = model.recipe.field(column) or Field(name=column, kind=Kind.CATEGORY)
    if field.kind is Kind.VECTOR:
        raise OptionError(f"{option} names {name!r}, which is a vector: name another column.")
    return field


def _slice_field(log: Log, model: Model, name: str) -> Field:
    field = _field(log, model, name, "--by")
    if model.recipe.field(name):
        return field
    profile = log.profile()[field.name]
    may_be_ids = profile.kind is Kind.NUMBER and profile.whole
    return field if may_be_ids else Field(name=field.name, kind=profile.kind)


def _group_codes(field: Field, batch: Batch) -> Array:
    """A hash of each row's group; 0 where it is missing."""
    column = batch.columns[field.name]
    if field.is_text:
        return texts_of(field, column).codes()
    return np.where(np.isnan(column), np.uint64(0), ~column.view(np.uint64))
