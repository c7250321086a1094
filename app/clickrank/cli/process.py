"""Settings for a process that runs one command, which a library would have no right to make."""

import ctypes
import gc
import logging
import os
import signal
import sys
from typing import Any

YOUNG_OBJECTS = 50_000
"""Between garbage collections. Imports make a great many objects, and no garbage."""
MALLOC_SETTINGS = {-1: 128 << 20, -3: 32 << 20}
"""M_TRIM_THRESHOLD and M_MMAP_THRESHOLD."""


class _WithoutPandas:
    """No command needs pandas, but PyArrow spends half a second importing it if it can."""

    @staticmethod
    def find_spec(name: str, *_where: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


def prepare() -> None:
    sys.meta_path.insert(0, _WithoutPandas)
    gc.set_threshold(YOUNG_OBJECTS)
    _reuse_freed_memory()
    # Unwinding on SIGTERM, as on Ctrl-C, removes temporary files.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    # The work is spread over our own threads, against which BLAS's would spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    remarks = logging.getLogger("clickrank.compiled")
    remarks.setLevel(logging.INFO)
    remarks.addHandler(logging.StreamHandler())


def _reuse_freed_memory() -> None:
    """Every batch frees a few megabytes, which glibc would return for the kernel to zero again."""
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1000")  # Arrow's allocator, in milliseconds.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting in MALLOC_SETTINGS.items():
            mallopt(*setting)
