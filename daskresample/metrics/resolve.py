"""Reads a ``metric`` argument, and checks it against the model and the target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.arguments import did_you_mean
from daskresample.core.errors import Mention, Message, mention, python_only
from daskresample.core.rows import Array
from daskresample.core.sample import survival_fields
from daskresample.core.sklearn_adapter import scorer_parts
from daskresample.metrics.at_time import at_time, check_time
from daskresample.metrics.custom import Metric, from_metric, parameters_of, weight_keyword
from daskresample.metrics.direction import direction_of
from daskresample.metrics.labels import positive_class
from daskresample.metrics.measure import METHODS, Measure, Setting
from daskresample.metrics.one_class import for_class
from daskresample.metrics.scorers import (
    from_any_scorer,
    from_scorer_name,
    from_sklearn_function,
    on_model,
    own_score,
    pos_label_of,
    scorer_in,
    stated_pos_label,
    with_pos_label,
)
from daskresample.metrics.sklearn_functions import is_from_sklearn
from daskresample.metrics.survival import c_index_of_times
from daskresample.metrics.table import METRICS

SURVIVAL_METRICS = "'c_index', Metric('auc', time=...) or Metric('brier', time=...)"


def resolve_metrics(metric: Any, setting: Setting) -> tuple[Measure, ...]:
    """The measures that ``metric`` names, main one first, each with the response it will score."""
    # Records, such as a survival time with its event, have no default loss.
    if metric is None and (setting.target is None or setting.target.dtype.names or "label" not in setting.responses):
        metric = "score"
    if metric is None:
        metric = "error_rate" if setting.classifying else "mse"
    if isinstance(metric, Mapping):
        measures = [replace(read_metric(spec, setting), name=str(name)) for name, spec in metric.items()]
    else:
        specs = sorted(metric) if isinstance(metric, set) else metric if isinstance(metric, list | tuple) else [metric]
        measures = [read_metric(spec, setting) for spec in specs]
    names = [measure.name for measure in measures]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"metric needs at least one entry, each with its own name. Got {names}. Name them in a dict.")
    return tuple(_suit(measure, setting) for measure in measures)


def read_metric(spec: Any, setting: Setting | None = None) -> Measure:
    """The measure for one name, function, scorer or ``Metric``, before it is checked against a model."""
    if not (callable(spec) or isinstance(spec, str | Metric)):
        raise TypeError(f"A metric is a name, a function, a scorer or a Metric. Got {spec!r}. Try 'mse'.")
    metric = _as_metric(spec)
    function = metric.function
    if setting and setting.classes is not None and _for_one_class(metric):
        setting = replace(setting, classes=np.array([0, 1]))
    if isinstance(function, str):
        measure = _by_name(function, setting)
        if metric.best not in (None, measure.best) or metric.response not in (None, "label", *measure.responses):
            raise ValueError(f"The metric {function!r} has its own response and best. Leave both out of the Metric.")
    elif _is_scorer(function):
        measure = from_any_scorer(function, setting)
    elif is_from_sklearn(function):
        measure = from_sklearn_function(function, metric.response, setting)
    else:
        measure = from_metric(metric, setting)
    if metric.time is not None:
        measure = at_time(measure, float(metric.time), setting)
    directed = measure.directed or metric.best is not None
    name, best = metric.name or measure.name, metric.best or measure.best
    return replace(measure, name=name, best=best, directed=directed, source=spec)


def check_ranks_models(measure: Measure) -> None:
    """Refuse a measure that cannot say which of two scores is better."""
    if measure.ideal is not None:
        others = "'log_loss' or 'brier'" if measure.time is None else f"Metric('brier', time={measure.time:g})"
        raise ValueError(
            f"{measure.name} is best at {measure.ideal:g}, not at one end, so it cannot be the main metric here. "
            f"Put {others} first."
        )
    check_directed(measure)


def check_directed(measure: Measure) -> None:
    """Refuse a user's function whose direction is neither stated nor clear from a trial."""
    if not measure.directed:
        raise ValueError(
            f"It is not clear whether a low or a high {measure.name} is better: a trial did not put perfect "
            "predictions at either end. Pass Metric(function, best='low'), or best='high'."
        )


def points_otherwise(measure: Measure) -> bool:
    """Whether it was found to be a scorer that is best low, or a function that is best high. No key shows that."""
    metric = _as_metric(measure.source)
    if isinstance(metric.function, str) or metric.best:
        return False
    return (measure.best == "high") != _is_scorer(metric.function)


def _is_scorer(function: Any) -> bool:
    """Whether it takes ``(model, X, y)``, besides any weights. Those of ``check_scoring`` name only the first."""
    weights = weight_keyword(function)
    others = [p for name, p in parameters_of(function).items() if name != weights]
    needed = [p.name for p in others if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return len(needed) > 2 or needed == ["estimator"]


def _as_metric(spec: Any) -> Metric:
    """A function for one class gets it as 1, so its own ``pos_label`` becomes the ``Metric``'s positive class."""
    metric = spec if isinstance(spec, Metric) else Metric(spec)
    if not _for_one_class(metric) or (label := stated_pos_label(metric.function)) in (None, 1):
        return metric
    if metric.positive not in (None, label):
        raise ValueError(f"A metric has one positive class. Got {metric.positive!r} and pos_label={label!r}. Drop one.")
    return replace(metric, function=with_pos_label(metric.function, 1), positive=label)


def _for_one_class(metric: Metric) -> bool:
    return metric.positive is not None or metric.threshold is not None


def _by_name(name: str, setting: Setting | None) -> Measure:
    if name == "score":
        return on_model(own_score, name)
    # scikit-learn's average precision also serves several labels a row, and detectors of outliers.
    if name in METRICS and not (name == "average_precision" and setting and setting.classes is None):
        return METRICS[name]
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(
            f"metric must be one of {', '.join(METRICS)}, score, or a scikit-learn scorer name. Got {name!r}."
            + (did_you_mean(name, [*METRICS, *get_scorer_names()]) or " Pick one, or pass a function.")
        )
    return from_scorer_name(name, setting)


def _suit(measure: Measure, setting: Setting) -> Measure:
    """The measure as it applies to this model and target."""
    metric, classes = _as_metric(measure.source), setting.classes
    if one_class := _for_one_class(metric):
        _check_one_class(measure, metric, setting)
    _check_suits(measure, metric, setting)
    measure = replace(measure, has_weights=setting.weighted)
    if metric.function == "score":
        limits = METRICS[setting.own_metric].limits if setting.own_metric else measure.limits
        measure = replace(measure, ranks=setting.own_score_ranks, limits=limits)
    if measure.kind == "c_index" and setting.predicts_times:
        measure = replace(measure, score=c_index_of_times)
    if setting.classifying and classes is None and measure.response != "model":
        measure = _for_several_labels(measure)
    measure = measure if metric.threshold is not None else _with_response(measure, setting)
    if one_class:
        assert classes is not None
        measure = for_class(measure, _chosen_class(metric, classes), metric.threshold)
    elif classes is not None and measure.response != "model":
        measure = _with_positive_class(measure, classes)
    unstated = not measure.directed or _is_high_by_default(measure, metric)
    if unstated and setting.target is not None and (best := direction_of(measure, setting.target, classes)):
        measure = replace(measure, best=best, directed=True)
    return replace(measure, key=_key_of(measure, metric, setting))


def _is_high_by_default(measure: Measure, metric: Metric) -> bool:
    """``make_scorer`` calls a loss best high too, unless it is told otherwise."""
    parts = scorer_parts(metric.function)
    return parts is not None and parts.sign > 0 and not (metric.best or measure.kind or measure.response == "model")


def _check_suits(measure: Measure, metric: Metric, setting: Setting) -> None:
    target, name = setting.target, measure.name
    if metric.function == "score" and not (setting.has_score or setting.kept):
        raise ValueError("The metric 'score' calls the model's score(), and this model has none. Name another metric.")
    if setting.weighted and not measure.weighted:
        raise ValueError(f"The rows are weighted, but {name} takes no weights. Give it a sample_weight parameter.")
    if measure.response == "model" and setting.kept:
        raise ValueError(f"{name} scores the fitted models, which were not kept. Cross-validate again with it.")
    if measure.response == "model":
        return
    if target is None:
        raise ValueError(f"{name} compares predictions with y. Got y=None. Pass y, or leave metric out.")
    if measure.task == "survival" and survival_fields(target) is None:
        raise ValueError(
            f"{name} needs a y of records, each a boolean event and a time. Got {target.dtype}. Build one with "
            "np.rec.fromarrays([event.astype(bool), time], names='event,time'), and pass a survival model."
        )
    if measure.time is not None:
        check_time(measure, target)
    if measure.task in ("regression", "classification") and survival_fields(target) is not None:
        raise ValueError(f"{name} cannot allow for censoring. Got a survival target. Use {SURVIVAL_METRICS}.")
    if measure.task == "regression" and target.dtype.kind not in "biuf":
        raise ValueError(f"{name} needs a numeric y. Got {target.dtype} labels. Use 'error_rate' or 'accuracy'.")
    if measure.divides_by_y and (zeros := np.count_nonzero(target == 0)):
        raise ValueError(f"{name} divides by y. Got {zeros:,} zeros in y. Use 'mae'.")
    if measure.task == "classification" and not setting.classifying:
        use = Mention("Use", "model", "classifier")
        raise ValueError(
            Message(f"{name} scores classifiers, and the model is not one. ", use, " 'mse', 'mae' or 'r2'.")
        )


def _with_response(measure: Measure, setting: Setting) -> Measure:
    """The measure with the first of its responses that the model gives."""
    for response in measure.responses:
        if response == "model" or setting.gives(response):
            return replace(measure, responses=(response,))
    if setting.kept:
        what = "probabilities" if "probability" in measure.responses else "predictions"
        raise ValueError(
            f"{measure.name} needs {what} that were not kept: the model gives none, or its metrics read none. "
            "Run again with this among the metrics."
        )
    if measure.time is not None:
        got = "fixed predictions or a classifier" if setting.classifying else "a model that gives none"
        raise ValueError(
            f"{measure.name} needs a model's survival curves. Got {got}. Use 'c_index' or Metric('auc', "
            f"time={measure.time:g}), or pass a model with predict_survival_function, such as CoxPHSurvivalAnalysis. "
            "Other models may need fit_baseline_model=True, loss='coxph' or low_memory=False."
        )
    remedy = f"Use {SURVIVAL_METRICS}" if survival_fields(setting.target) else "Choose another metric"
    if setting.classifying and "probability" in measure.responses:
        remedy += ", or wrap the classifier in CalibratedClassifierCV"
    methods = " or ".join(METHODS[response] for response in measure.responses)
    raise ValueError(f"{measure.name} needs {methods}, which the model does not have. {remedy}.")


def _with_positive_class(measure: Measure, classes: Array) -> Measure:
    """The measure with the one of two classes that it treats as positive, if its value depends on that."""
    known = classes.tolist()
    if len(known) != 2:
        if measure.ideal is not None:
            raise ValueError(f"{measure.name} needs two classes. Got {len(known)}. Use 'log_loss' or 'brier'.")
        return measure
    usual, label = known[positive_class(classes)], pos_label_of(measure)
    if measure.positive not in (None, usual):  # A pos_label that was given to scikit-learn's function.
        return for_class(measure, measure.positive, None)
    if measure.of_positives or measure.losses is not None:
        return replace(measure, positive=usual if measure.of_positives else measure.positive)
    return replace(measure, positive=label if label in known else None if measure.response == "label" else known[1])


def _key_of(measure: Measure, metric: Metric, setting: Setting) -> Any:
    """What the user passed, and whatever else decides the scores that a checkpoint stores."""
    key = measure.source
    if isinstance(key, Metric):  # Stating a default changes no score.
        response = None if metric.response == "label" else metric.response
        key = replace(metric, response=response, best=None if metric.best == "low" else metric.best)
    if measure.score is c_index_of_times:
        return key, "times"
    if isinstance(metric.function, str) or measure.response in ("label", "model") or metric.threshold is not None:
        return key
    by_later_class = setting.classes is None or measure.positive in (None, setting.classes.tolist()[-1])
    said = metric.response or (
        not isinstance(measure.source, Metric) and (measure.kind or scorer_parts(metric.function))
    )
    return key if said and (by_later_class or _for_one_class(metric)) else (key, measure.response, measure.positive)


def _check_one_class(measure: Measure, spec: Metric, setting: Setting) -> None:
    given = mention("positive", spec.positive) if spec.threshold is None else mention("threshold", spec.threshold)
    if setting.classes is None or measure.task == "regression" or measure.response == "model":
        got = "a model that does not predict one column of classes" if setting.classes is None else measure.name
        raise ValueError(Message(given, f" is for metrics of classes. Got {got}. Leave it out."))
    if spec.threshold is not None and measure.response != "label":
        raise ValueError(
            Message(
                given,
                f" turns probabilities into labels. Got {measure.name}, which scores the probabilities themselves. "
                "Leave it out, or use a metric such as 'recall'.",
            )
        )
    if spec.threshold is not None and "probability" not in setting.responses:
        raise ValueError(
            Message(
                given,
                " needs predict_proba, which the model does not have. Leave it out, or choose another model.",
                python_only(" CalibratedClassifierCV gives any classifier probabilities."),
            )
        )


def _chosen_class(spec: Metric, classes: Array) -> Any:
    """The class that a ``Metric`` names, as the data spell it. Of two classes it need not name one."""
    known = classes.tolist()
    if spec.positive is None and len(known) == 2:
        return known[positive_class(classes)]
    if getattr(spec.positive, "ndim", 0) == 0 and spec.positive in known:
        return known[known.index(spec.positive)]
    listed = ", ".join(map(repr, known[:12])) + (", ..." if len(known) > 12 else "")
    raise ValueError(
        Message(
            f"The positive class must be one of {listed}. Got ",
            mention("positive", spec.positive),
            "." + (did_you_mean(spec.positive, known) or " Name one of those."),
        )
    )


def _for_several_labels(measure: Measure) -> Measure:
    """Where a row has several labels, scikit-learn's scorers are left to read the model themselves."""
    if measure.response == "label" and not measure.per_class:
        return measure
    if (scorer := scorer_in(measure)) is None:
        raise ValueError(
            f"{measure.name} needs y to be one column, and it has several. Use 'accuracy', or a scikit-learn scorer "
            "name such as 'f1_macro' or 'roc_auc'."
        )
    if measure.response == "label":
        return replace(measure, per_class=False, by_predicted=False)
    called = on_model(scorer, measure.name)
    return replace(called, best=measure.best, source=measure.source, has_weights=measure.has_weights)
