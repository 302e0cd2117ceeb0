"""Metrics from users' own functions."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from daskresample.core.arguments import check_choice
from daskresample.metrics.measure import Measure, Scored

_RANKING = re.compile(r"(?i)(^|_)(auc|auroc|average_precision|concordance)(_|$)")


@dataclass(frozen=True)
class Metric:
    """A metric of your own.

    Args:
        function: Called as ``function(y_true, y_pred)``, and with ``sample_weight=`` or ``weights=`` if the
            data are weighted. It returns one number.
        response: ``"label"`` passes what ``predict`` gave. ``"probability"`` passes the later class's
            probability if there are two classes, else a column per class.
        best: Whether ``"low"`` or ``"high"`` values are good.
        name: Its name in results. By default, the function's.
    """

    function: Callable[..., float]
    response: Literal["label", "probability"] = "label"
    best: Literal["low", "high"] = "low"
    name: str | None = None

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise TypeError(f"A Metric needs a function (y_true, y_pred). Got {self.function!r}. Pass one.")
        check_choice("response", self.response, ("label", "probability"))
        check_choice("best", self.best, ("low", "high"))


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """A function's parameters, or none if it does not tell."""
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def weight_keyword(function: Callable[..., Any]) -> str | None:
    """The keyword by which a function takes weights, if it does."""
    parameters = parameters_of(function)
    named = next((name for name in ("sample_weight", "weights") if name in parameters), None)
    return named or next(("sample_weight" for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)


def name_of(function: Any) -> str:
    """A function's name, for a column heading."""
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    return "metric" if name == "<lambda>" else name


def compares_rows(function: Any) -> bool:
    """Whether a function's name, or that of one it calls, shows that it scores a ranking, as AUC does."""
    function = getattr(function, "func", function)
    names = [name_of(function), *getattr(getattr(function, "__code__", None), "co_names", ())]
    return any(map(_RANKING.search, names))


def from_metric(metric: Metric) -> Measure:
    """The measure that calls a user's function."""
    keyword = weight_keyword(metric.function)
    ranks = metric.response == "probability" and (compares_rows(metric.function) or metric.name == "auc")
    return Measure(
        metric.name or name_of(metric.function),
        metric.best,
        partial(_call, metric, keyword),
        (metric.response,),
        task="classification" if metric.response == "probability" else None,
        per_class=ranks,
        ranks=ranks,
        weighted=keyword is not None,
    )


def _call(metric: Metric, keyword: Any, rows: Scored) -> float:
    prediction = rows.prediction
    if metric.response == "probability" and prediction.shape[1:] == (2,):
        prediction = prediction[:, 1]
    weights = {} if rows.weights is None else {keyword: rows.weights.copy()}
    value = metric.function(rows.y.copy(), prediction.copy(), **weights)
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError):
        raise TypeError(
            f"A metric must return one number. Got {type(value).__name__} from {name_of(metric.function)}. "
            "Average over the rows, and pass several metrics as a list."
        ) from None
