"""scikit-learn's commonest scores to the last bit, for plain arrays. Its own checks cost more than a small forest."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial, wraps
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics

from daskresample.core.errors import Decline
from daskresample.core.rows import Array, library_of
from daskresample.core.sklearn_adapter import calls_own_score, named_scorers, scorer_parts, with_parts
from daskresample.evaluators.model_parts import is_librarys, own_metric


def _labels(y: Array, predicted: Array) -> tuple[Array, Array]:
    """Both as whole numbers or both as text."""
    kinds = {y.dtype.kind, predicted.dtype.kind}
    if kinds <= set("biuf") and not ("f" in kinds and ((y % 1).any() or (predicted % 1).any())):
        return y, predicted
    if kinds <= set("OU") and {*map(type, y.tolist()), *map(type, predicted.tolist())} == {str}:
        return y.astype(str), predicted.astype(str)
    raise Decline("these may not be labels")


def _accuracy(y: Array, predicted: Array) -> Any:
    return np.count_nonzero(np.equal(*_labels(y, predicted))) / len(y)


def _of_counts(formula: Any, y: Array, predicted: Array, average: str = "binary", pos_label: Any = 1) -> Any:
    classes, codes = np.unique(np.concatenate(_labels(y, predicted)), return_inverse=True)
    true, said = codes[: len(y)], codes[len(y) :]
    counts = [np.bincount(part, minlength=len(classes)) for part in (true[true == said], true, said)]
    if average == "binary" and len(classes) == 2 and pos_label in classes.tolist():
        counts = [count[[classes.tolist().index(pos_label)]] for count in counts]
    elif average not in ("macro", "weighted") or pos_label not in (None, 1):
        raise Decline("the library has more to say")
    scores = np.divide(*formula(*counts))
    return np.average(scores, weights=counts[1] if average == "weighted" else None)


def _area(y: Array, scores: Array) -> Any:
    classes = np.unique(_labels(y, y)[0])
    if len(classes) != 2 or scores.dtype.kind != "f" or not np.isfinite(scores).all():
        raise Decline("the library has more to say")
    order = np.argsort(scores)[::-1]
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(y) - 1)
    hits = np.cumsum(y[order] == classes[1], dtype=float)[ends]
    points = np.array([1 + ends - hits, hits])
    if len(ends) > 2:  # The library drops the points along straight lines, which decides how its sum rounds.
        points = points[:, np.concatenate([[True], np.diff(points, 2).any(axis=0), [True]])]
    across, up = np.column_stack([[0, 0], points]) / points[:, -1:]
    return (np.diff(across) * (up[1:] + up[:-1]) / 2.0).sum()


def _of_errors(formula: Any, y: Array, predicted: Array) -> Any:
    if predicted.dtype != float or not (y.dtype == float or y.dtype.kind == "i") or len(y) < 2:
        raise Decline("the library chooses the precision")
    return formula(y.astype(float), y - predicted)


_QUICK: dict[Any, Callable[..., Any]] = {
    metrics.accuracy_score: _accuracy,
    metrics.f1_score: partial(_of_counts, lambda right, true, said: (2.0 * right, true + said)),
    metrics.precision_score: partial(_of_counts, lambda right, true, said: (right, said)),
    metrics.recall_score: partial(_of_counts, lambda right, true, said: (right, true)),
    metrics.roc_auc_score: _area,
    metrics.mean_absolute_error: partial(_of_errors, lambda y, errors: np.abs(errors).mean()),
    metrics.mean_squared_error: partial(_of_errors, lambda y, errors: (errors**2).mean()),
    metrics.root_mean_squared_error: partial(_of_errors, lambda y, errors: np.sqrt((errors**2).mean())),
    metrics.r2_score: partial(_of_errors, lambda y, errors: 1 - (errors**2).sum() / ((y - y.mean()) ** 2).sum()),
}


@cache
def quick_metric(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function. Whatever is unusual, and so might warn or fail, goes to the library's."""

    @wraps(function)
    def score(y_true: Any, predicted: Any, **keywords: Any) -> Any:
        try:
            y = np.asarray(y_true) if library_of(y_true) in ("numpy", "pandas") else None
            if (
                y is not None
                and type(predicted) is np.ndarray
                and y.ndim == 1
                and y.shape == predicted.shape
                and len(y)
            ):
                with np.errstate(all="ignore"):
                    if np.isfinite(found := _QUICK[function](y, predicted, **keywords)):
                        return float(found)
        except (Decline, TypeError):
            pass
        return function(y_true, predicted, **keywords)

    vars(score)["__signature__"] = signature(function)  # A scorer asks for it at every call.
    return score


def default_scorer(model: Any) -> Any:
    """The scorer that gives what the model's own ``score`` does, or ``None`` if none is known to."""
    return _scorer(name) if (name := own_metric(model)) else None


@cache
def _scorer(name: str) -> Any:
    return metrics.get_scorer(name)


def quick_scorer(scorer: Any, alone: bool = True) -> Any:
    """A scorer of the same numbers. Anything else is returned as it is.

    Args:
        alone: Whether no other scorer shares its predictions.
    """
    if (several := named_scorers(scorer)) is not None:
        return with_parts(scorer, scorers={name: quick_scorer(one, len(several) == 1) for name, one in several.items()})
    if calls_own_score(scorer):
        return _OfLabels(scorer)
    parts = scorer_parts(scorer)
    if parts is None or not any(parts.function is function for function in _QUICK):
        return scorer
    scorer = with_parts(scorer, function=quick_metric(parts.function))
    return _OfLabels(scorer) if alone and parts.methods == ("predict",) else scorer


class _OfLabels:
    """A scorer that reads ``predict``, or a model's own ``score``, without the library's look at the classes."""

    def __init__(self, scorer: Any) -> None:
        self._scorer = scorer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scorer, name)

    def __call__(self, model: Any, X: Any, *y: Any, **keywords: Any) -> Any:
        own = calls_own_score(self._scorer)
        parts = scorer_parts(default_scorer(model) if own else self._scorer)
        if keywords or not y or parts is None or not hasattr(model, "predict"):
            return self._scorer(model, X, *y, **keywords)
        positive, classes = parts.pos_label(), getattr(model, "classes_", None)
        if positive is not None and not (isinstance(classes, np.ndarray) and positive in classes.tolist()):
            return self._scorer(model, X, *y, **keywords)
        function = quick_metric(parts.function) if own else parts.function
        return parts.sign * function(*y, model.predict(X), **parts.kwargs)


def is_users_own(scorer: Any) -> bool:
    """Whether a scorer calls any of the user's code. Anything that cannot be called does not."""
    if (several := named_scorers(scorer)) is not None:
        return any(map(is_users_own, several.values()))
    parts = scorer_parts(scorer)
    return callable(scorer) and not is_librarys(scorer if parts is None else parts.function)


def only_predicts(scorer: Any) -> bool:
    """Whether a scorer hands its rows to the model and to nothing else. No scorer at all counts as one such."""
    if (several := named_scorers(scorer)) is not None:
        return all(map(only_predicts, several.values()))
    return scorer is None or calls_own_score(scorer) or scorer_parts(scorer) is not None
