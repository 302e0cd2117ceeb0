"""Models that are fitted already, and are never refitted."""

from __future__ import annotations

from typing import Any

from daskresample.core.types import Estimator

_DECLARED = "fitted_elsewhere"


def fitted_elsewhere(model: Estimator) -> Estimator:
    """Freeze a fitted model, and declare that it has seen none of the rows that it will be scored on.

    Procedures refuse a plain ``FrozenEstimator``. They never refit it, so if it was fitted on the same rows, it has
    seen every row that they hold out.

    Args:
        model: A fitted estimator or transformer, or a ``FrozenEstimator``.

    Returns:
        A ``FrozenEstimator`` that procedures accept, alone or inside another model.

    Raises:
        NotFittedError: When it is used, if the model was not fitted.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> X, y = load_diabetes(return_X_y=True)
        >>> old = dr.fitted_elsewhere(Ridge(0.1).fit(X[:200], y[:200]))
        >>> dr.compare({"old": old, "new": Ridge(0.1)}, X[200:], y[200:]).run.draws
        100
    """
    from sklearn.frozen import FrozenEstimator

    given: Any = model
    frozen: Estimator = FrozenEstimator(given.estimator if isinstance(model, FrozenEstimator) else model)
    vars(frozen)[_DECLARED] = True
    return frozen


def refuse_frozen(part: Any) -> None:
    """Raise for a ``FrozenEstimator`` that may have been fitted on the rows that are held out."""
    if type(part).__name__ == "FrozenEstimator" and _DECLARED not in vars(part):
        raise ValueError(
            f"The FrozenEstimator around {type(part.estimator).__name__} is never refitted. If it was fitted on these "
            "rows, it has seen every row that is held out. Pass it unfrozen or, if it was fitted on other rows, as "
            "daskresample.fitted_elsewhere(model)."
        )
