"""Every ridge penalty from one decomposition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.leverage import Leverage
from daskresample.shortcuts.cross_validation.ridge import with_penalty
from daskresample.shortcuts.cross_validation.solver import Answer, Solver, from_values
from daskresample.shortcuts.cross_validation.spectrum import Spectrum


def _spectrum(case: Case) -> Spectrum:
    case.check_origin(case.estimator.fit_intercept)
    return Spectrum(case.features, case.target, case.weights, case.estimator.fit_intercept)


class RidgeRows:
    """The leverage formula for all the penalties, in two matrix products where no scaler changes them."""

    def __init__(self, case: Case, penalties: Mapping[int, float]) -> None:
        self._spectrum, self._target = _spectrum(case), case.target
        self.solvers: dict[int, Solver] = {}
        for member, alpha in penalties.items():
            with suppress(Decline):
                self.solvers[member] = with_penalty(case, self._spectrum, float(alpha))
        if not self.solvers:
            raise Decline("no penalty suits the ridge shortcut")
        self._alphas = np.array([penalties[member] for member in self.solvers], dtype=float)
        self._plain = [solver for solver in self.solvers.values() if type(solver) is Leverage]
        self._together = len(self._plain) == len(self.solvers) and bool(self._alphas.all())
        first = next(iter(self.solvers.values()))
        self.seconds = 2e-8 + first.seconds / len(self.solvers) if self._together else first.seconds
        self.width = max(first.width, len(self.solvers) * case.target[0].size)

    def without_each(self, rows: Array) -> Iterator[Answer]:
        if not self._together:
            yield from (solver.without_each(rows) for solver in self.solvers.values())
            return
        spectrum = self._spectrum
        rotated = (spectrum.centred[rows] @ spectrum.vectors).T
        gains = 1 / (spectrum.values**2 + self._alphas[:, None])
        remainders = 1 - spectrum.weights[rows] * (gains @ rotated**2 + spectrum.share)
        fitted = np.stack([(gains * effects) @ rotated for effects in spectrum.products.T @ spectrum.vectors], axis=2)
        errors = (spectrum.target[rows] - fitted) / remainders[:, :, None]
        values = self._target[rows].reshape(len(rows), -1) - errors
        for solver, predicted, remainder in zip(self._plain, values, remainders, strict=True):
            yield from_values(predicted, solver.trusts(remainder, rows, together=False), self._target)


class RidgeFit:
    """One training set's decomposition, in whose coordinates a penalty only rescales the effects."""

    def __init__(self, case: Case, penalties: Mapping[int, float]) -> None:
        self._case, self._spectrum = case, _spectrum(case)
        self._effects = self._spectrum.vectors.T @ self._spectrum.products

    def prepare(self, features: Array) -> Array:
        spectrum = self._spectrum
        return np.asarray((features - self._case.features[0] + spectrum.centred[0]) @ spectrum.vectors)

    def answer(self, prepared: Array, value: float) -> Answer:
        spectrum = self._spectrum
        with_penalty(self._case, spectrum, float(value))  # It declines where refits depend on rounding.
        values = spectrum.offset + prepared @ (self._effects / (spectrum.values[:, None] ** 2 + value))
        return from_values(values, np.ones(len(values), dtype=bool), self._case.target)
