"""Each draw's own kernel between rows of the table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.moments import Centred

_LINES = 48


@dataclass(frozen=True, eq=False)
class Kernels:
    """The kernels of a block of draws, each with its own features and gamma."""

    kind: str
    degree: int
    coef0: float
    features: Features
    gammas: Array

    @property
    def same(self) -> bool:
        """Whether all the draws have one kernel."""
        return self.features.fixed and (self.kind == "linear" or not np.ptp(self.gammas))

    def take(self, draws: Any) -> Kernels:
        """Those of some draws."""
        draws = np.atleast_1d(draws)
        return replace(self, features=self.features.take(draws), gammas=self.gammas[draws])

    def between(self, rows: Any, columns: Array) -> Array:
        """By draw, row and column; the first axis has one entry if that serves all. ``rows`` may differ by draw."""
        left, right = self._sides(columns)
        left = left if rows is columns else self._sides(rows)[0]
        products = left @ right.transpose(0, 2, 1)
        if self.kind == "poly":
            return np.asarray(np.power(products, self.degree, out=products))
        if self.kind == "rbf" and rows is columns:  # A symmetric kernel needs only half of its exponentials.
            for first in range(0, len(columns), _LINES):
                own = products[:, first : first + _LINES, first:]
                products[:, first + _LINES :, first : first + _LINES] = np.exp(own, out=own)[..., _LINES:].mT
        elif self.kind == "rbf":
            np.exp(products, out=products)
        return np.asarray(products)

    def _sides(self, rows: Any) -> tuple[Array, Array]:
        """Two forms of some rows, whose products are the argument of the kernel's power or exponential."""
        features, radial = self.features, self.kind == "rbf"
        values = (Centred.of(features.table).values if radial else features.table.values)[rows]
        X = features.from_table(values if values.ndim == 3 else values[None])
        X = X if radial or features.offset is None else X + features.offset[:, None]
        if self.kind == "linear":
            return X, X
        roots = np.sqrt(self.gammas[: 1 if self.same else None, None, None] * (1 + radial))
        left, right = np.empty((2, max(len(X), len(roots)), X.shape[1], X.shape[2] + 2))
        own = right[..., :-2] = np.multiply(X, roots, out=left[..., :-2])
        left[..., -2] = right[..., -1] = 1
        left[..., -1] = right[..., -2] = -np.vecdot(own, own) / 2 if radial else self.coef0 / 2
        return left, right

    def precisions(self) -> Array | None:
        """The weight of each column's squared differences in each draw, for a radial kernel of scaled columns."""
        features = self.features
        if self.kind != "rbf" or features.mixing is not None:
            return None
        return np.asarray(
            self.gammas[:, None] * (np.ones(features.table.width) if features.scale is None else features.scale**2)
        )


class KernelExpansion:
    """Decisions at some rows under kernels near that of the fit on all the rows, with a bound on their error.

    If a draw changes the weight of each column by a share of at most d, and r = d / (1 - d), a radial kernel's values
    move by at most r / e, and stay within 2 r² / e² of their first-order expansion. Other kernels get no bound.

    Args:
        usual: The kernel on all the rows, and ``beta`` its coefficients of the ``support``.
    """

    def __init__(self, usual: Kernels, rows: Array, support: Array, beta: Array) -> None:
        self._lines, self._beta, self._precisions = usual.between(rows, support)[0], beta, usual.precisions()
        if self._precisions is not None:
            X = Centred.of(usual.features.table).values
            own, others, weighted = X[rows], X[support], self._lines * beta
            squares = own**2 * weighted.sum(axis=1)[:, None] - 2 * own * (weighted @ others) + weighted @ others**2
            self._slopes = -squares * self._precisions

    def decisions(self, kernels: Kernels, betas: Array, unchanged: bool) -> tuple[Array, Array]:
        """By draw and row, without the intercept; and each draw's bound."""
        found, precisions = betas @ self._lines.T, kernels.precisions()
        if unchanged or precisions is None or self._precisions is None:
            return found, np.full(len(betas), 0 if unchanged else np.inf)
        changes = precisions / self._precisions - 1
        most = np.abs(changes).max(axis=1)
        r = most / (1 - most)
        errors = r / np.e * np.abs(betas - self._beta).sum(axis=1) + 2 * (r / np.e) ** 2 * np.abs(self._beta).sum()
        return found + changes @ self._slopes.T, np.where(most < 0.5, errors, np.inf)
