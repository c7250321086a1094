"""Watches the file of ads, and keeps a copy of the last good one.

A new version has to encode the table anew, and a replacement for a dead worker has to read it.
Both use the copy if the file has gone bad meanwhile.
"""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from clickrank.errors import LogError
from clickrank.model.model import Model
from clickrank.serving.ads.table import AdTable
from clickrank.serving.reloading.writes import Writes

Stamp = tuple[int, int, int] | None
STILL_SECONDS = 1.0


class AdWatcher:
    def __init__(self, path: Path, shared_folder: Path, for_journal: bool) -> None:
        self._path, self._for_journal = path, for_journal
        self._good = shared_folder / f"good-{path.name}"
        self._seen: Stamp = None
        self._seen_since = 0.0
        self._tried: Stamp = None
        self._writes = Writes(path)

    def has_changed(self) -> bool:
        """So as not to be read half written, a file must be closed, and hold still for a while."""
        self._look()
        if self._writes.are_unfinished():
            self._seen_since = time.monotonic()
            return False
        return self._seen != self._tried and time.monotonic() - self._seen_since >= STILL_SECONDS

    def reload(self, model: Model) -> AdTable:
        """The file as it was last seen. A copy during which it changed is thrown away."""
        self._tried = self._seen
        draft = self._good.with_name(f"{os.getpid()}-{self._path.name}")
        try:
            draft.parent.mkdir(mode=0o700, exist_ok=True)  # A cleaner may have removed it.
            shutil.copyfile(self._path, draft)
            if self._writes.are_unfinished() or self._stamp() != self._seen:
                raise LogError(f"{self._path} is being written: write it aside, then rename it.")
            table = self._read(draft, model)
            draft.replace(self._good)
        except OSError as error:
            raise LogError(f"{self._path} cannot be read as --ads: {error.strerror}.") from None
        finally:
            draft.unlink(missing_ok=True)
        return table

    def table(self, model: Model) -> AdTable:
        """The last good table if it suits this model, or else the file as it is now."""
        with suppress(LogError):
            if self._good.exists():
                return self._read(self._good, model)
        self._look()
        return self.reload(model)

    def copy_for(self, model: Model) -> AdTable:
        """The last good table for a second model, which must not move on to a newer file alone."""
        return self._read(self._good, model) if self._good.exists() else self.table(model)

    def _read(self, copy: Path, model: Model) -> AdTable:
        from clickrank.serving.ads.reader import (
            read_ads,  # Only a server with ads needs the reader.
        )

        try:
            return read_ads(copy, model, self._for_journal)
        except ValueError as error:
            raise LogError(str(error).replace(str(copy), str(self._path))) from None

    def _look(self) -> None:
        if (stamp := self._stamp()) != self._seen:
            self._seen, self._seen_since = stamp, time.monotonic()

    def _stamp(self) -> Stamp:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
