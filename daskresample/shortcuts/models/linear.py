"""``LinearRegression`` and ``Ridge``: each draw solves (XᵀWX + alpha I) β = XᵀWy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import at_least, solve_where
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


class Linear(Solver):
    """What the two share: the ways to solve a block of draws, and the answer from their coefficients."""

    alphas: Array

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self.intercept = bool(estimators[0].fit_intercept)

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), members = table.source.shape, len(self.alphas)
        size = min(n, q)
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
            own = features.take(np.array([draw]))
            X = own.from_table((moments.centred.values[rows] - moments.shift[draw])[None])[0] * roots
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
    """Serves a path of penalties. Sparse features get the optimum that the model's iterations approach."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        if any(np.size(model.alpha) != 1 for model in estimators):
            raise Decline("each output has a penalty of its own")
        self.alphas = np.array([np.ravel(model.alpha)[0] for model in estimators], dtype=float)
        self.hardest = np.argsort(self.alphas).tolist()
        if task.sparse:
            self.converged = {"tol": 1e-13}
        self._solver = estimators[0].solver

    def assess(self, table: Table, one_out: bool) -> Traits:
        return replace(super().assess(table, one_out), takes_sparse=self._solver == "auto")

    def leave_one_out(self, features: Features) -> Predictions | None:
        weights, ratios = self.weights_of(features), variance_ratios(features)
        if weights is not None and weights.ndim == 2:
            return None
        centred = Centred.of(features.table, weights, self.intercept)
        spectrum, rows = Spectrum.of(features.table, centred), features.draws.left_out
        self._check(spectrum.values[[0, -1]] ** 2, spectrum.gram_condition, spectrum.saturated and ratios is None)
        if not self.alphas.all() and spectrum.rank < features.table.width:
            raise DeclineMembers("with dependent columns and no penalty, refits depend on rounding", self.hardest[:1])
        if ratios is not None and spectrum.saturated and not self.alphas.all():
            return None
        leverages = self.leverages(features, spectrum)
        assert rows is not None
        values, remainders = leverages.unscaled(rows) if ratios is None else leverages.scaled(rows, ratios)
        return self.respond(values).where(remainders > 0)

    def _check(self, ends: Array, equal_lengths: float, dual: bool = False) -> None:
        if not ends[0]:
            raise Decline("no column varies")
        conditions = np.minimum((ends[0] + self.alphas) / (ends[1] + self.alphas), equal_lengths)
        if (weak := ~(conditions <= _MAX_CONDITION) & (not dual)).any():
            reason = "the penalty is too small for columns so nearly dependent"
            raise DeclineMembers(reason, np.flatnonzero(weak).tolist())

    def fit(self, features: Features) -> Predictions:
        moments, table = Moments(features, self.weights_of(features), self.intercept), features.table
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
                self._check(spectrum.values[[0, -1]] ** 2, spectrum.gram_condition)
            units = (sizes + weakest) ** -0.5
            equal = (grams + weakest * np.eye(table.width)) * units[:, None] * units[:, :, None]
            valid = at_least(equal, 10 / _MAX_CONDITION)
            grams[~valid] = np.eye(table.width)
        varying = (np.einsum("bii->bi", grams) >= 1e-12 * sizes).all(axis=1)
        coefficients = _along_path(grams, products, self.alphas, mild)
        if self.task.parameters:
            valid = valid & varying & clear_of_zero(coefficients, moments.centred)
        return self.answer(features, moments, coefficients, means).where(valid[..., None])


class LeastSquares(Linear):
    """Valid wherever a refit keeps the same directions as the fit on all the rows.

    Scalers need no correction: they change the basis of the columns, but not the space that they span.
    """

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        self.alphas, self._cutoff = np.zeros(1), getattr(estimators[0], "tol", 0.0)  # scikit-learn 1.6 has none.
        if task.sparse:
            self.converged, self._cutoff = {"tol": 1e-14}, max(estimators[0].tol, _LEAST_CUTOFF)

    def assess(self, table: Table, one_out: bool) -> Traits:
        return replace(super().assess(table, one_out), often_needs_refit=not one_out and 2 * table.width > table.n_rows)

    def _spectrum(self, table: Table) -> Spectrum:
        spectrum = Spectrum.of(table, Centred.of(table, self.task.weights, self.intercept))
        if not spectrum.rank:
            raise Decline("no column varies")
        if spectrum.spread <= max(self._cutoff * 1.001, 2e-7):
            raise Decline("LinearRegression drops small singular values here, or nearly; scale the columns first")
        if spectrum.rank < table.width and self._cutoff < _LEAST_CUTOFF:
            raise Decline(f"with dependent columns and tol={self._cutoff}, refits depend on rounding")
        return spectrum

    def _least_share(self, features: Features, spectrum: Spectrum) -> Array | float:
        """The share of each direction's information that a draw must keep for no singular value to be dropped."""
        stretch = 1.0 if features.scale is None else features.scale.max(axis=1) / features.scale.min(axis=1)
        return (self._cutoff / spectrum.spread * stretch) ** 2

    def leave_one_out(self, features: Features) -> Predictions | None:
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
        spectrum, table = self._spectrum(features.table), features.table
        if spectrum.saturated:
            return self.by_kernels(features, Moments(features, self.task.weights, self.intercept), 2 * self._cutoff)
        white, dependent = whiten(features, spectrum), spectrum.rank < table.width
        if dependent and not spectrum.centred.weights.all() and not features.fixed:
            raise Decline("with dependent columns and rows of no weight, the scale decides some predictions")
        moments = Moments(white.features, self.task.weights, self.intercept)
        grams, (means, _, products) = moments.gram(), moments.against(features.draws.target)
        largest = np.minimum(np.einsum("bii->b", grams), 1 + np.linalg.norm(grams - np.eye(spectrum.rank), axis=(1, 2)))
        floors = np.maximum(self._least_share(features, spectrum) * largest, _LEAST_EIGENVALUE)
        valid = white.valid & at_least(grams, floors)
        coefficients = solve_where(valid, grams, products)[None]
        if not self.task.parameters:
            return self.answer(white.features, moments, coefficients, means)
        levels = means - np.einsum("mbkj,bj->mbk", white.features.to_table(coefficients), moments.shift)
        coefficients, levels = white.restore(coefficients, levels, moments.centred)
        if dependent:
            coefficients = _least_norm(features, spectrum, coefficients)
        found = parameters(features, spectrum.centred, coefficients, levels)
        return found.where(clear_of_zero(coefficients, spectrum.centred)[..., None])


def _least_norm(features: Features, spectrum: Spectrum, coefficients: Array) -> Array:
    """Of all the coefficients with the same fit, the shortest in each draw's own units."""
    if features.scale is None and features.mixing is None:
        return coefficients
    root = spectrum.centred.root
    spans = features.from_table(np.broadcast_to(root, (len(features.draws), *root.shape)))
    directions = np.linalg.svd(spans, full_matrices=False)[2][:, : spectrum.rank]
    return np.asarray(coefficients @ directions.transpose(0, 2, 1) @ directions)
