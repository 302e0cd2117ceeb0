"""Conjugate gradients on the normal equations, stopped where scikit-learn stops on a sparse matrix.

``Ridge`` calls SciPy's ``cg``. ``LinearRegression`` calls ``lsqr``, which takes the same steps but has other rules.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array


def conjugate_gradients(
    times: Callable[[Array], Array], products: Array, tol: float, max_iter: int, squares: Array | None = None
) -> tuple[Array, Array]:
    """The solution for each line of ``products``, or NaN where the steps run out; and a trace of its course: the sum
    of the logarithms of its squared residuals.

    Args:
        times: Multiplies lines by their matrices.
        squares: Each target's sum of squares, for the rules of ``lsqr``.
    """
    solved, rest, direction = np.zeros(products.shape), products.copy(), products.copy()
    first = size = np.vecdot(rest, rest)
    going, trace, carried = size > 0, np.zeros(size.shape), np.zeros(size.shape)
    course = np.zeros(size.shape)
    for _ in range(max_iter):
        if not going.any():
            break
        image = times(direction)
        step = np.where(going, size / np.vecdot(direction, image), 0)
        solved += step[..., None] * direction
        rest -= step[..., None] * image
        size, before = np.vecdot(rest, rest), size
        course += np.log(np.where(going, size, 1))
        if squares is None:
            going &= ~(size < tol**2 * first)
        else:
            trace += 1 / step + carried  # That of the Lanczos matrix, which lsqr takes for the squared norm of X.
            carried, residual = size / before / step, np.maximum(squares - np.vecdot(solved, products + rest), 0)
            fitted = np.sqrt(residual) <= tol * (np.sqrt(squares) + np.sqrt(trace * np.vecdot(solved, solved)))
            going &= ~(fitted | (size <= tol**2 * trace * residual))
        direction = rest + np.where(going, size / before, 0)[..., None] * direction
    solved[going] = np.nan
    return solved, course
