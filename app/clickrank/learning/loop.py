"""The loop: a round on the live version, then publishing and tidying up."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from clickrank.errors import LogError, OptionError
from clickrank.feedback.options import MICROSECONDS, JoinOptions, moment_text, parse_moment
from clickrank.feedback.segments import CLOCK_SKEW, find_segments
from clickrank.learning.bookmark import Bookmark
from clickrank.learning.options import LearnOptions
from clickrank.learning.recovery import UnknownBookmarkError, find_bookmark
from clickrank.learning.retention import as_held, delete_learnt_log, discard_superseded
from clickrank.learning.round import Parent, Round, check_ignored, run_round, skipping
from clickrank.model.ledger import read_ledger
from clickrank.model.manifest import MANIFEST, parse_manifest
from clickrank.model.model import Model
from clickrank.store import Store
from clickrank.training.progress import Progress
from clickrank.training.publishing import publish
from clickrank.training.train import SILENT, Trained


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
        self._bookmarks: dict[str, Bookmark] = {}

    def turn(self, unattended: bool = False) -> Turn:
        """After a rollback an `unattended` turn does nothing, and any other ends that pause."""
        model = self._store.load()
        if not self._folder.is_dir():
            raise NoLogError(f"{self._folder}: is no folder: name the folder of serve --log-dir.")
        check_ignored(model, self._options)
        is_rolled_back = self._store.is_rolled_back()
        if is_rolled_back and unattended and self._skip_until is None:
            return Turn(Status.PAUSED, model.version, True, model.card.get("learnt_until"))
        self._store.check_writable()
        turn = (
            self._learn(model) if self._skip_until is None else self._skip(model, self._skip_until)
        )
        if is_rolled_back and turn.status in (Status.WAITING, Status.HELD):
            self._store.promote_if(model.version, model.version)
        self._tidy(turn.status)
        return turn

    def _learn(self, model: Model) -> Turn:
        if not find_segments(self._folder):
            return Turn(Status.WAITING, model.version, True, model.card.get("learnt_until"))
        parent = self._parent(model, self._bookmark(model))
        made = run_round(self._folder, parent, self._options, self._progress)
        if made.verdict is None:
            return Turn(Status.WAITING, model.version, True, parent.bookmark.text, made)
        if made.child is None:
            return Turn(Status.HELD, None, False, parent.bookmark.text, made)
        turn = replace(self._publish(made.child, parent), round=made)
        if turn.is_live:
            self._options = replace(self._options, refit=False)
        return turn

    def _skip(self, model: Model, until: int) -> Turn:
        try:
            before = self._bookmark(model)
            after = Bookmark(until, (*before.skipped, (before.until, until)))
        except UnknownBookmarkError:
            before, after = Bookmark(), Bookmark(until)
        if until <= before.until:
            turn = Turn(Status.WAITING, model.version, True, before.text)
        else:
            child = skipping(self._parent(model, before), after)
            is_live = publish(child, self._store, model.version, promote=True)
            turn = self._outcome(child.model, is_live, Status.SKIPPED)
        if turn.is_live:
            self._skip_until = None
        return turn

    def _publish(self, child: Trained, parent: Parent) -> Turn:
        version, expected = child.model.version, parent.model.version
        if not (child.verdict and child.verdict.passed):
            publish(as_held(child), self._store, expected, promote=False)
            return Turn(Status.HELD, version, False, parent.bookmark.text)
        is_live = publish(child, self._store, expected, promote=True)
        return self._outcome(child.model, is_live, Status.LEARNT)

    def _outcome(self, model: Model, is_live: bool, success: Status) -> Turn:
        until = (model if is_live else self._store.load()).card.get("learnt_until")
        return Turn(success if is_live else Status.OVERTAKEN, model.version, is_live, until)

    def _tidy(self, status: Status) -> None:
        """Only a promotion prunes, so that held rounds push no good version out."""
        if status is Status.HELD:
            discard_superseded(self._store)
        if status in (Status.LEARNT, Status.SKIPPED):
            self._store.prune(self._options.keep, spread=True)
        if self._options.keep_days is not None:
            delete_learnt_log(self._folder, self._store, self._options.keep_days)

    def _parent(self, model: Model, bookmark: Bookmark) -> Parent:
        return Parent(model, read_ledger(self._store.folder(model.version)), bookmark)

    def _bookmark(self, model: Model) -> Bookmark:
        """Remembered, since recovering one reads the whole log."""
        version, options = model.version, self._options
        if version not in self._bookmarks:
            manifest = (self._store.folder(version) / MANIFEST).read_bytes()
            created = parse_manifest(manifest, version)["created"]
            before = JoinOptions(
                None, created, options.window, True, options.assume_shown, audit=False
            )
            self._bookmarks = {version: find_bookmark(self._folder, model, before)}
        return self._bookmarks[version]


def _past_moment(text: str) -> int:
    """A mistyped year would stop all learning."""
    moment, now = parse_moment(text, "--skip-until"), time.time()
    if moment > (now + CLOCK_SKEW) * MICROSECONDS:
        raise OptionError(
            f"--skip-until is {text}, which is still to come: give a time up to "
            f"{moment_text(int(now) * MICROSECONDS)}."
        )
    return moment
