"""What every solver has in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.cache import Cache
from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.linalg import lines_of
from daskresample.shortcuts.moments import Centred
from daskresample.shortcuts.predictions import Predictions, stack
from daskresample.shortcuts.table import Table

EPSILON = float(np.finfo(float).eps)
# The doubles in a block's largest working array: few enough to stay in a core's cache.
BLOCK_VALUES = 2**17
# A draw that leaves less than this share of some direction's information is refitted.
LEAST_REMAINDER = 1e-5


class Task(NamedTuple):
    """What a solver is to do, apart from the features and the draws.

    Attributes:
        classes: A classifier's sorted classes.
        weights: The weights that reach the fit.
        responses: The kinds of prediction that are wanted, or just ``"parameters"``.
        fits: How many draws there will be in all.
        sparse: Whether the real steps hand the model a sparse matrix.
        one_out: Whether each draw lacks one row, and predicts just that row.
        untouched: The user's own table, if there are no steps and no test set, so that a refit reads just that.
    """

    classes: Array | None
    weights: Array | None
    responses: Sequence[str]
    fits: int
    sparse: bool = False
    one_out: bool = False
    untouched: Table | None = None

    @property
    def parameters(self) -> bool:
        """Whether the coefficients are wanted, in place of predictions."""
        return "parameters" in self.responses


@dataclass(frozen=True)
class Traits:
    """What a solver says about a task that it accepts.

    Attributes:
        seconds: The rough time of one draw, for the whole path.
        width: The doubles that one draw adds to the largest array.
        accuracy: How near its predictions are to a real fit's, relative to their size.
        stride: How many draws it should get at once, because they share most of their work.
        iterates: Whether a draw costs so much that none should be solved just as a trial.
        reads_matrix: Whether it reads the table in the user's own form, which may be sparse.
        gives_parameters: Whether it can give coefficients.
        takes_sparse: Whether it follows the estimator on a sparse matrix too.
        keeps_precision: Whether the estimator computes in the target's own precision.
        labels_as_text: Whether the estimator predicts text as NumPy's narrowest strings, whatever holds the labels.
        stacks_targets: Whether, as a regressor, it fits each output as it would fit that output alone.
        often_needs_refit: Whether ordinary data can leave most draws to refits, as ties do.
        most_refits: The share of refitted draws beyond which the shortcut is not worth having.
    """

    seconds: float
    width: int
    accuracy: float = 1e-6
    stride: int = 1
    iterates: bool = False
    reads_matrix: bool = False
    gives_parameters: bool = False
    takes_sparse: bool = True
    keeps_precision: bool = False
    labels_as_text: bool = False
    stacks_targets: bool = False
    often_needs_refit: bool = False
    most_refits: float = 0.75


class DeclineMembers(Decline):
    """Only these members of a path need refits."""

    def __init__(self, reason: str, members: Sequence[int]) -> None:
        super().__init__(reason)
        self.members = members


class Solver:
    """Fits estimators that differ only in the parameter of a path. A single model is a path of length one.

    Building one reads every parameter that it needs, and may raise ``Decline``.

    Attributes:
        intercept: Whether the model's predictions stay the same when a column is shifted.
    """

    intercept = True

    def __init__(self, estimators: Sequence[Any], task: Task) -> None:
        self.task = task
        self.prepared = Cache()  # What it has worked out for a table and a target.

    def assess(self, table: Table, one_out: bool) -> Traits:
        """Accept the task on this table, or raise ``Decline``. ``one_out`` says that ``leave_one_out`` will serve."""
        raise NotImplementedError

    def fit(self, features: Features) -> Predictions:
        """Fit each draw, and predict its tested rows or give its parameters."""
        raise NotImplementedError

    def set_up(self, features: Features) -> None:
        """Do the work that all the draws of leave-one-out share, once the shortcut is known to be used."""

    def leave_one_out(self, features: Features) -> Predictions | None:
        """The same without the axis of rows, from the fit on all the rows; or ``None`` to have ``fit`` do it.

        It is asked only where each draw lacks one row, and differs from the table by a scale and a shift at most.
        """
        return None


class DrawByDraw(Solver):
    """A solver whose draws share no work beyond their steps."""

    def fit(self, features: Features) -> Predictions:
        draws, parts = features.draws, []
        for draw in range(len(draws)):
            X, rows = features.matrix(draw), draws.in_order(draw)
            tested = slice(None) if draws.tested is None else draws.tested[draw]
            parts.append(self.fit_one(X, draws.target.of(draw), rows, tested))
        return stack(parts, axis=1)

    def fit_one(self, X: Array, y: Array, train: Array, tested: Array | slice) -> Predictions:
        """One draw's predictions, by member and row."""
        raise NotImplementedError


def variance_ratios(features: Features) -> Array | None:
    """Each column's variance in the table over that in each draw, which is what a scaler does to a penalty."""
    return None if features.scale is None else 1 / features.scale**2


def linear_predictors(features: Features, centred: Centred, coefficients: Array, levels: Array, ties: bool) -> Array:
    """The predictors of the tested rows, by output, member, draw and row.

    Args:
        coefficients: By member, draw, output and feature.
        levels: The predictors at the table's centre, by member, draw and output.
        ties: Whether equal rows must get equal predictors to the last bit, which BLAS does not promise.
    """
    lines, tested = features.to_table(coefficients), features.draws.tested
    if tested is None and ties:
        products = np.einsum("mbkj,nj->kmbn", lines, centred.values)
    elif tested is None:
        products = (lines.reshape(-1, lines.shape[-1]) @ centred.values.T).reshape(*lines.shape[:3], -1)
        products = products.transpose(2, 0, 1, 3)
    elif ties:
        products = np.einsum("mbkj,brj->kmbr", lines, centred.values.take(tested, axis=0))
    else:
        members, count, outputs, _ = lines.shape
        by_draw = lines.transpose(1, 2, 0, 3).reshape(count, outputs * members, -1)
        if tested.shape[1] * lines.shape[3] > BLOCK_VALUES:
            products = np.array(
                [own @ lines_of(centred.values, rows).T for own, rows in zip(by_draw, tested, strict=True)]
            )
        else:
            products = by_draw @ centred.values.take(tested, axis=0).transpose(0, 2, 1)
        products = products.reshape(count, outputs, members, -1).transpose(1, 2, 0, 3)
    return np.asarray(products + levels.transpose(2, 0, 1)[..., None])


def parameters(features: Features, centred: Centred, coefficients: Array, levels: Array) -> Predictions:
    """The intercepts and coefficients, from the arguments of ``linear_predictors``."""
    coefficients = np.where(centred.squares[: coefficients.shape[-1]] > 0, coefficients, 0)
    intercepts = levels - np.einsum("mbkj,bj->mbk", coefficients, features.at(centred.centre))
    values = np.concatenate([intercepts[..., None], coefficients], axis=-1)
    return Predictions({"parameters": values}, np.isfinite(values).all(axis=(2, 3))[..., None])


def clear_of_zero(coefficients: Array, centred: Centred) -> Array:
    """Whether no coefficient is so near zero that only a refit can tell if it is exactly so. By member and draw.

    That of a column which is constant in all the rows is zero.
    """
    lengths = np.sqrt(centred.squares[: coefficients.shape[-1]])
    effects = np.abs(coefficients) * lengths
    return np.asarray(effects.min(axis=(2, 3), where=lengths > 0, initial=np.inf) > 1e-11 * effects.max(axis=(2, 3)))


def check_priors(given: Any, classes: Array | None) -> Array | None:
    """A classifier's ``priors`` as an array, if it has any."""
    assert classes is not None
    if given is None:
        return None
    priors = np.asarray(given, dtype=float)
    if not (priors.shape == classes.shape and priors.min() > 0 and abs(priors.sum() - 1) < 1e-12):
        raise Decline("the priors are not one positive number per class, with a sum of 1")
    return priors


def priors_of(given: Array | None, totals: Array) -> Array:
    """The given priors or the classes' shares, shaped like the classes' totals."""
    return totals / totals.sum(axis=-1, keepdims=True) if given is None else np.broadcast_to(given, totals.shape)
