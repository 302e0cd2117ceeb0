"""Quick fits of ``LogisticRegression``: the library's own loss and SciPy's own steps, with less work between them.

A long run magnifies rounding, so every sum is made by the very call that the library makes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import _lbfgsb_py
from sklearn import get_config
from sklearn.linear_model import _logistic

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.core.sklearn_adapter import rebound
from daskresample.shortcuts.fits.forests import is_plain_frame
from daskresample.shortcuts.fits.shared import Shared

_MIDDLING_TABLE, _LARGE_TABLE, _FEW_FITS = 80_000, 300_000, 10
# In place of the library's look, at each step, at which package the arrays are from.
_NUMPY = SimpleNamespace(asarray=np.asarray, sum=lambda values, axis=None: np.add.reduce(values, axis))
_ON_NUMPY = {
    "get_namespace": lambda *_: (_NUMPY, False),
    "get_namespace_and_device": lambda *_: (_NUMPY, False, None),
    "move_to": lambda values, **_: values,
}


class _Objective:
    """As much of SciPy's ``ScalarFunction`` as L-BFGS-B uses. It keeps the start's precision, and counts alike."""

    def __init__(self, loss: Callable[..., Any], start: Array, args: tuple[Any, ...], **_: Any) -> None:
        self._loss, self._point, self._arguments = loss, start, args
        self._found, self.nfev, self.ngev = loss(start, *args), 1, 1

    def fun_and_grad(self, point: Array) -> Any:
        if np.count_nonzero(point != self._point):
            self._point = point.astype(self._point.dtype)
            self._found = self._loss(self._point, *self._arguments)
            self.nfev = self.ngev = self.nfev + 1
        return self._found


@cache
def _lighter(fit: Any) -> Any:
    steps = rebound(_lbfgsb_py._minimize_lbfgsb, _prepare_scalar_function=_Objective)

    def minimize(loss: Any, start: Array, args: Any, options: Any, **_: Any) -> Any:
        return steps(loss, start, args, **options)

    methods = ("loss_gradient", "weight_intercept_raw")
    own = {name: rebound(getattr(_logistic.LinearModelLoss, name), **_ON_NUMPY) for name in methods}
    names = {
        "LinearModelLoss": type("Loss", (_logistic.LinearModelLoss,), own),
        "optimize": SimpleNamespace(minimize=minimize),
    }
    return rebound(fit, _logistic_regression_path=rebound(_logistic._logistic_regression_path, **names))


def suits_threads(model: Any, fits: int, X: Any) -> bool:
    """Whether the steps are mostly products with the table, or the fits end before processes could start."""
    dense = type(X) is np.ndarray or is_plain_frame(X)
    return dense and X.size > (_LARGE_TABLE if fits > _FEW_FITS else _MIDDLING_TABLE)


def _fit(model: Any, shared: Shared, X: Any, y: Any, sample_weight: Any = None) -> None:
    if get_config()["array_api_dispatch"] or hasattr(model, "_skl_callbacks"):
        raise Decline("the arrays may not be NumPy's, or a callback is to see each step")
    _lighter(model.__class__.fit)(model, X, y, sample_weight)


LOGISTIC = {"fit": _fit}
