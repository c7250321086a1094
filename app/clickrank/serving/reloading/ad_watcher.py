"""Watches the file of ads, and keeps a copy of the last good one.

A new version has to encode the table anew, and a replacement for a dead worker has to read it.
Both use the copy if the file has gone bad meanwhile.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from clickrank.errors import LogError
from clickrank.model.model import Model
from clickrank.serving.ads.table import AdTable

Stamp = tuple[int, int, int] | None


class AdWatcher:
    def __init__(self, path: Path, shared_folder: Path, for_journal: bool) -> None:
        self._path, self._for_journal = path, for_journal
        self._good = shared_folder / f"good-{path.name}"
        self._seen: Stamp = None
        self._tried: Stamp = None

    def has_changed(self) -> bool:
        """A file must be the same at two looks in a row, so as not to be read half written."""
        previous, self._seen = self._seen, self._stamp()
        return self._seen == previous and self._seen != self._tried

    def reload(self, model: Model) -> AdTable:
        self._tried = self._stamp()
        draft = self._good.with_name(f"{os.getpid()}-{self._path.name}")
        try:
            shutil.copyfile(self._path, draft)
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
        return self.reload(model)

    def _read(self, copy: Path, model: Model) -> AdTable:
        from clickrank.serving.ads.reader import (
            read_ads,  # Only a server with ads needs the reader.
        )

        try:
            return read_ads(copy, model, self._for_journal)
        except ValueError as error:
            raise LogError(str(error).replace(str(copy), str(self._path))) from None

    def _stamp(self) -> Stamp:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns
