"""Conjugate gradients on the normal equations, stopped where scikit-learn stops on a sparse matrix.

``Ridge`` calls SciPy's ``cg``. ``LinearRegression`` calls ``lsqr``, which takes the same steps but has other rules.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from daskresample.core.rows import Array

# The change that a twin gets, and the gap allowed between the two, over the size of a residual.
_NUDGE, MOST_GAP = 1e-13, 1e-5
_MOST_SPREAD = 1e5
_ROUNDING = 8 * float(np.finfo(float).eps)


def with_twins(
    times: Callable[[Array], Array],
    products: Array,
    alphas: Array,
    sizes: Array,
    offsets: Array,
    tol: float,
    max_iter: int,
    squares: Array | None = None,
) -> tuple[Array, Array, Array]:
    """By penalty and draw: the solution, a slightly perturbed twin's, and whether their agreement counts.

    Args:
        times: Multiplies lines by their draws' cross-products.
        products: By draw, output and column.
        sizes: Each draw's centred sum of squares in each column, or NaN for a constant one.
        offsets: What centring took from each of those.
        squares: Each target's sum of squares, for the rules of ``lsqr``.
    """
    count, outputs, width = products.shape
    twins = np.concatenate([products, products * (1 + _NUDGE * np.cos(np.arange(width)))], axis=1)
    lines, penalties = np.tile(twins, (1, len(alphas), 1)), np.repeat(alphas, 2 * outputs)[:, None]
    # A twin rounds at every step, at least as a real fit does. That centres a sparse matrix anew in each product, so a
    # column far from zero loses more digits.
    noise = np.zeros((count, len(alphas), 2, outputs, width))
    noise[:, :, 1] = _ROUNDING * np.sqrt(1 + np.nan_to_num(offsets / sizes))[:, None, None]
    squares = None if squares is None else np.tile(squares, 2)
    solved, courses = _solve(
        lambda vectors: times(vectors) + penalties * vectors, lines, noise.reshape(lines.shape), tol, max_iter, squares
    )
    own, twin = solved.reshape(count, -1, 2, outputs, width).transpose(2, 1, 0, 3, 4)
    # On columns of very unequal size, rounding can stop a run far from the solution, and both twins by chance.
    largest, smallest = np.fmax.reduce(sizes, axis=1), np.fmin.reduce(sizes, axis=1) + alphas[:, None]
    in_step = np.ptp(courses.reshape(count, -1, 2, outputs), axis=2).max(axis=2).T < MOST_GAP
    return own, twin, in_step | (largest < _MOST_SPREAD * smallest)


def _solve(
    times: Callable[[Array], Array], products: Array, noise: Array, tol: float, max_iter: int, squares: Array | None
) -> tuple[Array, Array]:
    """The solution for each line of ``products``, or NaN where the steps run out; and a trace of its course: the sum
    of the logarithms of its squared residuals.
    """
    solved, rest, direction = np.zeros(products.shape), products.copy(), products.copy()
    first = size = np.vecdot(rest, rest)
    going, trace, carried = size > 0, np.zeros(size.shape), np.zeros(size.shape)
    course, gains = np.zeros(size.shape), (1 + noise, 1 - noise)
    for turn in range(max_iter):
        if not going.any():
            break
        image = times(direction)
        step = np.where(going, size / np.vecdot(direction, image), 0)
        solved += step[..., None] * direction
        rest -= step[..., None] * image * gains[turn % 2]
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
