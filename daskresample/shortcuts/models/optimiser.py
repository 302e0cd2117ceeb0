"""What the optimisers that follow scikit-learn's have in common. Each steps many problems at once.

An optimiser is a generator. It yields the numbers of some problems with a point for each, and is sent the loss there.
So the caller can serve many fits with one matrix product, or with one pass over a Dask collection.
"""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeVar

import numpy as np

from daskresample.core.rows import Array

T = TypeVar("T")


class Loss(NamedTuple):
    """A loss and its derivatives, with a first axis of problems. Only Newton's method needs the Hessians."""

    values: Array
    gradients: Array
    hessians: Array | None = None


class Ends(NamedTuple):
    """Where each problem's iterations ended.

    Attributes:
        converged: False where ``max_iter`` ended them.
        followed: False where a real fit may end elsewhere, because rounding decides its path or its optimiser fails.
    """

    points: Array
    converged: Array
    followed: Array

    @classmethod
    def at(cls, start: Array) -> Ends:
        """A record to fill in, in which no problem has ended."""
        return cls(start.copy(), np.zeros(len(start), dtype=bool), np.zeros(len(start), dtype=bool))


Asking = Generator[tuple[Array, Array], Loss, T]


def penalised(problems: Array, points: Array, penalties: Array) -> Asking[Loss]:
    """Ask for the loss at these points, and add half of each coefficient's penalty times its square."""
    values, gradients, hessians = yield problems, points
    own = penalties[problems]
    if hessians is not None:
        np.einsum("bii->bi", hessians)[...] += own
    pull = own * points
    return Loss(values + np.vecdot(pull, points) / 2, gradients + pull, hessians)


def run(optimiser: Asking[Ends], loss_at: Callable[[Array, Array], Loss]) -> Ends:
    """Answer an optimiser until it ends."""
    asked = next(optimiser)
    while True:
        try:
            asked = optimiser.send(loss_at(*asked))
        except StopIteration as stop:
            return stop.value
