"""Measures for scikit-learn's functions and scorers. Those that a built-in metric equals become that metric."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from daskresample.core.sklearn_adapter import ScorerParts, scorer_parts
from daskresample.metrics.custom import name_of, nan_if_undefined, parameters_of, weight_keyword
from daskresample.metrics.measure import METHODS, Measure, Scored, Setting, negated
from daskresample.metrics.sklearn_functions import EQUAL_TO, is_from_sklearn, traits_of
from daskresample.metrics.table import METRICS

_RESPONSES: dict[str, Any] = {method: response for response, method in METHODS.items()}


def from_scorer_name(name: str, setting: Setting | None = None) -> Measure:
    """The measure for one of scikit-learn's scorer names."""
    from sklearn.metrics import get_scorer

    return replace(from_any_scorer(get_scorer(name), setting), name=name)


def from_sklearn_function(function: Any, response: str | None, setting: Setting | None) -> Measure:
    """The measure for one of scikit-learn's functions, or a ``partial`` of one. It keeps the function's sign."""
    from sklearn.metrics import make_scorer

    traits = traits_of(function)
    responses = (response,) if response else traits.get("responses", ("label",))
    if not response and setting and not {*responses} & {*setting.responses} and not setting.classifying:
        responses = ("label",)  # A regressor's predictions are its scores.
    methods = [METHODS[each] for each in responses]
    scorer = make_scorer(getattr(function, "func", function), response_method=methods, **_keywords(function))
    best: Any = "high" if name_of(function).endswith(("_score", "corrcoef")) else "low"
    return replace(from_any_scorer(scorer, setting), best=best)


def from_any_scorer(scorer: Any, setting: Setting | None) -> Measure:
    """The built-in measure that equals a scorer in this setting, or else the measure that calls it."""
    called, parts = from_scorer(scorer), scorer_parts(scorer)
    if parts is None or called.response == "model" or (record := _equal_record(parts, called, setting)) is None:
        return called
    record = replace(record, name=called.name, responses=called.responses, positive=parts.kwargs.get("pos_label"))
    return negated(record) if parts.sign < 0 else record


def from_scorer(scorer: Any) -> Measure:
    """The measure that calls a scorer. One made by ``make_scorer`` scores stored predictions, so it can be pooled."""
    parts = scorer_parts(scorer)
    if parts is None or not parts.methods or not set(parts.methods) <= set(_RESPONSES):
        return on_model(scorer, name_of(scorer))
    function, responses = parts.function, tuple(_RESPONSES[method] for method in parts.methods)
    name, on_scores = name_of(function), responses != ("label",)
    traits: dict[str, Any] = traits_of(function, on_scores, parts.kwargs) | {"responses": responses}
    if parts.sign < 0:
        name, traits["limits"] = f"neg_{name}", (-traits["limits"][1], -traits["limits"][0])
    weighted = weight_keyword(function) == "sample_weight"
    return Measure(name, "high", partial(_score_stored, scorer, on_scores), weighted=weighted, **traits)


def scorer_in(measure: Measure) -> Any:
    """The scorer whose function a measure calls on stored predictions, if there is one."""
    return measure.score.args[0] if getattr(measure.score, "func", None) is _score_stored else None  # type: ignore[attr-defined]


def pos_label_of(measure: Measure) -> Any:
    """The ``pos_label`` with which a measure calls a scorer's function, if that has a say."""
    if (parts := scorer_parts(scorer_in(measure))) is None:
        return None
    settings = {name: parameter.default for name, parameter in parameters_of(parts.function).items()} | {**parts.kwargs}
    on_labels = measure.response == "label"
    return None if on_labels and settings.get("average", "binary") != "binary" else settings.get("pos_label")


def stated_pos_label(function: Any) -> Any:
    """The ``pos_label`` that a scorer or a ``partial`` was given, if any."""
    return (parts.kwargs if (parts := scorer_parts(function)) else _keywords(function)).get("pos_label")


def with_pos_label(function: Any, label: Any) -> Any:
    """The same scorer or ``partial`` with another ``pos_label``."""
    if (parts := scorer_parts(function)) is None:
        return partial(function, pos_label=label)
    from sklearn.metrics import make_scorer

    keywords = {**parts.kwargs, "pos_label": label}
    return make_scorer(
        parts.function, response_method=list(parts.methods), greater_is_better=parts.sign > 0, **keywords
    )


def on_model(scorer: Callable[..., float], name: str) -> Measure:
    """The measure that calls ``scorer(fitted, X, y)`` on the worker, once per fold."""
    keyword = weight_keyword(scorer)
    return Measure(name, "high", partial(_score_model, scorer, keyword), ("model",), weighted=keyword is not None)


def own_score(fitted: Any, *data: Any, **keywords: Any) -> float:
    """The model's own ``score``, as a scorer."""
    return float(fitted.score(*data, **keywords))


def _keywords(function: Any) -> dict[str, Any]:
    return dict(getattr(function, "keywords", {}))


def _equal_record(parts: ScorerParts, called: Measure, setting: Setting | None) -> Measure | None:
    """The built-in metric with the scorer's value. Without a setting, any data are taken to suit it."""
    name, keywords = name_of(parts.function), {**parts.kwargs}
    if not is_from_sklearn(parts.function) or _keywords(parts.function) or name not in EQUAL_TO:
        return None
    record, positive = METRICS[EQUAL_TO[name]], keywords.pop("pos_label", None)
    if not {*called.responses} <= {*record.responses} or (parts.sign < 0 and record.best == "high"):
        return None
    if record.ranks and keywords.get("multi_class") == "ovr":
        del keywords["multi_class"]
    averaged = record.of_positives and not record.ranks and keywords.get("average") == "macro"
    if keywords.keys() - ({"average"} if averaged or keywords.get("average") == "binary" else set()):
        return None
    if setting is None:
        return record
    if record.task == "regression":
        y = setting.target
        suits = y is None or y.dtype.kind not in "biuf" or not record.divides_by_y or bool(y.all())
    elif setting.classes is None:
        suits = False
    elif averaged:
        suits = len(setting.classes) > 2 and positive is None
    elif positive is not None or (record.of_positives and not record.ranks):
        suits = len(setting.classes) == 2 and positive in (None, *setting.classes.tolist())
    else:
        suits = True
    return record if suits else None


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
    return nan_if_undefined(scorer, fitted, *data, **({} if weights is None else {keyword: weights}))
