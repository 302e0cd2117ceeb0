"""Quick fits of ``MLPClassifier`` and ``MLPRegressor``: the library's own epochs, with less work around each batch."""

from __future__ import annotations

import operator
from typing import Any

from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import rebound
from daskresample.shortcuts.fits.shared import Shared


def _shuffled(rows: Array, random_state: Any) -> Array:
    return rows[random_state.permutation(len(rows))]


def _zero_where_idle(activations: Array, errors: Array) -> None:
    """The derivative of ReLU. Assigning through a mask stalls at each value, and multiplying the bits does not."""
    bits = errors.view(f"i{errors.itemsize}")
    bits *= activations != 0


def _fit_epochs(model: Any, shared: Shared, X: Any, *arguments: Any) -> None:
    own = type(model)._backprop
    derivatives = {**own.__globals__["DERIVATIVES"], "relu": _zero_where_idle}
    model._backprop = rebound(own, DERIVATIVES=derivatives).__get__(model)
    try:
        rebound(type(model)._fit_stochastic, shuffle=_shuffled, _safe_indexing=operator.getitem)(model, X, *arguments)
    finally:
        del model._backprop


NETWORK = {"_fit_stochastic": _fit_epochs}
