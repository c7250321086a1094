"""The learner that directs a cluster. It holds the weights and the bounded hold-out, no more."""

import operator
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import reduce
from typing import Any

import dask
import numpy as np
from distributed import Client, Future, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from clickrank.errors import OptionError, TransientError
from clickrank.features.encoder import Encoder
from clickrank.logs import Batch, Log
from clickrank.training.counts import LogCounts
from clickrank.training.learners.cluster import parts
from clickrank.training.learners.cluster.rows import ClusterRows
from clickrank.training.learners.cluster.waiting import result_of
from clickrank.training.learners.estimate import Estimate
from clickrank.training.learners.exact import ExactFit
from clickrank.training.plan import Plan
from clickrank.training.progress import Progress

CONNECT_SECONDS, WORKER_SECONDS = 10, 60
SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1TB"}
"""Weights travel inside tasks on purpose."""


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except (CancelledError, ClosedClientError, CommClosedError, KilledWorker) as error:
        raise TransientError(
            f"the cluster lost its scheduler or its workers ({type(error).__name__}): "
            "look at their logs and their memory, then try again."
        ) from None


class ClusterLearner:
    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        with ExitStack() as stack:
            stack.enter_context(dask.config.set(SETTINGS))
            self._client = _connect(str(plan.options.cluster), stack)
            self._cleanup = stack.pop_all()
        self._parts: list[Future] = []
        self._added: list[Batch] = []
        self._fit, self._fitted_keys = ExactFit(plan, progress), np.empty(0, np.uint64)

    @_reporting_loss()
    def read(self, log: Log) -> tuple[LogCounts, list[Batch]]:
        shards = log.shards(max(len(self._client.nthreads()), 1))
        self._progress.say(f"Reading on the cluster, in {len(shards)} part(s).")
        self._parts = [self._submit(parts.read_part, self._plan, shard) for shard in shards]
        counts, held = [map(result_of, self._each(name)) for name in ("counts", "held")]
        return reduce(operator.add, counts), [batch for batches in held for batch in batches]

    def add(self, batch: Batch) -> None:
        self._added.append(batch)

    @_reporting_loss()
    def fit(self, final: bool) -> Estimate:
        if self._added:
            self._parts.append(self._submit(parts.read_part, self._plan, tuple(self._added)))
            self._added = []
        merged = self._submit(parts.merge, self._plan, self._each("features"))
        features = result_of(self._submit(getattr, merged, "features"))
        indices = [self._submit(parts.indices_of, merged, at) for at in range(len(self._parts))]
        shares = list(zip(self._parts, indices, strict=True))
        slopes = len(Encoder(self._plan.recipe).linear)
        if not np.array_equal(features.keys[: len(self._fitted_keys)], self._fitted_keys):
            self._fit = ExactFit(self._plan, self._progress)  # Renumbered: it cannot carry on.
        self._fitted_keys = features.keys
        rows = ClusterRows(self._client, shares, len(features), slopes)
        return self._fit.estimate(rows, features, final)

    def close(self) -> None:
        self._cleanup.close()

    def _each(self, name: str) -> list[Future]:
        return [self._submit(getattr, part, name) for part in self._parts]

    def _submit(self, *call: Any) -> Future:
        return self._client.submit(*call, pure=False)


def _connect(address: str, stack: ExitStack) -> Client:
    try:
        client = stack.enter_context(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError) as error:
        raise (TransientError if isinstance(error, OSError) else OptionError)(
            f"--cluster {address}: {str(error).splitlines()[0].rstrip('.')}. Give the address of a "
            "Dask scheduler that has workers, like tcp://127.0.0.1:8786."
        ) from None
    return client
