"""Waiting for a cluster's results. Dask alone would wait for ever for workers that are gone."""

from typing import Any

from distributed import Future

from clickrank.errors import TransientError

LOOK_SECONDS = 2.0
RETURN_SECONDS = 30.0
"""Time for a worker that was killed to be started again."""


def result_of(future: Future) -> Any:
    while True:
        try:
            return future.result(timeout=LOOK_SECONDS)
        except TimeoutError:
            if future.status == "error":
                return future.result()  # Raises the task's own error.
        try:
            future.client.wait_for_workers(1, timeout=RETURN_SECONDS)
        except TimeoutError:
            raise TransientError(
                f"the cluster lost all its workers, and none came back in {RETURN_SECONDS:g} "
                "seconds: look at their logs and their memory, then try again."
            ) from None
