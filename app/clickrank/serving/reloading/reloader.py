"""Keeps a worker on the live version and the current table of ads.

Loading happens on a thread of its own, and ends in one assignment. A request reads `current` once,
so it has one version throughout. Whatever cannot be loaded leaves the old one serving.
"""

import logging
import threading
import time
from collections.abc import Callable
from pathlib import Path

from clickrank.errors import ClickrankError, LogError, NoModelError, StoreError
from clickrank.model.model import Model
from clickrank.serving.reloading.ad_watcher import AdWatcher
from clickrank.serving.reloading.announcements import announce, announced
from clickrank.serving.runtime import ModelRuntime
from clickrank.serving.settings import Settings
from clickrank.store import open_store

SHORTEST_WAIT, LONGEST_WAIT = 1.0, 10.0
RETRY_FACTOR = 10
"""A refused version may be a copy in progress: it is tried again, after 10 times what it took."""

log = logging.getLogger(__name__)


class ModelReloader:
    """`count` hears the name of each metric that rises. All workers have one `shared_folder`."""

    def __init__(
        self, settings: Settings, shared_folder: Path, count: Callable[[str], None]
    ) -> None:
        self._settings, self._folder, self._count = settings, shared_folder, count
        self._store = open_store(settings.store)
        self._ads = settings.ads and AdWatcher(settings.ads, shared_folder, bool(settings.log_dir))
        self._runtime: ModelRuntime | None = None
        self._retries: dict[str, float] = {}
        """When to try again each version that was refused since the last was followed."""
        self._last_error = self._store_error = ""
        self._stopped = threading.Event()

    def current(self) -> ModelRuntime:
        if self._runtime is None:
            raise NoModelError(self._last_error)
        return self._runtime

    def start(self) -> None:
        """Load what there is, then follow. A pinned version or a table that is bad is an error."""
        if self._settings.version:
            self._serve(self._store.load(self._settings.version))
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
        if self._ads and self._runtime and self._ads.has_changed():
            self._reload_ads(self._ads, self._runtime.model)

    def _follow(self) -> None:
        while not self._stopped.wait(self._settings.poll_seconds):
            try:
                self.refresh()
            except Exception:
                log.exception("could not look for a new version")

    def _follow_store(self, strict: bool = False) -> None:
        version = self._live_version()
        if self._runtime and self._runtime.model.version == version:
            self._retries.clear()
        elif version and time.monotonic() >= self._retries.get(version, 0):
            self._try(version, strict)

    def _live_version(self) -> str | None:
        try:
            version = self._store.live()
            if version is None and self._runtime is None:
                version = self._store.folder().name  # Raises, saying what to do.
        except (StoreError, OSError) as error:
            if not isinstance(error, NoModelError):
                self._count("store_errors")
            if not self._store_error:
                log.warning("no live version to follow: %s", error)
            self._last_error = self._store_error = str(error)
            return None
        self._store_error = ""
        return version

    def _try(self, version: str, strict: bool = False) -> None:
        started = time.monotonic()
        try:
            self._serve(self._store.load(version))
        except (ClickrankError, OSError, MemoryError) as error:
            if strict and isinstance(error, LogError):
                raise
            if version not in self._retries:
                self._count("failed_model_loads")
                log.error("refused a version: %s", error, extra={"version": version})
            now, self._last_error = time.monotonic(), str(error)
            wait = min(max(RETRY_FACTOR * (now - started), SHORTEST_WAIT), LONGEST_WAIT)
            self._retries[version] = now + wait

    def _fall_back(self) -> None:
        """Without the live version, serve what the other workers do, or what last was live."""
        if self._runtime is None:
            *_, version = self._store.remembered_live(), *announced(self._folder).values()
            if version and version not in self._retries:
                self._try(version)

    def _serve(self, model: Model) -> None:
        self._swap(ModelRuntime(model, self._ads.table(model) if self._ads else None))
        self._count("model_loads")
        log.info("serving a version", extra={"version": model.version})
        announce(self._folder, model.version)

    def _reload_ads(self, ads: AdWatcher, model: Model) -> None:
        try:
            table = ads.reload(model)
        except (ClickrankError, OSError) as error:
            self._count("failed_ads_loads")
            log.error("kept the old table of ads: %s", error)
            return
        self._swap(ModelRuntime(model, table))
        log.info("serving a new table of ads", extra={"ads": len(table.ids)})

    def _swap(self, runtime: ModelRuntime) -> None:
        runtime.warm_up()
        self._runtime = runtime
