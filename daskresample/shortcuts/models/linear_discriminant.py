"""``LinearDiscriminantAnalysis``: distances to the classes' means, in the metric of the pooled scatter."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.draws import Target
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import at_least, solve_where
from daskresample.shortcuts.models.solver import (
    EPSILON,
    LEAST_REMAINDER,
    Solver,
    Task,
    Traits,
    check_priors,
    clear_of_zero,
    linear_predictors,
    parameters,
    priors_of,
)
from daskresample.shortcuts.models.spectrum import Spectrum, whiten
from daskresample.shortcuts.moments import Centred, Moments
from daskresample.shortcuts.predictions import Predictions, from_decisions
from daskresample.shortcuts.table import Table

# The solvers that form the covariance matrix square this ratio of singular values.
_COVARIANCE_SPREAD = 1e-3
_LEAST_SPREAD = 1e-6
_MOST_CLASSES = 40


@cache
def _spends_degrees_of_freedom() -> bool:
    """Whether the SVD solver divides the scatter by n - K, as older releases do, and not by n."""
    return bool(LinearDiscriminantAnalysis().fit([[-1], [1], [3], [5]], [0, 0, 1, 1]).coef_[0, 0] < 3)


class LinearDiscriminant(Solver):
    """Works on whitened features, so no scaler can change the result."""

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        super().__init__(estimators, task)
        model = estimators[0]
        assert task.classes is not None
        self._by_svd, self._tol, self._components = model.solver == "svd", model.tol, model.n_components or 0
        self._priors = check_priors(model.priors, task.classes)
        self._spent = len(task.classes) * (self._by_svd and _spends_degrees_of_freedom())
        if not self._by_svd and (model.priors is not None or task.parameters):
            raise Decline(
                f"with solver={model.solver!r}, priors weight the covariances and coefficients are not centred"
            )

    def assess(self, table: Table, one_out: bool) -> Traits:
        (n, q), classes = table.source.shape, len(self.task.classes)  # type: ignore[arg-type]
        if self._components > min(classes - 1, table.width):
            raise Decline("n_components is more than the data allow")
        if classes > _MOST_CLASSES and not one_out:
            raise Decline("with so many classes, refits cost less")
        if one_out:
            seconds, width = 5e-7 + 5e-9 * classes * q + 2e-7 * classes**2 * (classes > 2), classes * max(q, classes)
        else:
            seconds, width = 5e-6 + 4e-9 * n * classes + 2e-11 * n * q**2 + 2e-8 * q**2, max(n * classes, q**2)
        return Traits(seconds, width, gives_parameters=True, takes_sparse=False, labels_as_text=True)

    def _spectrum(self, table: Table) -> tuple[Spectrum, float]:
        """The table's spectrum, and the least whitened scatter at which a refit keeps the same directions."""
        centred = Centred.of(table)
        spectrum = Spectrum.of(table, centred, equal_lengths=self._by_svd)
        sizes, squares = np.abs(centred.centre[: table.width]), centred.squares[: table.width]
        if not spectrum.rank or self._tol >= 0.5 or (sizes[squares == 0] % 1).any():
            raise Decline("a column is constant, or tol is so large that refits drop most directions")
        if ((squares > 0) & (squares <= table.n_rows * (_LEAST_SPREAD * sizes) ** 2)).any():
            raise Decline("a column is so nearly constant that refits depend on rounding")
        cutoff = max(self._tol, _LEAST_SPREAD) if self._by_svd else _COVARIANCE_SPREAD * spectrum.values[0]
        least = max(10 * LEAST_REMAINDER, 1.01 * (cutoff / spectrum.values[spectrum.rank - 1]) ** 2)
        dependent = spectrum.rank < table.width
        if least > 0.5 or (dependent and (not self._by_svd or self._tol < 1e-10 or self.task.parameters)):
            raise Decline("the columns are so nearly dependent that each refit drops its own directions")
        return spectrum, least

    def _check_origin(self, features: Features, spectrum: Spectrum, scatter: float) -> Array | bool:
        """The other solvers measure from the origin, so a score is a difference of terms as large as this."""
        if self._by_svd:
            return True
        centres = features.at(spectrum.centred.centre) / (1 if features.scale is None else features.scale)
        sizes = features.table.n_rows * (1 + (((centres @ spectrum.vectors) / spectrum.values) ** 2).sum(axis=1))
        accurate = EPSILON * sizes / scatter * min(spectrum.gram_condition, spectrum.spread**-2) < 1e-8
        if features.draws.strict and not accurate.any():
            raise Decline("this solver loses digits on columns so far from zero; centre them first")
        return np.asarray(accurate)

    def _full_fit(self, features: Features, spectrum: Spectrum, target: Target) -> tuple[Array, Array, float]:
        """Deviations and class means where the pooled scatter is the identity, and its least eigenvalue before."""
        X = whiten(features, spectrum).features.table.values
        means = target.columns[0].T @ X / target.class_sizes[:, None]
        within = X - means[target.values[0]]
        values, vectors = np.linalg.eigh(within.T @ within)
        if not values[0] > 10 * LEAST_REMAINDER:
            raise Decline("some combination of columns is constant within every class, or nearly so")
        return within @ (vectors / np.sqrt(values)), means @ (vectors / np.sqrt(values)), values[0]

    def leave_one_out(self, features: Features) -> Predictions:
        """Leaving out a row takes a rank-one term from the scatter, which Sherman and Morrison's formula inverts."""
        draws, (spectrum, least) = features.draws, self._spectrum(features.table)
        fit = partial(self._full_fit, features, spectrum, draws.target)
        within, means, scatter = self.prepared.get((spectrum, draws.target), fit)
        own, codes, lines = within[draws.left_out], draws.target.values[0, draws.left_out], np.arange(len(draws))
        counts = draws.target.class_sizes[codes]
        reach = counts / (counts - 1)
        remainder = 1 - reach * np.einsum("ij,ij->i", own, own)
        gaps = (own + means[codes])[:, None] - means
        gaps[lines, codes] = reach[:, None] * own
        # The downdated metric adds one coordinate: the part of each gap that lies along the row.
        along = np.einsum("ikj,ij->ik", gaps, own) * np.sqrt(reach / remainder)[:, None]
        priors, factor = priors_of(self._priors, draws.class_totals()), draws.n_rows - 1 - self._spent
        valid = (remainder * scatter > least) & self._check_origin(features, spectrum, scatter)
        distances = np.einsum("ikj,ikj->ik", gaps, gaps) + along**2
        if len(means) > 2:
            gaps = np.dstack([gaps, along])
            middle = priors[:, None] @ gaps
            distances -= np.einsum("ikj,ikj->ik", middle, middle)
            valid &= self._keeps_contrasts((gaps - middle) @ (gaps - middle).transpose(0, 2, 1), priors, spectrum.rank)
        return self._respond((np.log(priors) - 0.5 * factor * distances).T[:, None]).where(valid)

    def fit(self, features: Features) -> Predictions:
        draws, (spectrum, least) = features.draws, self._spectrum(features.table)
        white = whiten(features, spectrum)
        moments = Moments(white.features)
        shares, _, sums = moments.against(draws.target)
        means = sums / (shares * moments.total[:, None])[:, :, None]
        scatter = moments.gram() - sums.transpose(0, 2, 1) @ means
        valid = white.valid & at_least(scatter, least * (1 if draws.given is None else draws.given.max(axis=1)))
        valid &= self._check_origin(features, spectrum, 0.1)
        priors = priors_of(self._priors, shares)
        middle = priors[:, None] @ means
        slopes = solve_where(valid, scatter, means - middle) * (moments.total - self._spent)[:, None, None]
        products = slopes @ (means - middle).transpose(0, 2, 1)
        levels = np.log(priors) - 0.5 * np.einsum("bkk->bk", products) - (slopes * middle).sum(axis=2)
        levels -= np.einsum("bkj,bj->bk", white.features.to_table(slopes), moments.shift)
        if shares.shape[1] == 2:
            slopes, levels = slopes[:, 1:] - slopes[:, :1], levels[:, 1:] - levels[:, :1]
        else:
            valid &= self._keeps_contrasts(products, priors, spectrum.rank)
        if self.task.parameters:
            restored = white.restore(slopes[None], levels[None], moments.centred)
            valid = valid & clear_of_zero(restored[0], spectrum.centred)
            return parameters(features, spectrum.centred, *restored).where(valid[..., None])
        scores = linear_predictors(white.features, moments.centred, slopes[None], levels[None], ties=True)
        return self._respond(scores).where(valid[:, None])

    def _respond(self, scores: Array) -> Predictions:
        found = from_decisions(scores)
        if len(scores) > 2 and not self._by_svd:
            del found.responses["decision"]  # Those solvers' scores depend on the origin.
        return found

    def _keeps_contrasts(self, products: Array, priors: Array, rank: int) -> Array | bool:
        """Whether a refit keeps every direction in which the class means differ; it drops the faint ones."""
        if not self._by_svd:
            return True
        values = np.linalg.eigvalsh(np.nan_to_num(products * np.sqrt(priors[:, None] * priors[:, :, None])))
        return np.asarray(values[:, -min(priors.shape[1] - 1, rank)] > (1.01 * self._tol**2 + 1e-14) * values[:, -1])
