"""Arithmetic on long vectors, without temporary arrays or BLAS's threads."""

from clickrank.compiled import Array, reordering_kernel


@reordering_kernel
def dot(first: Array, second: Array) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@reordering_kernel
def add_multiple(total: Array, factor: float, vector: Array) -> None:
    """total += factor * vector"""
    for index in range(len(total)):
        total[index] += factor * vector[index]


@reordering_kernel
def add_product(total: Array, factors: Array, vector: Array) -> None:
    """total += factors * vector"""
    for index in range(len(total)):
        total[index] += factors[index] * vector[index]
