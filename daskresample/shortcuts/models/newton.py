"""Newton's method with the steps and stopping rules of scikit-learn's ``solver="newton-cholesky"``."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.linalg import at_least, solve_where
from daskresample.shortcuts.models.optimiser import Asking, Ends, penalised

_DECREASE, _MOST_HALVINGS = 2.0**-11, 21
_ROUNDING = 16 * float(np.finfo(float).eps)
# Near a condition number of 1e16 a real fit changes over to L-BFGS, at a step that rounding decides.
_MAX_CONDITION = 1e14


def newton(start: Array, penalties: Array, tol: float, max_iter: int, free: Array) -> Asking[Ends]:
    """Minimise from each line of ``start``, moving only the coefficients marked ``free``."""
    ends, problems, points = Ends.at(start), np.arange(len(start)), start
    values, gradients, hessians = yield from penalised(problems, points, penalties)
    for turn in range(max_iter):
        assert hessians is not None
        matrices = hessians if free.all() else hessians[:, free][:, :, free]
        valid = at_least(matrices, np.nan_to_num(np.einsum("bii->b", matrices)) / _MAX_CONDITION)
        steps = np.zeros(points.shape)
        steps[:, free] = -solve_where(valid, matrices, gradients[:, None, free])[:, 0]
        slopes, unsettled, points = np.vecdot(steps, gradients), np.flatnonzero(valid), points.copy()
        for share in 0.5 ** np.arange(_MOST_HALVINGS):
            if not unsettled.size:
                break
            tried = points[unsettled] + share * steps[unsettled]
            reached = yield from penalised(problems[unsettled], tried, penalties)
            change = reached.values - values[unsettled]
            good = change <= share * _DECREASE * slopes[unsettled] + _ROUNDING * np.abs(values[unsettled])
            for known, new in zip((points, values, gradients, hessians), (tried, *reached), strict=True):
                known[unsettled[good]] = new[good]  # type: ignore[index]
            unsettled = unsettled[~good]
        valid[unsettled] = False
        converged = (np.abs(gradients).max(axis=1) <= tol) & (-slopes / 2 <= tol)
        ends.points[problems], ends.converged[problems], ends.followed[problems] = points, converged, valid
        if turn + 1 == max_iter or not (going := valid & ~converged).any():
            break
        problems, points, values, gradients, hessians = (
            a[going] for a in (problems, points, values, gradients, hessians)
        )
    return ends
