"""``LinearDiscriminantAnalysis``: leaving a row out takes a rank-one term from the pooled scatter."""

from __future__ import annotations

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.solver import EPSILON, LEAST_REMAINDER, Answer, Priors, Solver, from_scores
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

# The solvers that form the covariance matrix square this ratio of singular values.
_COVARIANCE_SPREAD = 1e-3
_LEAST_SPREAD = 1e-6


class LinearDiscriminant(Solver):
    """Works where the pooled scatter is the identity, so no scaler can change the result."""

    def __init__(self, case: Case) -> None:
        assert case.classes is not None
        model, codes = case.estimator, case.target
        self._codes, self._classes, self._by_svd = codes, case.classes, model.solver == "svd"
        self._priors = Priors(model.priors, codes, case.row_weights)
        if (model.n_components or 0) > min(len(case.classes) - 1, case.features.shape[1]):
            raise Decline("n_components is more than the data allow")
        if not self._by_svd and model.priors is not None:
            raise Decline(f"with priors, solver={model.solver!r} weights each class's covariance by them")
        X = _varying_columns(case) if self._by_svd else case.features
        means = np.array([X[codes == code].mean(axis=0) for code in range(len(case.classes))])
        within = X - means[codes]
        lengths = np.sqrt(np.einsum("ij,ij->j", within, within))
        if (lengths <= _LEAST_SPREAD * np.sqrt(len(X)) * np.abs(means).max(axis=0)).any():
            raise Decline("a column is constant within every class, or nearly so")
        self._tol = model.tol
        basis, self._least = self._whitening(within, means - means[0], lengths)
        if not self._by_svd:
            # These solvers measure from the origin, so a score is a difference of terms as large as this.
            size = len(X) * ((means @ basis) ** 2).sum(axis=1).max()
            if EPSILON * size * np.linalg.cond(within.T @ within / lengths / lengths[:, None]) > 1e-9:
                raise Decline(f"solver={model.solver!r} loses digits on columns so far from zero; centre them first")
        self._within, self._means = within @ basis, (means - means.mean(axis=0)) @ basis
        self.width = len(means) * max(basis.shape[1], len(means))
        self.seconds = 5e-7 + 5e-9 * self.width + 2e-7 * len(means) ** 2 * (len(means) > 2)

    def _whitening(self, within: Array, contrasts: Array, lengths: Array) -> tuple[Array, float]:
        """The map to whitened coordinates, and the least remainder at which a refit keeps the same directions."""
        units = lengths if self._by_svd else np.ones_like(lengths)
        spectrum = Spectrum(within / units, self._codes, None, intercept=False)
        values, vectors = spectrum.values[: spectrum.rank], spectrum.vectors[:, : spectrum.rank]
        cutoff = max(self._tol, _LEAST_SPREAD) if self._by_svd else _COVARIANCE_SPREAD * values[0]
        least = max(10 * LEAST_REMAINDER, 1.01 * (cutoff / values[-1]) ** 2)
        contrasts = contrasts / units
        outside = np.abs(contrasts - contrasts @ vectors @ vectors.T).max() > 1e-11 * np.abs(contrasts).max()
        if least > 0.5 or (len(values) < len(units) and (outside or not self._by_svd or self._tol < 1e-10)):
            raise Decline("the columns are so nearly dependent within classes that each refit drops its own directions")
        return vectors / values / units[:, None], least

    def without_each(self, rows: Array) -> Answer:
        own, codes, lines = self._within[rows], self._codes[rows], np.arange(len(rows))
        counts = self._priors.totals[codes]
        reach = counts / (counts - 1)
        remainder = 1 - reach * np.einsum("ij,ij->i", own, own)
        gaps = (own + self._means[codes])[:, None] - self._means
        gaps[lines, codes] = reach[:, None] * own
        # The downdated metric adds one coordinate: the part of each gap that lies along the row.
        along = np.einsum("ikj,ij->ik", gaps, own) * np.sqrt(reach / remainder)[:, None]
        distances = np.einsum("ikj,ikj->ik", gaps, gaps) + along**2
        priors, sure = self._priors.without_each(rows), (counts > 1) & (remainder > self._least)
        if self._by_svd and len(self._classes) > 2:
            sure[sure] = self._keeps_contrasts(np.dstack([gaps, along])[sure], priors[sure])
        return from_scores(np.log(priors) - 0.5 * (len(self._codes) - 1) * distances, sure, self._classes)

    def _keeps_contrasts(self, gaps: Array, priors: Array) -> Array:
        """Whether a refit keeps every direction in which the class means differ; it drops the faint ones."""
        spread = np.sqrt(priors)[:, :, None] * (gaps - priors[:, None] @ gaps)
        values = np.linalg.eigvalsh(spread @ spread.transpose(0, 2, 1))
        rank = min(len(self._classes) - 1, self._means.shape[1])
        return values[:, -rank] > (1.01 * self._tol**2 + 1e-14) * values[:, -1]


def _varying_columns(case: Case) -> Array:
    """The features without constant columns, which refits ignore as long as their means come out exact."""
    constant = (case.unscaled[0] == case.unscaled).all(axis=0)
    if constant.all() or (case.unscaled[0, constant] % 1).any() or case.estimator.tol >= 0.5:
        raise Decline("a column is constant, or tol is so large that refits drop most directions")
    return case.features[:, ~constant] if constant.any() else case.features
