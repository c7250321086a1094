"""The loop: a round on the live version, then publishing and tidying up."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from clickrank.errors import ClickrankError, LogError, OptionError, TransientError
from clickrank.feedback.options import MICROSECONDS, JoinOptions, Stretch, moment_text, parse_moment
from clickrank.feedback.segments import CLOCK_SKEW, find_segments, segment_sizes
from clickrank.learning.bookmark import Bookmark
from clickrank.learning.options import LearnOptions
from clickrank.learning.recovery import UnknownBookmarkError, find_bookmark
from clickrank.learning.retention import as_held, delete_learnt_log, discard_superseded
from clickrank.learning.round import Parent, Round, check_ignored, run_round, skipping
from clickrank.model.ledger import read_ledger
from clickrank.model.manifest import MANIFEST, parse_manifest
from clickrank.model.model import Model
from clickrank.store import Store
from clickrank.store.trial import Arm
from clickrank.training.candidate import Candidate
from clickrank.training.progress import Progress
from clickrank.training.publishing import publish
from clickrank.training.train import SILENT, Trained

REFIT_IN_TRIAL = (
    "--refit would replace the two models that the trial compares: leave it out, or first end the "
    "trial with `clickrank promote VERSION` or `clickrank rollback`."
)


class NoLogError(LogError):
    """A folder that no server has made yet."""


class Status(StrEnum):
    LEARNT = "learnt"
    SKIPPED = "skipped"
    WAITING = "waiting"
    PAUSED = "paused"
    HELD = "held"
    OVERTAKEN = "overtaken"
    """The live version changed during the round."""
    FAILED = "failed"
    """Only of a trial's arm, whose faults must not stop the live one from learning."""


@dataclass(frozen=True)
class Turn:
    """What one turn of the loop came to."""

    status: Status
    version: str | None
    """The one that it published. With nothing to learn, the live one."""
    is_live: bool
    learnt_until: str | None
    """Of the version that it left live."""
    round: Round | None = None
    fault: str | None = None
    trial: "Turn | None" = None
    """The trial arm's turn, in which "live" means that the arm serves it."""

    @property
    def statuses(self) -> set[Status]:
        return {self.status, self.trial.status} if self.trial else {self.status}


class Loop:
    """`skip_until` and `refit` apply until they have made a version live, and not again."""

    def __init__(
        self, folder: Path, store: Store, options: LearnOptions, progress: Progress = SILENT
    ) -> None:
        options.check()
        self._folder, self._store, self._options, self._progress = folder, store, options, progress
        self._skip_until = (
            _past_moment(options.skip_until) if options.skip_until is not None else None
        )
        self._bookmarks: dict[Arm, dict[str, Bookmark]] = {}

    def turn(self, unattended: bool = False) -> Turn:
        """After a rollback an `unattended` turn does nothing, and any other ends that pause."""
        pointer, now = self._store.pointer(), time.time()
        model = self._store.load(pointer.live)
        if not self._folder.is_dir():
            raise NoLogError(f"{self._folder}: is no folder: name the folder of serve --log-dir.")
        if pointer.trial and self._options.refit:
            raise OptionError(REFIT_IN_TRIAL)
        check_ignored(model, self._options)
        if pointer.is_rolled_back and unattended and self._skip_until is None:
            return Turn(Status.PAUSED, model.version, True, model.card.get("learnt_until"))
        self._store.check_writable()
        turn = self._advance("live", model, now)
        if pointer.is_rolled_back and turn.status in (Status.WAITING, Status.HELD):
            self._store.promote_if(model.version, model.version, "live")
        if pointer.trial:
            turn = replace(turn, trial=self._advance_trial(pointer.trial.version, model, now))
        if Status.OVERTAKEN not in turn.statuses:
            self._skip_until = None
        self._tidy(turn.statuses)
        return turn

    def _advance_trial(self, version: str, live: Model, now: float) -> Turn:
        """A new version may start far back in the log, before stretches known to be bad."""
        skipped = (Bookmark.of(live.card) or Bookmark()).skipped
        try:
            model = self._store.load(version)
            check_ignored(model, self._options)
            return self._advance("trial", model, now, skipped)
        except TransientError:
            raise
        except ClickrankError as error:
            return Turn(Status.FAILED, version, False, None, fault=str(error))

    def _advance(
        self, arm: Arm, model: Model, now: float, skipped: tuple[Stretch, ...] = ()
    ) -> Turn:
        """Both arms have one `now`, so that neither learns rows which the other has not."""
        if self._skip_until is not None:
            return self._skip(arm, model, self._skip_until)
        if not find_segments(self._folder):
            return Turn(Status.WAITING, model.version, True, model.card.get("learnt_until"))
        parent = self._parent(model, self._bookmark(arm, model).passing_over(skipped))
        made = run_round(self._folder, parent, self._options, self._progress, now)
        if made.verdict is None:
            return Turn(Status.WAITING, model.version, True, parent.bookmark.text, made)
        if made.child is None:
            return Turn(Status.HELD, None, False, parent.bookmark.text, made)
        turn = replace(self._publish(arm, made.child, parent), round=made)
        if turn.is_live:
            self._options = replace(self._options, refit=False)
        return turn

    def _skip(self, arm: Arm, model: Model, until: int) -> Turn:
        try:
            before = self._bookmark(arm, model)
            after = before.skipping(until)
        except UnknownBookmarkError:
            before, after = Bookmark(), Bookmark(until)
        if until <= before.backlog(segment_sizes(self._folder), self._options.window).since:
            return Turn(Status.WAITING, model.version, True, before.text)
        child = skipping(self._parent(model, before), after)
        return self._promote(arm, child, model, Status.SKIPPED)

    def _publish(self, arm: Arm, child: Trained, parent: Parent) -> Turn:
        if child.verdict and child.verdict.passed:
            return self._promote(arm, child, parent.model, Status.LEARNT)
        publish(as_held(child), self._store, parent.model.version, promote=False)
        return Turn(Status.HELD, child.model.version, False, parent.bookmark.text)

    def _promote(self, arm: Arm, child: Trained | Candidate, parent: Model, done: Status) -> Turn:
        is_live = publish(child, self._store, parent.version, promote=True, arm=arm)
        left = child.model if is_live else self._store.load(self._store.pointer().serving.get(arm))
        status = done if is_live else Status.OVERTAKEN
        return Turn(status, child.model.version, is_live, left.card.get("learnt_until"))

    def _tidy(self, statuses: set[Status]) -> None:
        """Only a promotion prunes, so that held rounds push no good version out."""
        if Status.HELD in statuses:
            discard_superseded(self._store)
        if statuses & {Status.LEARNT, Status.SKIPPED}:
            self._store.prune(self._options.keep, spread=True)
        if self._options.keep_days is not None:
            delete_learnt_log(
                self._folder, self._store, self._options.keep_days, self._options.window
            )

    def _parent(self, model: Model, bookmark: Bookmark) -> Parent:
        return Parent(model, read_ledger(self._store.folder(model.version)), bookmark)

    def _bookmark(self, arm: Arm, model: Model) -> Bookmark:
        """Remembered, since recovering one reads the whole log."""
        version, options = model.version, self._options
        if version not in self._bookmarks.get(arm, ()):
            manifest = (self._store.folder(version) / MANIFEST).read_bytes()
            created = parse_manifest(manifest, version)["created"]
            before = JoinOptions(
                None, created, options.window, True, options.assume_shown, audit=False
            )
            self._bookmarks[arm] = {version: find_bookmark(self._folder, model, before)}
        return self._bookmarks[arm][version]


def _past_moment(text: str) -> int:
    """A mistyped year would stop all learning."""
    moment, now = parse_moment(text, "--skip-until"), time.time()
    if moment > (now + CLOCK_SKEW) * MICROSECONDS:
        raise OptionError(
            f"--skip-until is {text}, which is still to come: give a time up to "
            f"{moment_text(int(now) * MICROSECONDS)}."
        )
    return moment
