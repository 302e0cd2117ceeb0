"""``LinearRegression``, wherever every refit would keep the same directions as the fit on all the rows."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.leverage import Dual, Leverage
from daskresample.shortcuts.cross_validation.solver import Solver
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

# Dependent columns leave singular values at rounding level, which only a cut-off well above that drops reliably.
_LEAST_CUTOFF = 1e-12


def least_squares(case: Case) -> Solver:
    """Scalers need no correction here: they change the basis of the columns, but not the space that they span."""
    model = case.estimator
    case.check_origin(model.fit_intercept)
    spectrum = Spectrum(case.features, case.target, case.weights, model.fit_intercept)
    if not (rank := spectrum.rank):
        raise Decline("no column varies")
    spread = spectrum.values[rank - 1] / spectrum.values[0]
    if spread <= model.tol * 1.001:
        raise Decline("LinearRegression drops small singular values here, so its fit is not the least-squares one")
    if rank < case.features.shape[1] and model.tol < _LEAST_CUTOFF:
        raise Decline(f"with dependent columns and tol={model.tol}, refits depend on rounding")
    if not spectrum.saturated:
        return LeastSquares(case, spectrum, model.tol / spread)
    if case.rescaled or case.inner_scaling:
        raise Decline("with as many columns as rows, the least-norm fit changes with each fold's scale")
    return Dual(spectrum, case.target, 0)


class LeastSquares(Leverage):
    """The leverage formula, for the folds whose refit cannot drop a singular value.

    Args:
        nearness: The model's cut-off over the smallest singular value that counts.
    """

    def __init__(self, case: Case, spectrum: Spectrum, nearness: float) -> None:
        super().__init__(spectrum, case.target, 0)
        self._nearness = nearness
        degree = 0 if case.powers is None else case.powers.sum(axis=1).max()
        inner_degree = degree * (2 if case.scaling else 1)  # A second scaler can double the first one's effect.
        scalers = (case.scaling, 1, False), (case.inner_scaling, inner_degree, True)
        self._scalers = [(scaling, degree, shifts) for scaling, degree, shifts in scalers if scaling]
        self._dependent = spectrum.rank < case.features.shape[1]

    def trusts(self, remainder: Array, rows: Array, together: bool) -> Array:
        # Leaving rows out shrinks no singular value by more than the root of the remainder, and grows none.
        room = np.sqrt(remainder)
        for scaling, degree, shifts in self._scalers:
            ratios, moves = scaling.without_all(rows) if together else scaling.without_each(rows)
            stretch = np.sqrt(np.maximum(ratios.max(axis=1), 1) / np.minimum(ratios.min(axis=1), 1))
            room = room / (stretch * (1 + shifts * np.abs(moves).max(axis=1)) ** 2) ** degree
        sure = (remainder > self.least) & (room > self._nearness)
        if self._scalers and self._dependent:
            # A row of no weight may lie outside the span of the others, where the scale decides its prediction.
            sure = sure & (self.spectrum.weights[rows] > 0)
        return sure
