"""``LogisticRegression`` and ``PoissonRegressor``: what each fold's fit minimises."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from scipy.special import softmax

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.shortcuts.cross_validation.case import Case
from daskresample.shortcuts.cross_validation.chord import Chord
from daskresample.shortcuts.cross_validation.families import Binomial, Family, Multinomial, Poisson
from daskresample.shortcuts.cross_validation.newton import Objective
from daskresample.shortcuts.cross_validation.spectrum import Spectrum

_DEFAULT_TOL, _DEFAULT_STEPS = 1e-4, 100
_MAX_COEFFICIENTS = 2_000

# How far the model's own predictions may be from the optimum's: if it ran out of steps, and if it did not.
_NEAR, _FAR = 0.01, 0.05


def logistic(case: Case) -> Chord:
    """The loss is a sum over rows, so the penalty is the same in every fold."""
    assert case.classes is not None
    model, codes, n_classes = case.estimator, case.target, len(case.classes)
    family = Binomial(codes) if n_classes == 2 else Multinomial(codes, n_classes)
    fitted = _own_fit(case, case.classes[codes], n_classes - 1)
    weights = case.row_weights
    if isinstance(model.class_weight, dict):
        weights = weights * np.array([model.class_weight.get(label, 1) for label in case.classes.tolist()])[codes]
    if weights.min() < 0 or not np.bincount(codes, weights).all():
        raise Decline("a class has no weight")
    objective = _objective(case, family, weights, logistic_penalty(model))
    start = np.zeros((n_classes - 1, objective.design.shape[1]))
    solver = Chord(case, objective, start, balanced=model.class_weight == "balanced")
    _check_reached(fitted, fitted.predict_proba(case.features) - softmax(solver.fitted(), axis=1))
    return solver


def poisson(case: Case) -> Chord:
    """The loss is a mean over rows, so the penalty shrinks with the weight that a fold keeps."""
    fitted = _own_fit(case, case.target, 1)
    weights = case.row_weights
    objective = _objective(case, Poisson(case.target), weights, case.estimator.alpha * weights.sum())
    start = np.zeros((1, objective.design.shape[1]))
    if case.estimator.fit_intercept:
        start[0, -1] = np.log(np.average(case.target, weights=weights))
    solver = Chord(case, objective, start, mean_loss=True)
    best = solver.fitted()[:, 0]
    _check_reached(fitted, (fitted.predict(case.features) - best) / (best + best.mean()))
    return solver


def _own_fit(case: Case, y: Array, outputs: int) -> Any:
    """The model itself, fitted on all the rows, so that its own checks and warnings reach the user."""
    model: Any = copy.deepcopy(case.estimator)
    case.check_origin(model.fit_intercept)
    if model.tol > _DEFAULT_TOL:
        raise Decline(f"with tol={model.tol}, refits stop short of the optimum")
    if outputs * case.features.shape[1] > min(_MAX_COEFFICIENTS, 200 + 3 * len(y)):
        raise Decline("with so many coefficients, Newton steps cost more than refits")
    try:
        model.fit(case.features, y, sample_weight=case.weights)
    except (TypeError, ValueError) as error:
        raise Decline(f"the fit on all the rows failed: {error}") from None
    return model


def _check_reached(fitted: Any, differences: Array) -> None:
    """A solver that ends far from the optimum gives another model than the one that the shortcut would assess."""
    distance, limit = np.abs(differences).max(), fitted.max_iter
    if np.max(fitted.n_iter_) >= limit and (limit < _DEFAULT_STEPS or not distance < _NEAR):
        raise Decline(f"the fit does not converge in max_iter={limit} steps; scale the features, or raise it")
    if not distance < _FAR:
        raise Decline("the model's solver stops far from the optimum; scale the features, or lower tol")


def _objective(case: Case, family: Family, weights: Array, strength: float) -> Objective:
    """The intercept's column comes last. With no penalty, any basis of the columns will do, so dependent ones go."""
    design, intercept = case.features, case.estimator.fit_intercept
    if not strength:
        lengths = np.sqrt(np.einsum("ij,ij->j", design, design))
        spectrum = Spectrum(design / np.where(lengths > 0, lengths, 1), case.target, None, intercept)
        design = spectrum.centred @ (spectrum.vectors / spectrum.values)[:, : spectrum.rank]
        if not spectrum.rank or spectrum.values[spectrum.rank - 1] < 1e-4 * spectrum.values[0]:
            raise Decline("with no penalty and columns so nearly dependent, refits depend on rounding")
    penalty = np.full(design.shape[1], float(strength))
    if intercept:
        design, penalty = np.column_stack([design - design.mean(axis=0), np.ones(len(design))]), np.append(penalty, 0)
    return Objective(family, design, weights, np.diag(penalty))
