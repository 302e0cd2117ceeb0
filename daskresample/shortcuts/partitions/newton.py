"""Logistic and Poisson regression by Newton's method, in passes that each serve every draw of every candidate.

A pass gives each draw its own gradient, so each converges to its own optimum. With many rows the draws' Hessians
hardly differ, so they share that of the fit on all the rows; one that then converges slowly gets its own.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.errors import warn
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.schemes.by_hash import HashDesign, PoissonDesign
from daskresample.shortcuts.models.families import Binomial, Family, Multinomial, Poisson
from daskresample.shortcuts.models.newton import Objective
from daskresample.shortcuts.partitions.fits import LinearFit
from daskresample.shortcuts.partitions.rows import Columns, Rows
from daskresample.shortcuts.partitions.steps import Features
from daskresample.shortcuts.partitions.summaries import Summary, principal_axes
from daskresample.shortcuts.partitions.survey import MAX_SUMS, check_order

GLMS = ("LogisticRegression", "PoissonRegressor")
_MAX_PASSES = 60
# Steps are measured by their largest change in the predictor, for one standard deviation of a column.
_ACCURACY, _SAFE_STEP, _SAME_HESSIAN = 2e-7, 0.05, 1e-3
_SLOW = 0.25
_CHEAP_PRODUCTS = 2e9


class Request(NamedTuple):
    """What one pass is to evaluate for one candidate, with a first axis of problems.

    Attributes:
        lines: Coefficients of the centred table and a last column of ones.
        class_weights: For each class; or a single 1.
        losses: Whether the losses are wanted, and ``hessians`` for which problems those are.
    """

    family: Family
    draws: Array
    lines: Array
    class_weights: Array
    losses: bool
    hessians: Array


@dataclass(frozen=True)
class NewtonPass(Evaluator):
    """Its partial has each request's losses, gradients and Hessians, without the penalty."""

    columns: Columns
    design: HashDesign | PoissonDesign
    centre: Array
    weighted: bool
    marks: dict[int, Array]
    requests: Sequence[Request] = ()
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        check_order(data, self.marks.get(batch.draws.start))
        rows = Rows(data, self.columns)
        totals: Partial = {}
        for chunk in rows.chunks(6 * self.columns.width + 8 * self.design.n_draws * self.columns.n_classes):
            table, counts = self.table(rows, chunk), self.design.counts(rows.ids[chunk])
            counts *= rows.weights[chunk] if self.weighted and rows.weights is not None else 1
            for at, request in enumerate(self.requests):
                with np.errstate(over="ignore", invalid="ignore"):
                    for name, values in _derivatives(request, table, rows.target(chunk), counts, rows.space).items():
                        totals[f"{name} {at}"] = totals.get(f"{name} {at}", 0) + values
        return totals

    def table(self, rows: Rows, chunk: slice) -> Array:
        """The centred columns, and a line of ones."""
        width, block = len(self.centre), rows.block(chunk)
        table = rows.space("table", width + 1, block.shape[1])
        table[-1] = 1
        np.subtract(block[:width], self.centre[:, None], out=table[:width])
        return table


def _observed(family: Family, target: Array) -> Array:
    return np.asarray(family.observed(target[None, :, None] if isinstance(family, Poisson) else target[None])[0])


def _derivatives(
    request: Request, table: Array, target: Array, counts: Array, space: Callable[[str, int, int], Array]
) -> dict[str, Array]:
    family, (count, outputs, width) = request.family, request.lines.shape
    weights = counts.take(request.draws, 0, space("weights", count, len(target)), "wrap")
    observed = _observed(family, target)
    if (request.class_weights != 1).any():
        weights *= request.class_weights[:, target]
    eta = np.matmul(request.lines.reshape(-1, width), table, out=space("predictors", count * outputs, len(target)))
    eta = eta.reshape(count, outputs, -1)
    found = {"hessians": np.zeros((len(request.hessians), outputs, width, outputs, width))}
    for hessian, at in zip(found["hessians"], request.hessians, strict=True):
        curvature = family.curvature(eta[at]) * weights[at][:, None, None]
        for a in range(outputs):
            rooted = np.multiply(table, np.sqrt(curvature[:, a, a]), out=space("rooted", *table.shape))
            hessian[a, :, a] = rooted @ rooted.T
            for b in range(a):
                hessian[a, :, b] = hessian[b, :, a] = (table * curvature[:, a, b]) @ table.T
    if request.losses:
        losses = (family.cumulant(own) - (own * observed).sum(axis=0) for own in eta)
        found["losses"] = np.array(list(map(np.dot, losses, weights)))
    errors = family.mean(eta)
    errors -= observed
    errors *= weights[:, None]
    return found | {"gradients": (errors.reshape(count * outputs, -1) @ table.T).reshape(count, outputs, width)}


class _Problem:
    """One draw of one candidate. Its coefficients are those of its features, centred if a last one is the level."""

    def __init__(self, model: Any, features: Features, by_class: Summary, shared: NewtonPass, outputs: int) -> None:
        self.features, self.class_weights = features, _class_weights(model, by_class, shared.columns)
        self.weight = float(by_class.weight @ self.class_weights)
        penalty = logistic_penalty(model) if hasattr(model, "class_weight") else model.alpha * self.weight
        self.origin, self.intercept = features.of(shared.centre), bool(model.fit_intercept)
        self.map = np.column_stack([features.matrix(), self.origin * (not self.intercept)])
        self.penalty = np.full(len(self.map), penalty)
        if self.intercept:
            self.map, self.penalty = np.vstack([self.map, np.eye(self.map.shape[1])[-1]]), np.append(self.penalty, 0)
        self.theta, self.step = np.zeros((2, outputs, len(self.map)))
        self.size, self.value = np.inf, np.inf
        self.own_hessian = self.done = False

    def advance(self, loss: float | None, gradient: Array, hessian: Array, spreads: Array) -> None:
        """Take a Newton step, or take half of the last one back if it overshot."""
        value = np.inf if loss is None else loss + (self.theta**2 @ self.penalty).sum() / 2
        overshot = loss is not None and not value <= self.value + 1e-11 * abs(self.value)
        if overshot or not (np.isfinite(gradient).all() and np.isfinite(hessian).all()):
            self.step /= 2
            self.theta, self.own_hessian = self.theta + self.step, True
            return
        gradient = (gradient @ self.map.T + self.theta * self.penalty).ravel()
        matrix = np.einsum("ij,ajbk,lk->aibl", self.map, hessian, self.map, optimize=True).reshape(len(gradient), -1)
        values, vectors, lengths = principal_axes(matrix + np.diag(np.tile(self.penalty, len(self.theta))))
        axes = vectors[:, values > 0] / np.where(lengths > 0, lengths, np.inf)[:, None]
        self.step = (axes @ (gradient @ axes / values[values > 0])).reshape(self.theta.shape)
        size = np.abs(self.step @ self.map * spreads).max()
        rate = min(1.0, size / self.size) if np.isfinite(self.size) else 1.0
        self.own_hessian |= size > 1 or (np.isfinite(self.size) and rate > _SLOW)
        self.done = size * rate < _ACCURACY or gradient @ self.step.ravel() < 1e-15 * self.weight
        self.theta, self.size, self.value = self.theta - self.step, size, value


class GLMFits:
    """Every draw of one candidate; the last is the fit on all the rows."""

    def __init__(self, model: Any, draws: Sequence[tuple[Features, Summary]], shared: NewtonPass, sample: Rows) -> None:
        columns, whole = shared.columns, draws[-1][1].pooled()
        self._model, self._classes, outputs = model, columns.classes, max(1, columns.n_classes - 1)
        self._family = Poisson() if columns.outputs else Binomial() if outputs == 1 else Multinomial(outputs + 1)
        self._problems = [_Problem(model, *draw, shared, outputs) for draw in draws]
        self._spreads = np.ones(columns.width + 1)
        self._spreads[: len(columns.numeric)] = np.sqrt(whole.plain_squares / whole.count)[: len(columns.numeric)]
        self._hessian, self._size = np.zeros(0), (outputs * len(self._spreads)) ** 2
        if self._size > MAX_SUMS:
            raise ValueError(
                f"Newton's method takes at most {int(MAX_SUMS**0.5):,} coefficients. Got {int(self._size**0.5):,}. "
                "Use fewer columns, levels or classes."
            )
        start = self._start(self._problems[-1], shared, sample) * self._spreads
        for problem in self._problems:
            problem.theta = np.linalg.lstsq((problem.map * self._spreads).T, start.T, rcond=1e-13)[0].T
            problem.own_hessian = whole.count * self._size * len(draws) < _CHEAP_PRODUCTS

    def _start(self, problem: _Problem, shared: NewtonPass, sample: Rows) -> Array:
        """The fit on the sample, with a little more penalty so that it exists."""
        design, target = (problem.map @ shared.table(sample, slice(None))).T, sample.target(slice(None))
        weights = sample.weights if shared.weighted and sample.weights is not None else np.ones(len(design))
        weights = weights * (1 if self._classes is None else problem.class_weights[target])
        weights = weights * (len(design) / (weights.sum() or 1))
        penalty = problem.penalty * len(design) / problem.weight + 1e-2 * design.var(axis=0) + 1e-9
        observed, start = _observed(self._family, target), problem.theta.copy()
        with np.errstate(all="ignore"):
            start[:, -1] = np.nan_to_num(self._family.null(observed, weights), neginf=0) * problem.intercept
            found = Objective(self._family, design, observed, weights, penalty).minimise(start)
        return np.asarray((start if found is None else found.coefficients) @ problem.map)

    def request(self) -> Request | None:
        """What the next pass is to evaluate, unless all are done. Hessians beyond the limit wait for later passes."""
        whole = self._problems[-1]
        chosen: list[int] = []
        hessians: list[int] = []
        for at, problem in reversed(list(enumerate(self._problems))):
            wanted = problem.own_hessian or (problem is whole and whole.size > _SAME_HESSIAN)
            if not problem.done and not (wanted and (len(hessians) + 1) * self._size > MAX_SUMS):
                hessians += [len(chosen)] * bool(wanted)
                chosen.append(at)
        if not (problems := [self._problems[at] for at in chosen]):
            return None
        lines = np.array([problem.theta @ problem.map for problem in problems])
        weights, careful = np.array([p.class_weights for p in problems]), any(p.size > _SAFE_STEP for p in problems)
        return Request(self._family, np.array(chosen), lines, weights, careful, np.array(hessians, dtype=np.intp))

    def advance(self, request: Request, totals: Partial, at: int) -> None:
        """Take in a pass, in which this candidate's was request ``at``."""
        own, whole = dict(zip(request.hessians.tolist(), totals[f"hessians {at}"], strict=True)), self._problems[-1]
        for place, draw in enumerate(request.draws):
            problem = self._problems[draw]
            if problem is whole and place in own:
                self._hessian = own[place] / whole.weight
            loss = totals[f"losses {at}"][place] if request.losses else None
            hessian = own[place] if place in own else self._hessian * problem.weight
            problem.advance(loss, totals[f"gradients {at}"][place], hessian, self._spreads)

    def fits(self) -> list[LinearFit]:
        """The draws' fits, with a warning if some found no optimum."""
        if unsettled := sum(not problem.done or problem.size > _SAFE_STEP for problem in self._problems):
            warn(
                f"{unsettled:,} of {len(self._problems):,} fits of {type(self._model).__name__} have no finite "
                "optimum, as when some level has only one class, so their coefficients are arbitrary. Add a penalty."
            )
        blank = self._blank()
        return [self._fit(problem, copy.copy(blank)) for problem in self._problems]

    def _blank(self) -> Any:
        """A copy that has been fitted on something, so that it only needs its coefficients."""
        y = np.ones(2) if self._classes is None else self._classes
        with warnings.catch_warnings(action="ignore"):
            return copy.deepcopy(self._model).fit(np.zeros((len(y), 1)), y)

    def _fit(self, problem: _Problem, estimator: Any) -> LinearFit:
        theta, count = self._family.outputs(problem.theta), len(problem.origin)
        coefficients, lines = theta[:, :count], theta @ problem.map
        intercepts = (lines[:, -1] - coefficients @ problem.origin) * problem.intercept
        one: Any = 0 if self._classes is None else slice(None)
        vars(estimator).update(coef_=coefficients[one], intercept_=intercepts[one], n_features_in_=count)
        link: Any = "log" if self._classes is None else "classes"
        return LinearFit(problem.features, estimator, lines[:, :-1], lines[:, -1], link)


def run_newton(candidates: Sequence[GLMFits], scan: Callable[[Sequence[Request]], Partial]) -> None:
    """Make passes until every draw of every candidate has converged."""
    for _ in range(_MAX_PASSES):
        asked = [(candidate, request) for candidate in candidates if (request := candidate.request())]
        if not asked:
            return
        totals = scan([request for _, request in asked])
        for at, (candidate, request) in enumerate(asked):
            candidate.advance(request, totals, at)


def _class_weights(model: Any, by_class: Summary, columns: Columns) -> Array:
    given = getattr(model, "class_weight", None)
    if given is None or columns.classes is None:
        return np.ones(columns.n_classes)
    if given == "balanced":
        from sklearn.utils.class_weight import compute_class_weight

        # Before scikit-learn 1.7, the classes' counts were balanced whatever the rows' weights.
        totals = by_class.weight if "sample_weight" in signature(compute_class_weight).parameters else by_class.count
        return np.asarray(totals.mean() / totals)
    return np.array([given.get(label, 1) for label in columns.classes.tolist()], dtype=float)
