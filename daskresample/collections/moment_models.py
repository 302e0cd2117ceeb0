"""Fits the models that depend only on means and cross-products.

The estimator itself is fitted, on a few rows that have exactly the moments of the real ones.
"""

from __future__ import annotations

import copy
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_matrix

from daskresample.collections.fits import DensityFit, Fit, LinearFit
from daskresample.collections.rows import Columns
from daskresample.collections.steps import FitFeatures
from daskresample.collections.summaries import Summary, rows_like
from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.shortcuts.models.conjugate_gradients import with_twins

REGRESSORS = ("LinearRegression", "Ridge", "Lasso", "ElasticNet", "PLSRegression")
CLASSIFIERS = ("LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis", "GaussianNB")
# The gap allowed between two runs of iterations: a share of a residual, or for a perfect fit, of the target.
_MOST_GAP, _NO_GAP = 2e-3, 1e-5


def fit_regressor(
    model: Any, features: FitFeatures, summary: Summary, centre: Array, flat: bool, sparse: bool
) -> LinearFit:
    """Fit on the rows of a summary. ``flat`` says that y is one-dimensional, and ``sparse`` that X is sparse."""
    width, name = len(centre), type(model).__name__
    index = np.append(features.index, np.arange(width, len(summary.mean)))
    scale = np.append(features.scale, np.ones(len(summary.mean) - width))
    mean = np.append(features.of(summary.mean), summary.mean[width:])
    covariance = summary.scatter[np.ix_(index, index)] * scale * scale[:, None] / summary.weight
    if name == "PLSRegression":  # It divides its variances by one less than the rows.
        covariance *= (1 - 1 / (2 * len(index))) * summary.count / np.maximum(summary.count - 1, 1)
    rows = rows_like(mean, covariance)
    X, y = np.split(rows, [len(features.index)], axis=1)
    weights = (
        {"sample_weight": np.full(len(X), summary.weight / len(X))} if name in ("LinearRegression", "Ridge") else {}
    )
    fitted = _fit(model, {}, csr_matrix(X) if sparse else X, y[:, 0] if flat else y, **weights)
    if sparse and name in ("LinearRegression", "Ridge") and not _is_steady(fitted, mean, covariance, summary.weight):
        warn(
            f"On sparse columns like these, rounding may decide where {name} stops, so a fit in memory may score "
            "differently. Scale the numbers, or give OneHotEncoder sparse_output=False."
        )
    if name == "PLSRegression":
        del fitted.x_scores_, fitted.y_scores_  # They are those of the made-up rows.
    return _linear(fitted, features, fitted.predict(features.of(centre)[None]), "identity")


def _is_steady(fitted: Any, mean: Array, covariance: Array, weight: Array) -> bool:
    """Whether the iterations on a sparse matrix end at this fit, whatever the rounding."""
    lsqr, width = not hasattr(fitted, "alpha"), fitted.n_features_in_
    if not lsqr and (fitted.solver_ != "sparse_cg" or np.size(fitted.alpha) > 1):
        return True
    sums = weight * (covariance if fitted.fit_intercept else covariance + np.outer(mean, mean))
    gram, products, squares = sums[:width, :width], sums[None, width:, :width], sums.diagonal()[None, width:]
    sizes = np.where(gram.diagonal() > 0, gram.diagonal(), np.nan)[None]
    offsets, alphas = weight * mean[:width] ** 2 * fitted.fit_intercept, np.ravel(0.0 if lsqr else fitted.alpha)
    rules = (getattr(fitted, "tol", 1e-6), 2 * width, squares) if lsqr else (fitted.tol, fitted.max_iter or 10 * width)
    with np.errstate(all="ignore"):
        own, twin, steady = with_twins(lambda lines: lines @ gram, products, alphas, sizes, offsets, *rules)
    gaps, residuals = np.concatenate([own, twin]) - fitted.coef_, squares - np.vecdot(own, products)
    allowed = np.maximum(_MOST_GAP**2 * residuals, _NO_GAP**2 * squares)
    return bool(steady.all() and (np.vecdot(gaps @ gram, gaps) <= allowed).all())


def fit_classifier(
    model: Any, features: FitFeatures, by_class: Summary, centre: Array, columns: Columns, sparse: bool
) -> Fit:
    """Fit on the rows of a summary of each class. Every class gets as many rows, so the priors are passed."""
    name, counts, size = type(model).__name__, by_class.count, 2 * len(features.index)
    assert columns.classes is not None
    if name == "QuadraticDiscriminantAnalysis" and counts.min() < max(2, size // 2):  # Made-up rows would hide this.
        raise ValueError(
            f"{name} needs at least {max(2, size // 2)} training rows of each class for these columns. Got "
            f"{counts.min():.0f} of {columns.classes.tolist()[counts.argmin()]!r}. Drop or merge classes so rare, or "
            "use LinearDiscriminantAnalysis."
        )
    scatters = by_class.scatter[:, features.index][:, :, features.index] * features.scale * features.scale[:, None]
    covariances = scatters / by_class.weight[:, None, None]
    settings = {"priors": by_class.weight / by_class.weight.sum()} if model.priors is None else {}
    if name != "GaussianNB" and getattr(model, "solver", "svd") == "svd":
        spent = _degrees_spent(model.__class__)
        if name == "LinearDiscriminantAnalysis":
            scatters = np.broadcast_to(scatters.mean(axis=0), scatters.shape)
            counts = np.full(len(counts), counts.mean())
        covariances = scatters * ((size - spent) / size / np.maximum(counts - spent, 1))[:, None, None]
    X = np.vstack(list(map(rows_like, features.of(by_class.mean), covariances)))
    if name == "GaussianNB":  # Its smoothing is a share of the largest variance in all the rows.
        whole = by_class.pooled()
        largest = (whole.plain_squares[features.index] * features.scale**2).max() / whole.count
        settings["var_smoothing"] = model.var_smoothing * largest / (X.var(axis=0).max() or 1)
    fitted = _fit(model, settings, csr_matrix(X) if sparse else X, np.repeat(columns.classes, size))
    if name == "GaussianNB":
        fitted.class_count_ = by_class.weight.copy()
    if name == "LinearDiscriminantAnalysis":
        if model.solver == "eigen":
            _set_axes(fitted, features, by_class.pooled())
        return _linear(fitted, features, fitted.decision_function(features.of(centre)[None]), "classes")
    return DensityFit(features, fitted, centre)


def _set_axes(fitted: Any, features: FitFeatures, whole: Summary) -> None:
    """The eigen solver's axes rest on the covariance of all the rows, in which classes count by their sizes."""
    total = features.matrix() @ whole.scatter @ features.matrix().T / whole.count
    values, vectors = eigh(total - fitted.covariance_, fitted.covariance_)
    fitted.scalings_ = vectors[:, ::-1]
    fitted.explained_variance_ratio_ = (values / values.sum())[::-1][: len(fitted.explained_variance_ratio_)]


def _fit(model: Any, settings: dict[str, Any], X: Array, y: Array, **weights: Array) -> Any:
    """A copy that is fitted under some other settings, and then shows the user's."""
    fitted = copy.deepcopy(model)
    vars(fitted).update(settings)
    vars(fitted.fit(X, y, **weights)).update({name: vars(model)[name] for name in settings})
    return fitted


def _linear(fitted: Any, features: FitFeatures, levels: Array, link: Any) -> LinearFit:
    return LinearFit(features, fitted, np.atleast_2d(fitted.coef_) @ features.matrix(), np.ravel(levels), link)


@cache
def _degrees_spent(kind: type) -> int:
    """Whether a discriminant's SVD solver takes 1 from each class's count, as older releases do."""
    fitted = kind().fit([[-1], [1], [3], [5]], [0, 0, 1, 1])
    return int(fitted.coef_[0, 0] < 3 if hasattr(fitted, "coef_") else fitted.scalings_[0][0] > 1.5)
