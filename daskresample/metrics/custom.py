"""The public ``Metric``, and metrics from users' own functions."""

from __future__ import annotations

import inspect
import math
import re
import sys
import warnings
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, Literal

import numpy as np

from daskresample.core.arguments import check_choice, check_share, signature_of
from daskresample.metrics.measure import Measure, Scored, Setting
from daskresample.metrics.sklearn_functions import calls, names_another_positive, responses_called, traits_of

_NAMES_SCORES = re.compile(r"(?i)(y_)?(pred_)?(probs?|probas?|probabilit(y|ies))$|y_scores?$")
# scikit-learn words its warning so where only a part of an average over classes or rows is undefined.
_WHOLLY_UNDEFINED = r"(?!.* in (labels|samples) with)"
_AT_A_TIME = ("auc", "brier", "calibration_slope", "calibration_intercept")
_FILLING = ContextVar("filling", default=False)


@dataclass(frozen=True)
class Metric:
    """A metric of your own, or a built-in one for a chosen class, threshold or time.

    Args:
        function: The name of a metric, such as ``"recall"``. Or a function that returns one number. It is called as
            ``function(y_true, y_pred)``, with ``sample_weight=`` or ``weights=`` if the data are weighted. A scorer,
            or a function of three arguments, is called as ``function(model, X, y)``.
        response: What a function gets. ``"label"`` passes what ``predict`` gave. ``"probability"`` passes the later
            class's probability if there are two classes, else a column per class. By default, probabilities if it is
            or calls one of scikit-learn's metrics that need them, or if its second parameter has a name such as
            ``y_score`` or ``proba``. Otherwise, labels.
        best: Whether ``"low"`` or ``"high"`` values of a function are good. By default, the end at which perfect
            predictions score; and high for a function of the model, as in scikit-learn.
        name: Its name in results. By default, the function's.
        positive: The class to score against the rest. A function then gets 1 for that class and 0 for the others,
            or that class's probability.
        threshold: Predict the positive class where its probability is at least this, in place of ``predict``.
        time: For a survival model, the time at which ``"brier"``, ``"auc"``, ``"calibration_slope"`` or
            ``"calibration_intercept"`` scores who has had the event. Rows are weighted for censoring.

    Raises:
        TypeError: If ``function`` is neither a name nor a function.
        ValueError: If ``threshold`` is no probability, or ``time`` is no number or is given to another metric. A
            procedure also refuses a ``positive`` that is no class.

    Examples:
        >>> import daskresample as dr
        >>> recall = dr.Metric("recall", positive="bad", threshold=0.15)
        >>> worst = dr.Metric(lambda y, p: abs(y - p).max(), name="worst")
    """

    function: Callable[..., float] | str
    response: Literal["label", "probability"] | None = None
    best: Literal["low", "high"] | None = None
    name: str | None = None
    _: KW_ONLY
    positive: Hashable = None
    threshold: float | None = None
    time: float | None = None

    def __post_init__(self) -> None:
        if not (callable(self.function) or isinstance(self.function, str)):
            raise TypeError(
                f"A Metric needs a name or a function (y_true, y_pred). Got {self.function!r}. Pass one, such as 'f1'."
            )
        if self.response is not None:
            check_choice("response", self.response, ("label", "probability"))
        if self.best is not None:
            check_choice("best", self.best, ("low", "high"))
        if self.threshold is not None:
            check_share("threshold", self.threshold, 0.15)
        finite = isinstance(self.time, Real) and not isinstance(self.time, bool) and math.isfinite(self.time)
        if self.time is not None and not finite:
            raise ValueError(f"time must be one finite number, in the units of y. Got {self.time!r:.80}. Try time=365.")
        if self.time is not None and self.function not in _AT_A_TIME:
            got = repr(self.function) if isinstance(self.function, str) else "a function or scorer"
            raise ValueError(
                f"time is for the names {', '.join(map(repr, _AT_A_TIME))}. Got {got}. Name one of those, as in "
                f"Metric('auc', time={self.time:g}), or leave time out."
            )


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    """A function's parameters, or none if it does not tell."""
    try:
        return signature_of(function).parameters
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


def nan_if_undefined(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> float:
    """Call a metric, but give NaN where scikit-learn would warn that it is undefined and put 0 in its place.

    Rows that have no weight at all get NaN too.
    """
    weights = keywords.get("sample_weight", keywords.get("weights"))
    if isinstance(weights, np.ndarray) and not weights.any():
        return math.nan
    if (undefined := getattr(sys.modules.get("sklearn.exceptions"), "UndefinedMetricWarning", None)) is None:
        return _one_number(function, function(*arguments, **keywords))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore" if _FILLING.get() else "error", _WHOLLY_UNDEFINED, undefined)
        try:
            return _one_number(function, function(*arguments, **keywords))
        except undefined:
            return math.nan


def filled(score: Callable[..., float], /, *arguments: Any) -> float:
    """Call a measure's ``score``, but keep the 0 that scikit-learn puts in the place of an undefined value."""
    token = _FILLING.set(True)
    try:
        return score(*arguments)
    finally:
        _FILLING.reset(token)


def from_metric(metric: Metric, setting: Setting | None) -> Measure:
    """The measure that calls a user's function. Its direction is found later, unless the user stated it."""
    assert callable(metric.function)
    responses: Any = (metric.response,) if metric.response else _responses_of(metric, setting)
    on_scores, keyword = responses != ("label",), weight_keyword(metric.function)
    traits = traits_of(metric.function, on_scores)
    traits["per_class"] = traits["ranks"] = traits["ranks"] or (on_scores and metric.name == "auc")
    return Measure(
        name_of(metric.function),
        "low",
        partial(_call, replace(metric, response="probability" if on_scores else "label"), keyword),
        responses,
        task="classification" if on_scores else None,
        weighted=keyword is not None,
        directed=False,
        **traits,
    )


def _responses_of(metric: Metric, setting: Setting | None) -> tuple[str, ...]:
    """What a function reads, judged by the metrics that it calls and by the name of its second parameter."""
    if metric.threshold is not None or (setting and setting.classes is None):
        return ("label",)
    if (called := responses_called(metric.function)) and called != ("label",):
        if setting and setting.classes[0] == 1 and calls(metric.function, "average_precision_score"):  # type: ignore[index]
            raise ValueError(
                f"{name_of(metric.function)} calls average_precision_score, whose positive class is 1, but a function "
                "gets the probability of the later class. Name the class, as in Metric(function, positive=1)."
            )
        classes = [] if setting is None or setting.classes is None else setting.classes.tolist()
        if len(classes) == 2 and names_another_positive(metric.function, classes[1]):
            raise ValueError(
                f"{name_of(metric.function)} sets pos_label, but a function gets the probability of the later class, "
                f"{classes[1]!r}. Leave pos_label out and name the class, as in Metric(function, "
                f"positive={classes[0]!r}). If it does expect the later class, pass response='probability'."
            )
        return called
    named_so = not called and any(map(_NAMES_SCORES.match, list(parameters_of(metric.function))[1:2]))
    return ("probability",) if named_so else ("label",)


def _call(metric: Metric, keyword: Any, rows: Scored) -> float:
    prediction = rows.prediction
    if metric.response == "probability" and prediction.shape[1:] == (2,):
        prediction = prediction[:, 1]
    weights = {} if rows.weights is None else {keyword: rows.weights.copy()}
    assert callable(metric.function)
    return nan_if_undefined(metric.function, rows.y.copy(), prediction.copy(), **weights)


def _one_number(function: Callable[..., Any], value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError):
        raise TypeError(
            f"A metric must return one number. Got {type(value).__name__} from {name_of(function)}. "
            "Average over the rows, and pass several metrics as a list."
        ) from None
