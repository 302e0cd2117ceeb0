"""Linear algebra on small matrices, and on stacks of them."""

from __future__ import annotations

import numpy as np

from daskresample.core.rows import Array


def lines_of(matrix: Array, rows: Array) -> Array:
    """These rows, never to be written to. A run of them, as an unshuffled fold has, is not copied."""
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return matrix[rows[0] : rows[-1] + 1]
    return matrix.take(rows, axis=0)


def at_least(matrices: Array, floors: Array | float) -> Array:
    """Whether each symmetric matrix's eigenvalues all exceed its floor. One factorisation usually settles them all."""
    lowered = np.nan_to_num(matrices)
    np.einsum("bii->bi", lowered)[...] -= np.reshape(floors, (-1, 1))
    try:
        np.linalg.cholesky(lowered)
    except np.linalg.LinAlgError:
        return np.asarray(np.linalg.eigvalsh(lowered)[:, 0] > 0)
    return np.ones(len(matrices), dtype=bool)


def solve_where(valid: Array, matrices: Array, lines: Array) -> Array:
    """Solve symmetric systems for right-hand sides given as lines. Those not ``valid`` give NaN."""
    if valid.all():
        return np.linalg.solve(matrices, lines.transpose(0, 2, 1)).transpose(0, 2, 1)
    solved = np.full(lines.shape, np.nan)
    solved[valid] = np.linalg.solve(matrices[valid], lines[valid].transpose(0, 2, 1)).transpose(0, 2, 1)
    return solved
