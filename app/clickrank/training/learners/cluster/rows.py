"""The likelihood as a sum over parts on a cluster, so that the batch solvers run unchanged."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from distributed import Client, Future

from clickrank.compiled import Array
from clickrank.solvers.likelihood import Totals
from clickrank.training.learners.cluster import parts
from clickrank.training.learners.cluster.waiting import result_of

ADDED_AT_ONCE = 8


class ClusterRows:
    def __init__(
        self, client: Client, shares: list[tuple[Future, Future]], size: int, slopes: int
    ) -> None:
        """Each share is a part, and the indices of its weights."""
        self._client, self._shares = client, shares
        self.size, self.slopes = size, slopes
        totals = client.map(operator.attrgetter("rows.totals"), [part for part, _ in shares])
        self.totals: Totals = sum(map(result_of, totals), Totals())
        self._weights: tuple[Array, Future] | None = None

    def loss_and_gradient(self, weights: Array) -> tuple[float, Array]:
        total = self._sum(parts.loss_and_gradient, self._at(weights))
        return float(total[-1]), total[:-1]

    def hessian_product(self, weights: Array, direction: Array) -> Array:
        return self._sum(parts.hessian_product, self._at(weights), self._send(direction))

    def hessian_diagonal(self, weights: Array, origin: Array | float = 0.0) -> Array:
        return self._sum(parts.hessian_diagonal, self._at(weights), origin)

    def hessian(self, weights: Array, origin: Array | float = 0.0) -> Array:
        return self._sum(parts.hessian, self._at(weights), origin)

    def _at(self, weights: Array) -> Future:
        """Solvers ask many things at one point, whose weights travel once."""
        if not self._weights or not np.array_equal(self._weights[0], weights):
            self._weights = weights.copy(), self._send(weights)
        return self._weights[1]

    def _send(self, vector: Array) -> Future:
        """As a task rather than scattered data, which would be lost with its worker."""
        return self._client.submit(np.asarray, vector.copy(), pure=False)

    def _sum(self, share_of: Callable[..., Array], *arguments: Any) -> Array:
        submit = self._client.submit
        sums = [submit(share_of, *share, *arguments, pure=False) for share in self._shares]
        while len(sums) > 1:
            groups = (sums[at : at + ADDED_AT_ONCE] for at in range(0, len(sums), ADDED_AT_ONCE))
            sums = [submit(reduce, operator.add, group, pure=False) for group in groups]
        return np.array(result_of(sums[0]))
