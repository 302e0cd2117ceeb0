"""``LinearRegression`` and ``Ridge``: each draw solves (XᵀWX + alpha I) β = XᵀWy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import at_least, solve_where
from daskresample.shortcuts.models.conjugate_gradients import MOST_GAP, with_twins
from daskresample.shortcuts.models.leverage import Leverages
from daskresample.shortcuts.models.solver import (
    DeclineMembers,
    Solver,
    Task,
    Traits,
    clear_of_zero,
    linear_predictors,
    parameters,
    variance_ratios,
)
from daskresample.shortcuts.models.spectrum import Spectrum, whiten
from daskresample.shortcuts.moments import Centred, Moments
from daskresample.shortcuts.predictions import Predictions, from_values
from daskresample.shortcuts.table import Table

# Refits of a ridge solve the normal equations, which beyond this condition number lose the digits to be matched.
_MAX_CONDITION = 1e9
# From this many penalties on, one eigendecomposition costs less than a solve for each, if it is accurate enough.
_LONG_PATH, _EIGEN_CONDITION = 8, 1e7
# Dependent columns leave singular values at rounding level, which only a cut-off well above that drops reliably.
_LEAST_CUTOFF = 1e-12
_LEAST_EIGENVALUE = 1e-4
# A draw that keeps less than the first share of a direction has lost it. Up to the second, rounding hides which.
_LOST, _KEPT = 1e-13, 1e-7
_LEAST_TOL = 1e-9


class Linear(Solver):
    """What the two share: the ways to solve a block of draws, and the answer from their coefficients."""

    alphas: Array

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self.intercept = bool(estimators[0].fit_intercept)

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self.alphas)
        size = min(n, q)
        if self.task.sparse:
            if table.width >= n:
                raise Decline("the features are sparse, and more than the rows")
            if sparse.issparse(table.source) and 2 * self.task.fits * members * (table.stored or 0) < n * q:
                raise Decline("the features are so sparse that a few refits cost less than laying them out")
            seconds = members * 60 * (1e-7 + 2e-8 * q + 3e-10 * q**2) + (0 if one_out else 3e-9 * n + 2e-11 * n * q**2)
            width = 8 * q * members if one_out else max(q**2, n * members)
            return Traits(seconds, width, accuracy=9e-3, iterates=True, gives_parameters=True, often_needs_refit=True)
        if one_out:
            return Traits(
                5e-8 + 6e-9 * q + 1e-10 * q * size + 2e-8 * members,
                q + members,
                gives_parameters=True,
                stacks_targets=True,
            )
        seconds = 3e-6 + 2e-9 * n + 2e-11 * n * q * size + min(members, _LONG_PATH) * (2e-11 * size + 1e-8) * size**2
        width = max(size * q, n // 2 if self.task.parameters else n * members)
        return Traits(seconds, width, gives_parameters=True, stacks_targets=True)

    def weights_of(self, features: Features) -> Array | None:
        """The weight of each row, or of each row in each draw."""
        return self.task.weights

    def target_of(self, features: Features) -> Target:
        """What is regressed on the features."""
        return features.draws.target

    def respond(self, values: Array) -> Predictions:
        """The predictions for fitted values, whose last axis has the outputs."""
        return from_values(values)

    def answer(self, features: Features, moments: Moments, coefficients: Array, means: Array) -> Predictions:
        """From coefficients by member, draw, output and feature, and each draw's mean target."""
        levels = means - np.einsum("mbkj,bj->mbk", features.to_table(coefficients), moments.shift)
        if self.task.parameters:
            return parameters(features, moments.centred, coefficients, levels)
        ties = self.task.classes is not None
        return self.respond(
            np.moveaxis(linear_predictors(features, moments.centred, coefficients, levels, ties), 0, -1)
        )

    def by_iterations(self, features: Features, tol: float, max_iter: int, lsqr: bool = False) -> Predictions:
        """What the model's iterations on a sparse matrix give, where a twin shows that rounding hardly changes it."""
        if tol < _LEAST_TOL:
            raise Decline(f"with tol={tol}, rounding decides where refits stop")
        moments, width = Moments(features, self.weights_of(features), self.intercept), features.table.width
        means, squares, products = moments.against(self.target_of(features))
        constant, valid = moments.constant(diagonal := moments.squares())
        grams, used = moments.gram() if features.draws.left_out is None else None, ~constant[:, None]
        columns = np.where(constant, np.nan, diagonal), moments.offsets() * self.intercept

        def times(vectors: Array) -> Array:
            return np.asarray((moments.times(vectors) if grams is None else vectors @ grams) * used)

        own, twin, steady = with_twins(
            times, products * used, self.alphas, *columns, tol, max_iter, squares if lsqr else None
        )
        if self.task.parameters:
            close = (np.abs(own - twin).max(axis=3) <= MOST_GAP * np.abs(own).max(axis=3)).all(axis=2)[..., None]
        else:
            levels = -np.einsum("mbkj,bj->mbk", features.to_table(own - twin), moments.shift)
            gaps = linear_predictors(features, moments.centred, own - twin, levels, ties=False)
            residuals = np.sqrt((squares - np.vecdot(own, products)) / moments.total[:, None])
            close = (np.sqrt((gaps**2).mean(axis=3)) <= MOST_GAP * residuals.transpose(2, 0, 1)).all(axis=0)[..., None]
        valid &= features.draws.sizes >= width
        return self.answer(features, moments, own, means).where(close & (steady & valid)[..., None])

    def leverages(self, features: Features, spectrum: Spectrum) -> Leverages:
        target = self.target_of(features)
        return self.prepared.get((spectrum, target), partial(Leverages, spectrum, target, self.alphas))

    def by_kernels(self, features: Features, moments: Moments, cutoff: float = 0.0) -> Predictions:
        """With as many columns as rows, β = Xᵀ(XXᵀ + alpha I)⁻¹y. With no penalty that is the fit of least norm."""
        target, alphas, width = self.target_of(features), self.alphas, features.table.width
        means = []
        coefficients = np.full((len(alphas), len(features.draws), target.columns.shape[2], width), np.nan)
        for draw, counts in enumerate(moments.counts):
            rows = np.flatnonzero(counts)
            roots, y = np.sqrt(counts[rows])[:, None], target.columns[0 if target.shared else draw][rows]
            means.append(counts[rows] @ y / moments.total[draw] * self.intercept)
            X = moments.centred.values[rows]
            X -= moments.shift[draw]
            X *= roots
            X = features.take(np.array([draw])).from_table(X[None])[0]
            kernel, y = X @ X.T, (y - means[-1]) * roots
            size = np.linalg.norm(kernel)
            kernel += self.intercept * size / moments.total[draw] * roots * roots.T  # Centring left this null.
            floor = size * max(cutoff**2, 10 / _MAX_CONDITION) - alphas.min()
            if floor < 0 or at_least(kernel[None], floor)[0]:
                coefficients[:, draw] = _along_path(kernel[None], y.T[None], alphas, accurate=True)[:, 0] @ X
        found = self.answer(features, moments, coefficients, np.array(means))
        return found.where(clear_of_zero(coefficients, moments.centred)[..., None]) if self.task.parameters else found


def _along_path(grams: Array, lines: Array, alphas: Array, accurate: bool) -> Array:
    """The solutions for each penalty added to the diagonals, by penalty, draw and line."""
    if len(alphas) >= _LONG_PATH and accurate:
        values, vectors = np.linalg.eigh(grams)
        rotated = (lines @ vectors)[:, None] / (values[:, None, None] + alphas[:, None, None])
        solved = rotated.reshape(len(grams), -1, values.shape[1]) @ vectors.transpose(0, 2, 1)
        return np.asarray(solved.reshape(rotated.shape).transpose(1, 0, 2, 3))
    diagonals, valid, found = np.einsum("bii->bi", grams), np.ones(len(grams), dtype=bool), []
    bare = diagonals.copy()
    for alpha in alphas:
        np.add(bare, alpha, out=diagonals)
        found.append(solve_where(valid, grams, lines))
    return np.array(found)


class Ridge(Linear):
    """Serves a path of penalties."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        if any(np.size(model.alpha) != 1 for model in estimators):
            raise Decline("each output has a penalty of its own")
        self.alphas = np.array([np.ravel(model.alpha)[0] for model in estimators], dtype=float)
        self._model = estimators[0]

    def assess(self, table: Table, one_out: bool) -> Traits:
        return replace(super().assess(table, one_out), takes_sparse=self._model.solver == "auto")

    def leave_one_out(self, features: Features) -> Predictions | None:
        weights, ratios = self.weights_of(features), variance_ratios(features)
        if features.table.stored is not None or (weights is not None and weights.ndim == 2):
            return None
        centred = Centred.of(features.table, weights, self.intercept)
        spectrum, rows = Spectrum.of(features.table, centred), features.draws.left_out
        self._check(spectrum, spectrum.saturated and ratios is None)
        if not self.alphas.all() and spectrum.rank < features.table.width:
            reason = "with dependent columns and no penalty, refits depend on rounding"
            raise DeclineMembers(reason, np.flatnonzero(self.alphas == 0).tolist())
        if ratios is not None and spectrum.saturated and not self.alphas.all():
            return None
        leverages = self.leverages(features, spectrum)
        assert rows is not None
        values, remainders = leverages.unscaled(rows) if ratios is None else leverages.scaled(rows, ratios)
        return self.respond(values).where(remainders > 0)

    def _check(self, spectrum: Spectrum, dual: bool = False) -> None:
        if not spectrum.rank:
            raise Decline("no column varies")
        ends = spectrum.values[[0, -1]] ** 2
        conditions = np.minimum((ends[0] + self.alphas) / (ends[1] + self.alphas), spectrum.gram_condition)
        if (weak := ~(conditions <= _MAX_CONDITION) & (not dual)).any():
            reason = "the penalty is too small for columns so nearly dependent"
            raise DeclineMembers(reason, np.flatnonzero(weak).tolist())

    def fit(self, features: Features) -> Predictions:
        if (table := features.table).stored is not None:
            if self._model.solver != "auto":
                raise Decline(f"no shortcut is known for solver={self._model.solver!r} on a sparse matrix")
            return self.by_iterations(features, self._model.tol, self._model.max_iter or 10 * table.width)
        moments = Moments(features, self.weights_of(features), self.intercept)
        if table.width >= table.n_rows and self.alphas.all():
            return self.by_kernels(features, moments)
        grams, (means, _, products) = moments.gram(), moments.against(self.target_of(features))
        # Rounding is relative to the table's own squares, however little of them a draw keeps.
        sizes = moments.centred.squares[: table.width] * (1 if features.scale is None else features.scale**2)
        sizes = np.maximum(sizes, np.einsum("bii->bi", grams))
        weakest, valid = self.alphas.min(), np.ones(len(grams), dtype=bool)
        if not (mild := weakest * _EIGEN_CONDITION > sizes.sum(axis=1).max()):
            if features.draws.strict:
                spectrum = Spectrum.of(table, moments.centred)
                self._check(spectrum)
            units = (sizes + weakest) ** -0.5
            equal = (grams + weakest * np.eye(table.width)) * units[:, None] * units[:, :, None]
            valid = at_least(equal, 10 / _MAX_CONDITION)
            grams[~valid] = np.eye(table.width)
        constant = np.einsum("bii->bi", grams) < 1e-12 * sizes
        coefficients = _along_path(grams, products, self.alphas, mild)
        if self.task.parameters:
            valid = valid & ~constant.any(axis=1) & clear_of_zero(coefficients, moments.centred)
        elif constant.any():  # A real fit gives such a column exactly 0, so rows that differ only there are tied.
            coefficients = coefficients * ~constant[:, None]
            valid = valid & moments.constant(np.where(constant, 0, sizes))[1]
        return self.answer(features, moments, coefficients, means).where(valid[..., None])


class LeastSquares(Linear):
    """Valid wherever a refit keeps the same directions as the fit on all the rows.

    Scalers need no correction: they change the basis of the columns, but not the space that they span.
    """

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self.alphas, self._cutoff = np.zeros(1), getattr(estimators[0], "tol", 0.0)  # scikit-learn 1.6 has none.

    def assess(self, table: Table, one_out: bool) -> Traits:
        traits = super().assess(table, one_out)
        return replace(traits, often_needs_refit=True) if not one_out and 2 * table.width > table.n_rows else traits

    def _spectrum(self, table: Table, truncating: bool = False) -> Spectrum:
        spectrum = Spectrum.of(table, Centred.of(table, self.task.weights, self.intercept))
        if not spectrum.rank:
            raise Decline("no column varies")
        if spectrum.spread <= max(self._cutoff * 1.001, 2e-7) and (spectrum.saturated or not truncating):
            raise Decline("LinearRegression drops small singular values here, or nearly; scale the columns first")
        if spectrum.rank < table.width and self._cutoff < _LEAST_CUTOFF:
            raise Decline(f"with dependent columns and tol={self._cutoff}, refits depend on rounding")
        return spectrum

    def _least_share(self, features: Features, spectrum: Spectrum) -> Array | float:
        """The share of each direction's information that a draw must keep for no singular value to be dropped."""
        stretch = 1.0 if features.scale is None else features.scale.max(axis=1) / features.scale.min(axis=1)
        return (self._cutoff / spectrum.spread * stretch) ** 2

    def leave_one_out(self, features: Features) -> Predictions | None:
        if features.table.stored is not None:
            return None
        spectrum, rows = self._spectrum(features.table), features.draws.left_out
        assert rows is not None
        if spectrum.saturated and features.scale is not None:
            return None
        values, remainders = self.leverages(features, spectrum).unscaled(rows)
        valid = remainders > self._least_share(features, spectrum)
        if features.scale is not None and spectrum.rank < features.table.width:
            # A row of no weight may lie outside the span of the others, where the scale decides its prediction.
            valid &= spectrum.centred.weights[rows] > 0
        return self.respond(values).where(valid)

    def fit(self, features: Features) -> Predictions:
        if (table := features.table).stored is not None:
            return self.by_iterations(features, self._cutoff or 1e-6, 2 * table.width, lsqr=True)
        truncating = features.mixing is None and self._cutoff**2 > _LOST and not self.task.parameters
        spectrum = self._spectrum(table, truncating)
        if spectrum.saturated:
            return self.by_kernels(features, Moments(features, self.task.weights, self.intercept), 2 * self._cutoff)
        dependent = spectrum.rank < table.width
        if dependent and not spectrum.centred.weights.all() and not features.fixed:
            raise Decline("with dependent columns and rows of no weight, the scale decides some predictions")
        # For a few draws it costs less to whiten their cross-products than the rows.
        few = self.task.fits * table.width < table.n_rows and features.mixing is None and not self.task.parameters
        white = None if few and spectrum.gram_suffices else whiten(features, spectrum)
        moments = Moments(
            white.features if white else Features(table, features.draws), self.task.weights, self.intercept
        )
        grams, (means, _, products) = moments.gram(), moments.against(features.draws.target)
        if white is None:
            grams, products = spectrum.basis.T @ grams @ spectrum.basis, products @ spectrum.basis
        largest = np.minimum(np.einsum("bii->b", grams), 1 + np.linalg.norm(grams - np.eye(spectrum.rank), axis=(1, 2)))
        floors = np.maximum(self._least_share(features, spectrum) * largest, _LEAST_EIGENVALUE)
        valid = at_least(grams, floors) & (white is None or white.valid)
        coefficients = solve_where(valid, grams, products)[None]
        if white is None or (truncating and not valid.all()):
            coefficients = coefficients @ spectrum.basis.T / (1 if features.scale is None else features.scale[:, None])
            for draw in np.flatnonzero(~valid & truncating):
                scale = 1.0 if features.scale is None else features.scale[draw]
                coefficients[0, draw] = self._truncated(spectrum, scale, grams[draw], products[draw])
            moments = Moments(features, self.task.weights, self.intercept) if white else moments
            return self.answer(features, moments, coefficients, means)
        if not self.task.parameters:
            return self.answer(white.features, moments, coefficients, means)
        levels = means - np.einsum("mbkj,bj->mbk", white.features.to_table(coefficients), moments.shift)
        coefficients, levels = white.restore(coefficients, levels, moments.centred)
        if dependent:
            coefficients = _least_norm(features, spectrum, coefficients)
        found = parameters(features, spectrum.centred, coefficients, levels)
        return found.where(clear_of_zero(coefficients, spectrum.centred)[..., None])

    def _truncated(self, spectrum: Spectrum, scale: Array | float, gram: Array, products: Array) -> Array | float:
        """One draw's coefficients without its small singular values, or NaN; from its whitened cross-products."""
        shares, axes = np.linalg.eigh(gram)
        kept, rank = shares > _KEPT, spectrum.rank
        if not kept.any() or (shares[~kept] > _LOST).any():
            return np.nan
        roots, axes = np.sqrt(shares[kept]), axes[:, kept]
        factor = (axes * roots).T @ (spectrum.vectors[:, :rank] * spectrum.values[:rank]).T * scale
        left, values, right = np.linalg.svd(factor, full_matrices=False)
        ratios = values / (self._cutoff * values[0])
        if (np.abs(ratios - 1) < 1e-3).any():
            return np.nan
        return np.asarray((products @ axes / roots) @ left[:, ratios > 1] / values[ratios > 1] @ right[ratios > 1])


def _least_norm(features: Features, spectrum: Spectrum, coefficients: Array) -> Array:
    """Of all the coefficients with the same fit, the shortest in each draw's own units."""
    if features.scale is None and features.mixing is None:
        return coefficients
    root = spectrum.centred.root
    spans = features.from_table(np.broadcast_to(root, (len(features.draws), *root.shape)))
    directions = np.linalg.svd(spans, full_matrices=False)[2][:, : spectrum.rank]
    return np.asarray(coefficients @ directions.transpose(0, 2, 1) @ directions)
