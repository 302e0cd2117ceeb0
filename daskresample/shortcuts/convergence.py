"""Whether an iterative model's own solver reaches the optimum that its shortcut gives."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.metrics.measure import METHODS
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.linalg import threads_for
from daskresample.shortcuts.models.solver import DeclineMembers
from daskresample.shortcuts.problem import Problem

# How far an iterative model's own predictions may be from the optimum's: if it ran out of steps, and if it did not.
_NEAR, _FAR = 0.01, 0.05
_DEFAULT_STEPS = 100
_SAMPLE_ROWS = 2_000


def check_convergence(problem: Problem) -> None:
    """Decline the members whose own solver ends far from the optimum: they are other models than the shortcut's.

    The real estimator is fitted on all the rows, so its own checks and warnings reach the user.
    """
    solver, data = problem.solver, problem.data
    if not (solver.converged and solver.hardest):
        return
    n = data.sample.n_rows
    rows = np.unique(np.linspace(0, n - 1, _SAMPLE_ROWS).astype(np.intp))
    X = problem.reference.matrix(0)[:n]
    X = sparse.csr_matrix(X) if solver.task.sparse else X
    y, weights = data.sample.target, None if data.weights is None else data.weights[:n]
    best, reason = cache(lambda: problem.on_all_rows(rows[None]).responses), ""
    failed: list[int] = []
    for member in solver.hardest:
        model = copy.deepcopy(problem.estimators[member])
        if getattr(model, "random_state", 0) is None:
            model.random_state = 0
        try:
            with threads_for(*X.shape):
                model.fit(X.copy(), y, **({} if weights is None else {"sample_weight": weights}))
        except (TypeError, ValueError) as error:
            raise Decline(f"the fit on all the rows failed: {error}") from None
        if solver.is_near(model) or not (objection := _objection(model, X[rows], best(), member, data)):
            break
        failed, reason = [*failed, member], reason or objection
    if failed:
        raise DeclineMembers(reason, failed)


def _objection(model: Any, X: Any, best: Mapping[str, Array], member: int, data: Data) -> str | None:
    if "parameters" in best:
        lines = best["parameters"][member, 0]
        own, tiny = np.atleast_2d(model.coef_), np.finfo(float).tiny
        gaps = X @ (own - lines[:, 1:]).T + (model.intercept_ - lines[:, 0])
        distance = np.abs(gaps).max() / (
            4 + np.abs(X @ own.T).max() if data.classes is not None else (X @ own.T).std() + tiny
        )
        spreads = (X.toarray() if sparse.issparse(X) else X).std(axis=0)  # Like columns can trade their coefficients.
        distance = max(
            distance, np.abs((own - lines[:, 1:]) * spreads).max() / (np.abs(own * spreads).max() + tiny) / 2
        )
    else:
        kind = "label" if data.classes is None else "probability" if "probability" in best else "decision"
        own, optimum = np.asarray(getattr(model, METHODS[kind])(X)), best[kind][member, 0]
        spread = data.target.values.std(axis=1) if kind == "label" else 1
        distance = (
            np.abs(own.reshape(optimum.shape) - optimum) / (spread + 0.1 * np.abs(optimum - optimum.mean()))
        ).max()
    limit = getattr(model, "max_iter", None) or -1
    steps = 0 if getattr(model, "n_iter_", None) is None else np.max(model.n_iter_)
    if 0 < limit <= steps and (limit < _DEFAULT_STEPS or not distance < _NEAR):
        return f"the fit does not converge in max_iter={limit} steps; scale the features, or raise it"
    if not distance < _FAR:
        return "the model's solver stops far from the optimum; scale the features, or lower tol"
    return None
