"""Logistic and Poisson regression by the model's own optimiser. A pass gives every draw of every candidate a step."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from daskresample.collections.fits import LinearFit
from daskresample.collections.rows import Columns, Rows
from daskresample.collections.steps import FitFeatures
from daskresample.collections.summaries import Summary
from daskresample.collections.survey import MAX_SUMS, check_order
from daskresample.core.plan import Batch, Evaluator, Partial, Piece
from daskresample.core.rows import Array
from daskresample.evaluators.model_parts import logistic_penalty
from daskresample.schemes.by_hash import HashDesign, PoissonDesign
from daskresample.shortcuts.models.families import Family, family_of, needs_hessians
from daskresample.shortcuts.models.lbfgs import Watch
from daskresample.shortcuts.models.optimiser import Ends, Loss

GLMS = ("LogisticRegression", "PoissonRegressor")
# Up to these, float32 moved simulated fits' scores by under 0.1%: a bound on the condition of the features'
# cross-products, and the largest feature, since for counts L-BFGS tries the exponential of five times that.
_FLOAT32_CONDITION, _FLOAT32_EXPONENT = 1e4, 17


class PassRequest(NamedTuple):
    """What one pass is to evaluate for one candidate, with a first axis of problems.

    Attributes:
        lines: Coefficients of the centred table and a last column of ones.
        class_weights: For each class; or a single 1.
    """

    family: Family
    draws: Array
    lines: Array
    class_weights: Array
    hessians: bool


@dataclass(frozen=True)
class GradientPass(Evaluator):
    """Its partial has each request's losses, gradients and any Hessians, summed over rows and without the penalty."""

    columns: Columns
    design: HashDesign | PoissonDesign
    centre: Array
    weighted: bool
    marks: dict[int, Array]
    requests: Sequence[PassRequest] = ()
    threaded = True

    def evaluate(self, data: Piece, scheme: Any, batch: Batch) -> Partial:
        check_order(data, self.marks.get(batch.draws.start))
        rows, width = Rows(data, self.columns), len(self.centre)
        totals: Partial = {}
        for chunk in rows.chunks(6 * width + 8 * self.design.n_draws * self.columns.n_classes):
            block, counts = rows.block(chunk), self.design.counts(rows.ids[chunk])
            counts *= rows.weights_of(chunk) if self.weighted else 1
            table = rows.space("table", width + 1, block.shape[1])
            table[-1] = 1
            np.subtract(block[:width], self.centre[:, None], out=table[:width])
            for at, request in enumerate(self.requests):
                with np.errstate(all="ignore"):
                    for name, values in _derivatives(request, table, rows.target(chunk), counts).items():
                        totals[f"{name} {at}"] = totals.get(f"{name} {at}", 0) + values
        return totals


def _derivatives(request: PassRequest, table: Array, target: Array, counts: Array) -> dict[str, Array]:
    family, weights, found = request.family, counts[request.draws], {}
    if (request.class_weights != 1).any():
        weights *= request.class_weights[:, target]
    eta = (request.lines.reshape(-1, len(table)) @ table).reshape(len(weights), family.outputs, -1)
    if request.hessians:
        found["hessians"] = family.hessians(eta, weights, table.T)
    found["losses"], errors = family.errors(eta, target[None], weights)
    return found | {"gradients": (errors.reshape(-1, len(target)) @ table.T).reshape(request.lines.shape)}


class GLMFits:
    """Every draw of one candidate; the last is the fit on all the rows.

    Args:
        draws: Each draw's features, and its summary by class.
        table: Some rows, or none, of the type that the model's own fit would get.

    Attributes:
        request: What the next pass is to evaluate, or ``None`` once every draw has ended.
    """

    def __init__(
        self, model: Any, draws: Sequence[tuple[FitFeatures, Summary]], columns: Columns, centre: Array, table: Any
    ) -> None:
        self._model, self._classes, self._features = model, columns.classes, [features for features, _ in draws]
        y = np.ones(2) if self._classes is None else self._classes
        kind = check_array(table, True, dtype=[np.float64, np.float32], ensure_min_samples=0).dtype
        with warnings.catch_warnings(action="ignore"):
            self._blank = copy.deepcopy(model).fit(np.zeros((len(y), 1), kind), y)  # It lacks only its coefficients.
        del self._blank.n_iter_
        if self._blank.coef_.dtype == np.float32:
            _check_float32(model, draws[-1][0], draws[-1][1].pooled(), bool(columns.outputs))
        self._family = family_of(0 if columns.outputs else columns.n_classes)
        self._class_weights = np.array([_class_weights(model, by_class, columns) for _, by_class in draws])
        self._totals = np.vecdot(np.array([by_class.weight for _, by_class in draws]), self._class_weights)
        width = max(len(features.index) for features in self._features)
        self._index, self._scales, self._origins = _padded(self._features, centre, width, model.fit_intercept)
        self._width, side = len(centre) + 1, self._family.outputs * (len(centre) + 1)
        if needs_hessians(model) and len(draws) * side**2 > MAX_SUMS:
            raise ValueError(
                f"On Dask collections Newton's method can hold {MAX_SUMS:,} sums, but {len(draws):,} fits of {side:,} "
                f"coefficients need {len(draws) * side**2:,}. Use solver='lbfgs'."
            )
        strengths = np.full(len(draws), model.alpha) if columns.outputs else logistic_penalty(model) / self._totals
        from_mean = columns.outputs and model.fit_intercept
        levels = np.log([each.mean[0, -1] for _, each in draws]) if from_mean else np.zeros(len(draws))
        self._unused = np.arange(self._index.shape[1]) >= np.array([[len(own.index)] for own in self._features])
        self._unused[:, width:] = False
        self._optimiser = self._family.minimise(model, width, strengths, levels, Watch(to_the_end=True))
        self._ends: Ends | None = None
        self.request: PassRequest | None = self._ask(*next(self._optimiser))

    def _ask(self, draws: Array, points: Array) -> PassRequest:
        lines = self._to_table(draws, points.reshape(len(draws), self._family.outputs, -1))
        return PassRequest(self._family, draws, lines, self._class_weights[draws], needs_hessians(self._model))

    def _to_table(self, draws: Array, coefficients: Array) -> Array:
        lines = np.zeros((*coefficients.shape[:2], self._width))
        places = *np.ogrid[: len(draws), : lines.shape[1], :1][:2], self._index[draws, None]
        np.add.at(lines, places, coefficients * self._scales[draws, None])
        lines[..., -1] += np.vecdot(coefficients, self._origins[draws, None])
        return lines

    def _from_table(self, draws: Array, sums: Array) -> Array:
        own = np.take_along_axis(sums, self._index[draws, None], axis=2) * self._scales[draws, None]
        return np.asarray(own + sums[..., -1:] * self._origins[draws, None])

    def advance(self, totals: Partial, at: int) -> None:
        """Take in a pass, in which this candidate's was request ``at``."""
        assert self.request is not None
        draws, hessians = self.request.draws, totals.get(f"hessians {at}")
        weights, gradients = self._totals[draws], self._from_table(draws, totals[f"gradients {at}"])
        gradients = gradients.reshape(len(draws), -1) / weights[:, None]
        if hessians is not None:
            for _ in range(2):
                half = self._from_table(draws, hessians.reshape(len(draws), -1, self._width))
                hessians = half.reshape(len(draws), -1, gradients.shape[1]).transpose(0, 2, 1)
            hessians = hessians / weights[:, None, None]
            np.einsum("bii->bi", hessians)[np.tile(self._unused[draws], self._family.outputs)] = 1
        try:
            with np.errstate(all="ignore"):
                self.request = self._ask(
                    *self._optimiser.send(Loss(totals[f"losses {at}"] / weights, gradients, hessians))
                )
        except StopIteration as stop:
            self.request, self._ends = None, stop.value

    def fits(self) -> list[LinearFit]:
        """The draws' fits. Refuses those that cannot be known to be the model's own."""
        ends, name = self._ends, type(self._model).__name__
        assert ends is not None
        if not ends.followed.all():
            remedy = "Put a StandardScaler before the model, or give it a stronger penalty."
            if not needs_hessians(self._model):
                remedy = "Give it solver='newton-cholesky', or put a StandardScaler before it."
            raise ValueError(
                f"On Dask collections a model must converge steadily, but in {np.sum(~ends.followed):,} of "
                f"{len(ends.followed):,} fits of {name} rounding decides where its solver stops. {remedy}"
            )
        if not ends.converged.all():
            message = (
                f"{name} did not converge in max_iter={self._model.max_iter} steps. Scale the features, or raise it."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        coefficients = self._family.coefficients(ends.points)
        lines = self._to_table(np.arange(len(coefficients)), coefficients)
        return [
            self._fit(copy.copy(self._blank), *own) for own in zip(self._features, coefficients, lines, strict=True)
        ]

    def _fit(self, estimator: Any, features: FitFeatures, coefficients: Array, lines: Array) -> LinearFit:
        count, intercepts = len(features.index), coefficients[:, -1] * bool(estimator.fit_intercept)
        one: Any = 0 if self._classes is None else slice(None)
        vars(estimator).update(coef_=coefficients[one, :count], intercept_=intercepts[one], n_features_in_=count)
        return LinearFit(
            features, estimator, lines[:, :-1], lines[:, -1], "log" if self._classes is None else "classes"
        )


def _check_float32(model: Any, features: FitFeatures, whole: Summary, of_counts: bool) -> None:
    """Refuse features on which the model's own fit, which is in float32, may stall or overflow where sums do not."""
    squares = features.of(whole.plain_mean) ** 2
    variances = whole.plain_squares[features.index] * features.scale**2 / whole.count
    condition = (1 + np.sum(squares + variances)) * (1 + np.sum(squares[variances > 0] / variances[variances > 0]))
    largest = np.abs([features.of(whole.low), features.of(whole.high)]).max()
    if condition > _FLOAT32_CONDITION or (of_counts and not needs_hessians(model) and largest > _FLOAT32_EXPONENT):
        raise ValueError(
            "On Dask collections float32 features must be small and near zero, or rounding decides where "
            f"{type(model).__name__} stops. Got others. Pass X.astype('float64'), or put a StandardScaler before it."
        )


def _padded(draws: Sequence[FitFeatures], centre: Array, width: int, intercept: bool) -> tuple[Array, Array, Array]:
    """By draw and coefficient: its column of the table, that column's scale, and its feature at the table's centre.

    A draw that lacks a level has features of zeros at its end. An intercept is a feature of ones.
    """
    index = np.zeros((len(draws), width + bool(intercept)), dtype=np.intp)
    scales, origins = np.zeros(index.shape), np.zeros(index.shape)
    origins[:, width:] = 1
    for at, features in enumerate(draws):
        own = slice(len(features.index))
        index[at, own], scales[at, own], origins[at, own] = features.index, features.scale, features.of(centre)
    return index, scales, origins


def _class_weights(model: Any, by_class: Summary, columns: Columns) -> Array:
    given = getattr(model, "class_weight", None)
    if given is None or columns.classes is None:
        return np.ones(columns.n_classes)
    if given == "balanced":
        # Before scikit-learn 1.7, the classes' counts were balanced whatever the rows' weights.
        totals = by_class.weight if "sample_weight" in signature(compute_class_weight).parameters else by_class.count
        return np.asarray(totals.mean() / totals)
    return np.asarray(compute_class_weight(given, classes=columns.classes, y=columns.classes))
