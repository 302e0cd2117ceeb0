"""A fold's sum of squared coefficients, written in the coefficients of the features of all the rows.

A fold's own scaler leaves the models that it can express unchanged, and changes only what each costs in penalty.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.scaling import Scaling

_MAX_TERMS = 50_000


class Penalty:
    """The same in every fold.

    Attributes:
        width: How many numbers describe one fold's.
    """

    width = 1

    def without_each(self, rows: Array) -> Array:
        """A line that describes the fold without each row. It holds NaN where the fold's scale is in doubt."""
        return np.ones((len(rows), 1))

    def gradient(self, folds: Array, coefficients: Array) -> Array:
        """Half the penalty's gradient at ``coefficients``, of shape (folds, any number, columns)."""
        return folds[:, None] * coefficients


class Rescaled(Penalty):
    """Behind a scaler, each square is multiplied by the column's ratio of variances."""

    def __init__(self, scaling: Scaling) -> None:
        self._scaling, self.width = scaling, scaling.output.shape[1]

    def without_each(self, rows: Array) -> Array:
        return self._scaling.without_each(rows)[0]


class Expanded(Penalty):
    """Behind a scaler and then powers, the binomial theorem turns the coefficients into the fold's.

    Each column is ``spread * own + move``, where ``own`` is the fold's version of it. So a monomial expands into
    a term for each monomial that divides it. Constant terms go to the intercept, which has no penalty.
    """

    def __init__(self, scaling: Scaling, powers: Array) -> None:
        if np.prod(powers + 1.0, axis=1).sum() > _MAX_TERMS:
            raise Decline("there are too many powers to follow through each fold's scaler; scale last instead")
        columns, degree = powers.shape[1], powers.sum(axis=1).max()
        monomials = [tuple(np.repeat(np.arange(columns), line).tolist()) for line in powers]
        places = {monomial: place for place, monomial in enumerate(monomials)}
        terms = []
        for source, monomial in enumerate(monomials):
            counts = Counter(monomial)
            for kept in itertools.product(*(range(count + 1) for count in counts.values())):
                own = Counter(dict(zip(counts, kept, strict=True)))
                if any(kept) or not monomial:
                    moved = [columns + column for column in (counts - own).elements()]
                    factors = [*own.elements(), *moved, *[2 * columns] * (degree - len(monomial))]
                    ways = math.prod(map(math.comb, counts.values(), kept))
                    terms.append((source, places[tuple(own.elements())], ways, factors))
        self._sources, self._targets, self._ways, self._factors = map(np.array, zip(*terms, strict=True))
        self._scaling, self.width = scaling, len(terms)

    def without_each(self, rows: Array) -> Array:
        ratios, moves = self._scaling.without_each(rows)
        values = np.hstack([np.sqrt(ratios), moves, np.ones((len(rows), 1))])
        return np.asarray(math.prod((values[:, factor] for factor in self._factors.T), start=self._ways))

    def gradient(self, folds: Array, coefficients: Array) -> Array:
        own = self._collect(folds[:, None] * coefficients[..., self._sources], self._targets)
        return self._collect(folds[:, None] * own[..., self._targets], self._sources)

    def _collect(self, terms: Array, places: Array) -> Array:
        """Add up the terms that belong to each monomial."""
        adder = sparse.csr_array((np.ones(self.width), places, np.arange(self.width + 1)))
        return np.asarray(terms.reshape(-1, self.width) @ adder).reshape(*terms.shape[:2], adder.shape[1])


def penalty_of(case: Case) -> Penalty:
    """How the case's scalers change an L2 penalty."""
    if case.inner_scaling is None:
        return Rescaled(case.scaling) if case.scaling and case.rescaled else Penalty()
    if case.scaling is not None or not case.estimator.fit_intercept or not case.one_row:
        raise Decline(
            "a scaler before powers is followed only for folds of one row, with an intercept and no second one"
        )
    assert case.powers is not None
    return Expanded(case.inner_scaling, case.powers)
