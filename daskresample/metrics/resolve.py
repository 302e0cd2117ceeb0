"""Reads a ``metric`` argument, and checks it against the model and the target."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from daskresample.core.arguments import did_you_mean
from daskresample.core.rows import Array
from daskresample.metrics.custom import Metric, from_metric, name_of, parameters_of
from daskresample.metrics.measure import Measure
from daskresample.metrics.scorers import from_scorer, from_scorer_name, on_model, own_score
from daskresample.metrics.table import IDEALS, METRICS

_TAKE_PROBABILITIES = ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss")
_METHODS = {
    "label": "predict",
    "probability": "predict_proba",
    "decision": "decision_function",
    "model": "score",
}


@dataclass(frozen=True, eq=False)
class Setting:
    """What the metrics will be asked to score.

    Attributes:
        target: The true values, or ``None``.
        classes: The sorted classes, for a classifier of one column.
        responses: What the model can give.
    """

    target: Array | None
    classifying: bool
    classes: Array | None
    responses: Collection[str]
    weighted: bool


def resolve_metrics(metric: Any, setting: Setting) -> tuple[Measure, ...]:
    """The measures that ``metric`` names, main one first, each with the response it will score."""
    if metric is None and (setting.target is None or "label" not in setting.responses):
        return (_suit(replace(on_model(own_score, "score"), source="score"), setting),)
    if metric is None:
        metric = "error_rate" if setting.classifying else "mse"
    if isinstance(metric, Mapping):
        measures = [replace(read_metric(spec), name=str(name)) for name, spec in metric.items()]
    else:
        specs = sorted(metric) if isinstance(metric, set) else metric if isinstance(metric, list | tuple) else [metric]
        measures = [read_metric(spec) for spec in specs]
    names = [measure.name for measure in measures]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"metric needs at least one entry, each with its own name. Got {names}. Name them in a dict.")
    return tuple(_suit(measure, setting) for measure in measures)


def read_metric(spec: Any) -> Measure:
    """The measure for one name, function, scorer or ``Metric``."""
    if isinstance(spec, str):
        measure = METRICS.get(spec) or _by_scorer_name(spec)
    elif isinstance(spec, Metric):
        measure = from_metric(spec)
    elif not callable(spec):
        raise TypeError(f"A metric is a name, a function, a scorer or a Metric. Got {spec!r}. Try 'mse'.")
    elif sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters_of(spec).values()) > 2:
        measure = from_scorer(spec)
    else:
        measure = _from_function(spec)
    return replace(measure, source=spec)


def check_ranks_models(measure: Measure) -> None:
    """Refuse a measure that has no better and worse end, where models are to be ranked by it."""
    if measure.score in IDEALS:
        raise ValueError(
            f"The main metric must be best at one end. Got {measure.name}, which is best at "
            f"{IDEALS[measure.score]:g}. Put 'log_loss' or 'brier' first."
        )


def _from_function(function: Any) -> Measure:
    """A plain function is a loss on labels, except scikit-learn's own, whose names say what they are."""
    if not getattr(getattr(function, "func", function), "__module__", "").startswith("sklearn.metrics"):
        return from_metric(Metric(function))
    name = name_of(function)
    high = name.endswith(("_score", "corrcoef"))
    metric = Metric(function, "probability" if name in _TAKE_PROBABILITIES else "label", "high" if high else "low")
    return from_metric(metric)


def _by_scorer_name(name: str) -> Measure:
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(
            f"metric must be one of {', '.join(METRICS)}, or a scikit-learn scorer name. Got {name!r}."
            + (did_you_mean(name, [*METRICS, *get_scorer_names()]) or " Pick one, or pass a function.")
        )
    return from_scorer_name(name)


def _suit(measure: Measure, setting: Setting) -> Measure:
    target, name = setting.target, measure.name
    if setting.weighted and not measure.weighted:
        raise ValueError(
            f"With weights, every metric must take them. Got {name}, which does not. Give it a sample_weight parameter."
        )
    if measure.response == "model":
        return measure
    if target is None:
        raise ValueError(f"{name} compares predictions with y. Got y=None. Pass y, or leave metric out.")
    if measure.task == "regression" and target.dtype.kind not in "biuf":
        raise ValueError(f"{name} needs a numeric y. Got {target.dtype} labels. Use 'error_rate' or 'accuracy'.")
    if measure.task == "classification" and not setting.classifying:
        raise ValueError(f"{name} scores classifiers. Got a model that is not one. Use 'mse', 'mae' or 'r2'.")
    if setting.classifying and setting.classes is None and (measure.per_class or measure.response != "label"):
        measure = _for_several_labels(measure)
    if measure.score in IDEALS and setting.classes is not None and len(setting.classes) != 2:
        raise ValueError(f"{name} needs two classes. Got {len(setting.classes)}. Use 'log_loss' or 'brier'.")
    usable = [response for response in measure.responses if response in (*setting.responses, "model")]
    if not usable:
        raise ValueError(
            f"{name} needs a model with {' or '.join(_METHODS[response] for response in measure.responses)}. "
            "Got one without. Choose another metric, or wrap a classifier in CalibratedClassifierCV."
        )
    return replace(measure, responses=(usable[0],))


def _for_several_labels(measure: Measure) -> Measure:
    """Where a row has several labels, scikit-learn's scorers are left to read the model themselves."""
    from sklearn.metrics import get_scorer

    spec = measure.source
    if isinstance(spec, str) and spec not in METRICS:
        spec = get_scorer(spec)
    if type(spec).__name__ != "_Scorer":
        raise ValueError(
            f"{measure.name} needs y to be one column. Got several. Use 'accuracy', or a scikit-learn scorer "
            "name such as 'f1_macro' or 'roc_auc'."
        )
    if measure.response == "label":
        return replace(measure, per_class=False)
    return replace(on_model(spec, measure.name), source=measure.source)
