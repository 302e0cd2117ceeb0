"""Reads a recognised model and its data into the arrays that a solver starts from."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fitter import Fitter
from daskresample.shortcuts.cross_validation.scaling import Scaling
from daskresample.shortcuts.cross_validation.table import SHORTCUTS, recognise, steps_of


@dataclass(frozen=True, eq=False)
class Case:
    """A final estimator, and what it would be fitted on if no row were left out.

    Attributes:
        features: What the earlier steps make of all the rows, as finite doubles. Never write to it.
        unscaled: The same, before ``scaling``.
        target: A regressor's target as doubles, or each row's position among a classifier's ``classes``.
        weights: The weights that reach the fit.
        scaling: The scaler just before the estimator, if there is one.
        inner_scaling: The scaler before a ``PolynomialFeatures``, if there is one. ``powers`` are then its
            exponents, a line per output.
        one_row: Whether every fold is a single row.
    """

    estimator: Any
    features: Array
    unscaled: Array
    target: Array
    classes: Array | None
    weights: Array | None
    scaling: Scaling | None
    inner_scaling: Scaling | None
    powers: Array | None
    one_row: bool

    @property
    def row_weights(self) -> Array:
        """``weights``, or ones."""
        return np.ones(len(self.features)) if self.weights is None else self.weights

    @property
    def rescaled(self) -> bool:
        """Whether each fold divides the estimator's columns by numbers of its own."""
        return self.scaling is not None and self.scaling.divides

    def check_origin(self, intercept: bool) -> None:
        """Decline if each fold moves the origin and the model has no intercept to absorb that."""
        if not intercept and any(scaling and scaling.centres for scaling in (self.scaling, self.inner_scaling)):
            raise Decline("without an intercept, each fold's centring changes the model")


def read_case(fitter: Fitter, sample: Sample, one_row: bool = True) -> Case:
    """Apply the steps of a model that ``find_shortcut`` has accepted. Declines data that refits treat specially."""
    *steps, estimator = steps_of(fitter.template)
    target = _target(fitter, sample, estimator)
    X = sample.X
    features = unscaled = _doubles(X)
    scaling: Scaling | None = None
    inner = powers = None
    for step in steps:
        if inner is not None:
            allowed = scaling is None and _is(step, "StandardScaler")
        else:
            allowed = scaling is None or (_keeps_span(step) and recognise(estimator, SHORTCUTS).spans)
        if not allowed:
            raise Decline(f"{type(step).__name__} follows a scaler, so its output differs in each fold; scale last")
        if _is(step, "StandardScaler"):
            scaling = Scaling(step, features)
            X = features = scaling.output
            continue
        fitted = copy.deepcopy(step)
        X = _map_rows(fitted, X)
        features = unscaled = _doubles(X)
        if scaling is not None:
            inner, powers, scaling = scaling, fitted.powers_, None
    weights = sample.weights if fitter.weight_keyword else None
    return Case(estimator, features, unscaled, target, fitter.classes, weights, scaling, inner, powers, one_row)


def _is(estimator: Any, name: str) -> bool:
    return type(estimator).__name__ == name


def _keeps_span(step: Any) -> bool:
    """Whether the step's columns span the same space however its input is shifted and scaled."""
    return _is(step, "PolynomialFeatures") and (not np.ndim(step.degree) or step.degree[0] <= 1)


def _map_rows(step: Any, X: Any) -> Any:
    if _is(step, "FunctionTransformer"):
        elementwise = isinstance(step.func, np.ufunc) and step.func.signature is None
        if not (elementwise or step.func is None):
            raise Decline("a FunctionTransformer may look across rows, unless its function is a NumPy ufunc")
    try:
        return step.fit_transform(X if getattr(step, "copy", True) else copy.deepcopy(X))
    except (TypeError, ValueError) as error:
        raise Decline(f"{type(step).__name__} refused the data: {error}") from None


def _doubles(X: Any) -> Array:
    if sparse.issparse(X):
        raise Decline("the features are sparse")
    if isinstance(X, pd.DataFrame):
        X = _frame_values(X)
    try:
        values = np.asarray(X)
    except ValueError:
        raise Decline("the features are not a table of numbers") from None
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise Decline("the features are not a table of numbers")
    if values.dtype.kind == "f" and values.dtype.itemsize != 8:
        raise Decline(f"the features are {values.dtype}, so refits round differently; convert them to float64")
    values = np.ascontiguousarray(values, dtype=float)
    if not np.isfinite(np.vdot(values, values)):
        raise Decline("the features hold missing, infinite or huge values")
    return values


def _frame_values(frame: pd.DataFrame) -> Array:
    dtypes = set(frame.dtypes)
    if any(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
        raise Decline("the features are sparse")
    if not dtypes or any(dtype.kind not in "biuf" for dtype in dtypes):
        raise Decline("the features are not a table of numbers")
    if len({type(name) is str for name in frame.columns}) > 1 or not frame.columns.is_unique:
        raise Decline("the columns' names repeat, or mix text with other types")
    common = np.result_type(*(getattr(dtype, "numpy_dtype", dtype) for dtype in dtypes))
    missing = any(not isinstance(dtype, np.dtype) for dtype in dtypes) and frame.isna().any(axis=None)
    return frame.to_numpy(float, na_value=np.nan) if missing else frame.to_numpy(common)


def _target(fitter: Fitter, sample: Sample, estimator: Any) -> Array:
    target = sample.target
    if not fitter.classifying:
        if target.dtype.kind not in "biuf" or target.ndim > 2 or sparse.issparse(sample.y):
            raise Decline("the target is not a dense array of numbers")
        if target.dtype.kind == "f" and target.dtype.itemsize != 8 and _is(estimator, "KNeighborsRegressor"):
            raise Decline(f"the target is {target.dtype}, so refits round differently; convert it to float64")
        return np.asarray(target, dtype=float)
    if fitter.classes is None or len(fitter.classes) < 2:
        raise Decline("the target is not one column with at least two classes")
    if getattr(sample.y, "dtype", None) == np.dtype(object) and not isinstance(fitter.classes[0], str):
        raise Decline("the labels are objects other than text")
    return np.searchsorted(fitter.classes, target)
