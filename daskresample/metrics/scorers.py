"""Metrics from scikit-learn's scorers. They keep scikit-learn's signs, so high is always best."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.sklearn_adapter import scorer_parts
from daskresample.metrics.custom import (
    compares_rows,
    divides_by_predicted,
    name_of,
    nan_if_undefined,
    parameters_of,
    weight_keyword,
)
from daskresample.metrics.measure import Measure, Response, Scored
from daskresample.metrics.table import METRICS

_RESPONSES: dict[str, Response] = {
    "predict": "label",
    "predict_proba": "probability",
    "decision_function": "decision",
}
_NEGATED = {
    "neg_mean_squared_error": "mse",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
    "neg_log_loss": "log_loss",
    "neg_brier_score": "brier",
}


def from_scorer_name(name: str) -> Measure:
    """The measure for one of scikit-learn's scorer names."""
    if name in _NEGATED:  # The package's own version is defined on any fold, and knows each row's loss.
        own = METRICS[_NEGATED[name]]
        losses = own.losses and partial(_negated, own.losses)
        return replace(own, name=name, best="high", score=partial(_negated, own.score), losses=losses)
    if name == "roc_auc":
        return replace(METRICS["auc"], name=name, responses=("decision", "probability"))
    from sklearn.metrics import get_scorer

    return replace(from_scorer(get_scorer(name)), name=name)


def from_scorer(scorer: Any) -> Measure:
    """The measure for a scorer. One made by ``make_scorer`` scores stored predictions, so it can be pooled."""
    parts = scorer_parts(scorer)
    if parts is None or not parts.methods or not set(parts.methods) <= set(_RESPONSES):
        return on_model(scorer, name_of(scorer))
    function, methods = parts.function, list(parts.methods)
    name, ranks = name_of(function), methods != ["predict"] and compares_rows(function)
    return Measure(
        f"neg_{name}" if parts.sign < 0 else name,
        "high",
        partial(_score_stored, scorer, methods != ["predict"]),
        tuple(_RESPONSES[method] for method in methods),
        per_class=ranks or name.startswith(("f1", "fbeta", "precision", "recall", "balanced", "matthews")),
        ranks=ranks,
        weighted=weight_keyword(function) == "sample_weight",
        by_predicted=divides_by_predicted(function),
    )


def pos_label_of(measure: Measure) -> Any:
    """The ``pos_label`` with which a measure calls one of scikit-learn's functions, if that has a say."""
    if not isinstance(score := measure.score, partial):
        return None
    called = score.args[0]
    function: Any
    if (parts := scorer_parts(called)) is not None:
        function, keywords = parts.function, dict(parts.kwargs)
    else:
        function = getattr(called, "function", None)
        keywords = getattr(function, "keywords", {})
    settings = {name: parameter.default for name, parameter in parameters_of(function).items()} | keywords
    on_labels = measure.response == "label"
    return None if on_labels and settings.get("average", "binary") != "binary" else settings.get("pos_label")


def on_model(scorer: Callable[..., float], name: str) -> Measure:
    """The measure that calls ``scorer(fitted, X, y)`` on the worker, once per fold."""
    keyword = weight_keyword(scorer)
    return Measure(name, "high", partial(_score_model, scorer, keyword), ("model",), weighted=keyword is not None)


def own_score(fitted: Any, *data: Any, **keywords: Any) -> float:
    """The model's own ``score``, as a scorer."""
    return float(fitted.score(*data, **keywords))


def _negated(function: Callable[[Scored], Any], rows: Scored) -> Any:
    return -function(rows)


def _score_stored(scorer: Any, by_class: bool, rows: Scored) -> float:
    prediction, parts = rows.prediction, scorer_parts(scorer)
    assert parts is not None
    if by_class and rows.classes is not None and len(rows.classes) == 2:
        first = parts.pos_label() == rows.classes[0]
        prediction = prediction[:, int(not first)] if prediction.ndim == 2 else prediction * (-1 if first else 1)
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    value = nan_if_undefined(parts.function, rows.y.copy(), prediction.copy(), **parts.kwargs, **weights)
    return float(parts.sign * value)


def _score_model(scorer: Callable[..., float], keyword: Any, fitted: Any, X: Any, y: Any, weights: Any) -> float:
    data = (X,) if y is None else (X, y)
    return float(nan_if_undefined(scorer, fitted, *data, **({} if weights is None else {keyword: weights})))
