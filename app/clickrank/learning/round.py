"""One round: from a version and the log to its child. Nothing here writes to a store."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from clickrank.columns import Kind, canonical
from clickrank.errors import OptionError
from clickrank.features.recipe import Recipe
from clickrank.feedback.description import Description
from clickrank.feedback.join import JoinResult, check_impressions, join
from clickrank.feedback.journal import BATCH_SECONDS
from clickrank.feedback.options import MICROSECONDS, Backlog, JoinOptions, moment_text
from clickrank.feedback.rows import LABEL
from clickrank.feedback.segments import find_segments, segment_sizes
from clickrank.learning.bookmark import Bookmark
from clickrank.learning.lost_clicks import NOTE, count_lost_clicks
from clickrank.learning.options import LearnOptions
from clickrank.learning.scratch import scratch_rows
from clickrank.logs import Log, open_log
from clickrank.model.batches import score, wanted
from clickrank.model.manifest import new_version
from clickrank.model.model import Model
from clickrank.training.candidate import Candidate
from clickrank.training.options import Declared, Options
from clickrank.training.progress import Progress
from clickrank.training.train import Live, Trained, train
from clickrank.training.validation.gate import Verdict

CLICKS_TO_JUDGE = 100
"""Expected ones, not observed: a log that lost its clicks must be judged, not waited on."""
REFIT_SECONDS = 28 * 86_400
WRITING_SECONDS = 10 * BATCH_SECONDS
"""What a server stamped before now is in its log this much later."""
IGNORED = "--ignore"
"""The reason that a recipe gives for a column which the user left out."""


@dataclass(frozen=True)
class Parent:
    model: Model
    ledger: pa.Table
    bookmark: Bookmark


@dataclass(frozen=True)
class Round:
    joined: JoinResult
    expected_clicks: float = 0.0
    """By the parent, in the joined rows."""
    verdict: Verdict | None = None
    """None while there is too little to judge."""
    child: Trained | None = None


def run_round(
    folder: Path, parent: Parent, options: LearnOptions, progress: Progress, now: float
) -> Round:
    """Learn the requests whose window for clicks had closed by `now`."""
    time.sleep(min(max(now + WRITING_SECONDS - time.time(), 0), WRITING_SECONDS))
    with scratch_rows() as path:
        joined, bookmark = _join_unlearnt(folder, path, parent, options, now)
        if not joined.rows:
            return Round(joined)
        with open_log([str(path)]) as log:
            model, clicks = parent.model, joined.events.clicks
            expected = sum(log.read(wanted(model.recipe), lambda b: float(score(model, b).sum())))
            if max(expected, clicks) >= CLICKS_TO_JUDGE and not options.assume_shown:
                check_impressions(folder, joined.events)
            if expected < CLICKS_TO_JUDGE:
                return Round(joined, expected)
            if not 0 < clicks < joined.rows:
                fault = f"the rows have {clicks:,} clicks where {expected:,.0f} were expected"
                return Round(joined, expected, Verdict(False, fault))
            live = Live(model, parent.ledger)
            trained = train(log, _training_options(log, model, options), live, progress)
        if not options.refit:
            trained = _noting_lost_clicks(trained, folder, parent, options.window, path.parent)
    ignored = _ignored(model.recipe, options)
    return Round(joined, expected, trained.verdict, _marked(trained, bookmark, ignored))


def skipping(parent: Parent, bookmark: Bookmark) -> Candidate:
    """The parent's weights under a new name, with a later bookmark."""
    card = parent.model.card.copy()
    card.pop("held", None)
    card["parent"] = parent.model.version
    card["notes"] = [
        f"It has its parent's weights, and counts the log until {bookmark.text} as learnt."
    ]
    model = replace(parent.model, version=new_version(), card=bookmark.written_in(card))
    return Candidate(model, parent.ledger, Verdict(True, "it has the weights of the live version"))


def check_ignored(model: Model, options: LearnOptions) -> None:
    read = [name for name in options.ignore if model.recipe.field(name)]
    if read and not options.refit:
        raise OptionError(
            f"--ignore: version {model.version} reads {', '.join(read)}, and resuming keeps its "
            "fields: add --refit once."
        )


def _join_unlearnt(
    folder: Path, path: Path, parent: Parent, options: LearnOptions, now: float
) -> tuple[JoinResult, Bookmark]:
    """The rows, and the bookmark of a version that has learnt them."""
    backlog_of = partial(parent.bookmark.backlog, window=options.window)
    sizes = segment_sizes(folder)
    while True:
        joined = _join(folder, path, parent, backlog_of(sizes), options, now)
        read, sizes = sizes, segment_sizes(folder)
        # An old segment that came in meanwhile may have been read without its start.
        if backlog_of(sizes).since >= backlog_of(read).since:
            return joined, parent.bookmark.after(joined.reached, read, joined.taken)


def _join(
    folder: Path, path: Path, parent: Parent, backlog: Backlog, options: LearnOptions, now: float
) -> JoinResult:
    since, recipe = parent.bookmark.until, parent.model.recipe
    if options.refit:
        recent = find_segments(folder)[-1].start - REFIT_SECONDS
        since = min(backlog.since, max(round(recent * MICROSECONDS), 0))
        backlog = Backlog(since, {})
    closed = round((now - options.window) * MICROSECONDS)
    asked = JoinOptions(
        since=moment_text(since),
        until=moment_text(max(closed, since + 1)),
        window=options.window,
        assume_shown=options.assume_shown,
        # The gate scores the parent on these rows, so its own fields stay in them.
        ignore=tuple(name for name in _ignored(recipe, options) if not recipe.field(name)),
        skipped=parent.bookmark.skipped,
        backlog=backlog,
        audit=False,
    )
    return join(folder, path, asked, Description.of(parent.model))


def _ignored(recipe: Recipe, options: LearnOptions) -> list[str]:
    inherited = (name for name, reason in recipe.ignored.items() if reason == IGNORED)
    return list({canonical(name): name for name in (*options.ignore, *inherited)}.values())


def _training_options(log: Log, model: Model, options: LearnOptions) -> Options:
    gated = Options(gate=True, max_shift=options.max_shift, half_life=options.half_life)
    if not options.refit:
        return replace(gated, resume=True, known_new=True)
    before, declared = model.card["options"], _declared(log, model.recipe, options)
    return replace(gated, declared=declared, l1=before["l1"], max_features=before["max_features"])


def _declared(log: Log, recipe: Recipe, options: LearnOptions) -> Declared:
    """A refit keeps the roles of the parent's fields, and their kinds. Numbers may become ids."""
    ignore = tuple(filter(None, map(log.find, options.ignore)))
    kept = {field.name: field.kind for field in recipe.fields if field.name not in ignore}
    roles = (
        role if role in kept else None for role in (recipe.ad_id, recipe.time, recipe.position)
    )
    categories, texts, lists, vectors = (
        tuple(name for name in kept if kept[name] is kind)
        for kind in (Kind.CATEGORY, Kind.TEXT, Kind.LIST, Kind.VECTOR)
    )
    ad_id, time_field, position = roles
    declared = Declared(LABEL, ad_id, time_field, position, recipe.time_zone, categories)
    return replace(declared, ignore=ignore, text=texts, lists=lists, vectors=vectors)


def _noting_lost_clicks(
    trained: Trained, folder: Path, parent: Parent, window: float, scratch: Path
) -> Trained:
    lost = count_lost_clicks(parent.bookmark, segment_sizes(folder), window, scratch)
    card = trained.model.card.copy()
    card["notes"] = [*card["notes"], *([NOTE.format(lost)] if lost else [])]
    return replace(trained, model=replace(trained.model, card=card))


def _marked(trained: Trained, bookmark: Bookmark, ignored: list[str]) -> Trained:
    """With what later rounds must know: how far it has learnt, and what stays out."""
    model = trained.model
    recipe = model.recipe.replace(ignored=model.recipe.ignored | dict.fromkeys(ignored, IGNORED))
    return replace(
        trained, model=replace(model, recipe=recipe, card=bookmark.written_in(model.card))
    )
