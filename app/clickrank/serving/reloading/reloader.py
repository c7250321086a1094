"""Keeps a worker on the live version, any trial, and the current table of ads.

Loading happens on a thread of its own, and ends in one assignment. A request reads `served` once,
so it has one version throughout. Whatever cannot be loaded leaves the live version serving.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clickrank.errors import ClickrankError, LogError, NoModelError, StoreError
from clickrank.model.model import Model
from clickrank.serving.ads.table import AdTable
from clickrank.serving.reloading.ad_watcher import AdWatcher
from clickrank.serving.reloading.announcements import announce, announced
from clickrank.serving.runtime import ModelRuntime
from clickrank.serving.settings import Settings
from clickrank.serving.trials import Split
from clickrank.store import open_store
from clickrank.store.pointer import Pointer
from clickrank.store.trial import Arm, Trial

SHORTEST_WAIT, LONGEST_WAIT = 1.0, 10.0
RETRY_FACTOR = 10
"""A refused version may be a copy in progress: it is tried again, after 10 times what it took."""

log = logging.getLogger(__name__)


class Served(NamedTuple):
    live: ModelRuntime
    trial: Trial | None
    tried: ModelRuntime | None
    """The trial's version, unless it was refused."""
    split: Split | None
    """In a trial, what answers requests."""


class ModelReloader:
    """`count` hears the name of each metric that rises. All workers have one `shared_folder`."""

    def __init__(
        self, settings: Settings, shared_folder: Path, count: Callable[[str], None]
    ) -> None:
        self._settings, self._folder, self._count = settings, shared_folder, count
        self._store = open_store(settings.store)
        self._ads = settings.ads and AdWatcher(settings.ads, shared_folder, bool(settings.log_dir))
        self._served: Served | None = None
        self._retries: dict[str, float] = {}
        """When to try again each version that was refused since the last was followed."""
        self._last_error = self._store_error = ""
        self._stopped = threading.Event()

    def current(self) -> ModelRuntime:
        """The live version."""
        return self.served().live

    def served(self) -> Served:
        if self._served is None:
            raise NoModelError(self._last_error)
        return self._served

    def start(self) -> None:
        """Load what there is, then follow. A pinned version or a table that is bad is an error."""
        if self._settings.version:
            self._swap(self._load(self._settings.version, "live"))
        else:
            self._follow_store(strict=True)
            self._fall_back()
        threading.Thread(target=self._follow, name="reloader", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        """One look at the store and at the table of ads."""
        if not self._settings.version:
            self._follow_store()
        if self._ads and self._served and self._ads.has_changed():
            self._reload_ads(self._ads, self._served)

    def _follow(self) -> None:
        while not self._stopped.wait(self._settings.poll_seconds):
            try:
                self.refresh()
            except Exception:
                log.exception("could not look for a new version")

    def _follow_store(self, strict: bool = False) -> None:
        pointer = self._pointer()
        if pointer is None or pointer.live is None:
            return
        trial, served = pointer.trial, self._served
        live = self._runtime(pointer.live, "live", strict) or (served and served.live)
        if live:
            self._swap(live, trial, self._runtime(trial.version, "trial") if trial else None)
        if self._loaded().keys() >= set(pointer.serving.values()):
            self._retries.clear()

    def _pointer(self) -> Pointer | None:
        try:
            pointer = self._store.pointer()
            if pointer.live is None and self._served is None:
                self._store.folder()  # Raises, saying what to do.
        except (StoreError, OSError) as error:
            if not isinstance(error, NoModelError):
                self._count("store_errors")
            if not self._store_error:
                log.warning("no live version to follow: %s", error)
            self._last_error = self._store_error = str(error)
            return None
        self._store_error = ""
        return pointer

    def _loaded(self) -> dict[str, ModelRuntime]:
        runtimes = (self._served.live, self._served.tried) if self._served else ()
        return {runtime.model.version: runtime for runtime in runtimes if runtime}

    def _runtime(self, version: str, arm: Arm, strict: bool = False) -> ModelRuntime | None:
        """None while the version is refused."""
        if runtime := self._loaded().get(version):
            return runtime
        started = time.monotonic()
        if started < self._retries.get(version, 0):
            return None
        try:
            return self._load(version, arm)
        except (ClickrankError, OSError, MemoryError) as error:
            if strict and isinstance(error, LogError):
                raise
            if version not in self._retries:
                self._count("failed_model_loads")
                log.error("refused a version: %s", error, extra={"version": version})
            now, self._last_error = time.monotonic(), str(error)
            wait = min(max(RETRY_FACTOR * (now - started), SHORTEST_WAIT), LONGEST_WAIT)
            self._retries[version] = now + wait
            return None

    def _fall_back(self) -> None:
        """Without the live version, serve what the other workers do, or what last was live."""
        if self._served is None:
            *_, version = self._store.remembered_live(), *announced(self._folder).values()
            if version and (live := self._runtime(version, "live")):
                self._swap(live)

    def _load(self, version: str, arm: Arm) -> ModelRuntime:
        model, table = self._store.load(version), None
        if self._ads:
            table = self._ads.table(model) if arm == "live" else self._ads.copy_for(model)
        runtime = _warm(model, table)
        self._count("model_loads")
        log.info("serving a version", extra={"version": version, "arm": arm})
        return runtime

    def _reload_ads(self, ads: AdWatcher, served: Served) -> None:
        """Both arms change tables together. A trial's version that cannot is loaded anew later."""
        try:
            table = ads.reload(served.live.model)
        except (ClickrankError, OSError) as error:
            self._count("failed_ads_loads")
            log.error("kept the old table of ads: %s", error)
            return
        tried = None
        if served.tried:
            with suppress(ClickrankError, OSError):
                tried = _warm(served.tried.model, ads.copy_for(served.tried.model))
        self._swap(_warm(served.live.model, table), served.trial, tried)
        log.info("serving a new table of ads", extra={"ads": len(table.ids)})

    def _swap(
        self, live: ModelRuntime, trial: Trial | None = None, tried: ModelRuntime | None = None
    ) -> None:
        before = self._served
        if before and (before.live, before.trial, before.tried) == (live, trial, tried):
            return
        self._served = Served(live, trial, tried, Split(trial, live, tried) if trial else None)
        announce(self._folder, live.model.version)


def _warm(model: Model, table: AdTable | None) -> ModelRuntime:
    runtime = ModelRuntime(model, table)
    runtime.warm_up()
    return runtime
