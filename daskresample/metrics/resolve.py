"""Reads a ``metric`` argument, and checks it against the model and the target."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from daskresample.core.arguments import did_you_mean
from daskresample.core.errors import Mention, Message, mention, python_only
from daskresample.core.rows import Array
from daskresample.core.sample import survival_fields
from daskresample.core.sklearn_adapter import scorer_parts
from daskresample.metrics import labels, probabilities, regression
from daskresample.metrics.custom import Metric, from_metric, name_of, parameters_of
from daskresample.metrics.direction import trial_targets, warn_if_backwards
from daskresample.metrics.measure import Measure
from daskresample.metrics.one_class import for_class
from daskresample.metrics.scorers import from_scorer, from_scorer_name, on_model, own_score, pos_label_of
from daskresample.metrics.table import METRICS, ideal_of, is_concordance

_TAKE_PROBABILITIES = ("roc_auc_score", "average_precision_score", "log_loss", "brier_score_loss")
_OF_POSITIVES = (
    labels.precision,
    labels.recall,
    labels.f1,
    labels.specificity,
    labels.npv,
    probabilities.average_precision,
)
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
        own_score_ranks: Whether the model's own ``score`` compares rows with each other.
        has_score: Whether it has a ``score`` at all.
    """

    target: Array | None
    classifying: bool
    classes: Array | None
    responses: Collection[str]
    weighted: bool
    own_score_ranks: bool = False
    has_score: bool = True


def resolve_metrics(metric: Any, setting: Setting) -> tuple[Measure, ...]:
    """The measures that ``metric`` names, main one first, each with the response it will score."""
    # Records, such as a survival time with its event, have no default loss.
    if metric is None and (setting.target is None or setting.target.dtype.names or "label" not in setting.responses):
        return (_suit(read_metric("score"), setting),)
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
        measure = on_model(own_score, spec) if spec == "score" else METRICS.get(spec) or _by_scorer_name(spec)
    elif isinstance(spec, Metric):
        measure = _from_named(spec) if isinstance(spec.function, str) else from_metric(spec)
    elif not callable(spec):
        raise TypeError(f"A metric is a name, a function, a scorer or a Metric. Got {spec!r}. Try 'mse'.")
    elif sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters_of(spec).values()) > 2:
        measure = from_scorer(spec)
    else:
        measure = _from_function(spec)
    return replace(measure, source=spec)


def check_ranks_models(measure: Measure) -> None:
    """Where models are to be ranked by a measure, refuse one with no better end, and warn of one that is reversed."""
    if (ideal := ideal_of(measure)) is not None:
        raise ValueError(
            f"The main metric must be best at one end. Got {measure.name}, which is best at {ideal:g}. "
            "Make it 'log_loss' or 'brier'."
        )
    warn_if_backwards([measure])


def _from_named(spec: Metric) -> Measure:
    measure = read_metric(spec.function)
    if spec.best == "high" != measure.best or spec.response not in ("label", *measure.responses):
        raise ValueError(
            f"A named metric has its own response and best. Got others for {measure.name}. Leave both out, or pass "
            "a function."
        )
    return replace(measure, name=spec.name or measure.name)


def _from_function(function: Any) -> Measure:
    """A plain function is a loss on labels, except scikit-learn's own, whose names say what they are."""
    if not _is_from_sklearn(function):
        return from_metric(Metric(function))
    name = name_of(function)
    high = name.endswith(("_score", "corrcoef"))
    metric = Metric(function, "probability" if name in _TAKE_PROBABILITIES else "label", "high" if high else "low")
    return from_metric(metric)


def _is_from_sklearn(function: Any) -> bool:
    return str(getattr(getattr(function, "func", function), "__module__", "")).startswith("sklearn.metrics")


def _by_scorer_name(name: str) -> Measure:
    from sklearn.metrics import get_scorer_names

    if name not in get_scorer_names():
        raise ValueError(
            f"metric must be one of {', '.join(METRICS)}, score, or a scikit-learn scorer name. Got {name!r}."
            + (did_you_mean(name, [*METRICS, *get_scorer_names()]) or " Pick one, or pass a function.")
        )
    return from_scorer_name(name)


def _suit(measure: Measure, setting: Setting) -> Measure:
    target, name, spec = setting.target, measure.name, measure.source
    for_one_class = isinstance(spec, Metric) and (spec.positive is not None or spec.threshold is not None)
    if for_one_class:
        _check_one_class(measure, spec, setting)
    if measure.score is probabilities.average_precision and setting.classes is None:
        # scikit-learn's also serves several labels a row, and detectors of outliers.
        measure = replace(from_scorer_name("average_precision"), name=name, source=spec)
    if _name_in(spec) == "score":
        if not setting.has_score:
            raise ValueError("The metric score is the model's own. Got a model without score(). Name another metric.")
        measure = replace(measure, ranks=setting.own_score_ranks)
    if setting.weighted:
        measure = replace(measure, has_weights=True)
    if setting.weighted and not measure.weighted:
        raise ValueError(
            f"With weights, every metric must take them. Got {name}, which does not. Give it a sample_weight parameter."
        )
    if measure.response == "model":
        return measure
    if target is None:
        raise ValueError(f"{name} compares predictions with y. Got y=None. Pass y, or leave metric out.")
    if is_concordance(measure) and survival_fields(target) is None:
        raise ValueError(
            f"{name} needs a y of records, each a boolean event and a time. Got {target.dtype}. Build one with "
            "np.rec.fromarrays([event.astype(bool), time], names='event,time')."
        )
    if measure.task == "regression" and target.dtype.kind not in "biuf":
        raise ValueError(f"{name} needs a numeric y. Got {target.dtype} labels. Use 'error_rate' or 'accuracy'.")
    if measure.losses is regression.relative_errors and (zeros := np.count_nonzero(target == 0)):
        raise ValueError(f"{name} divides by y. Got {zeros:,} zeros in y. Use 'mae'.")
    if measure.task == "classification" and not setting.classifying:
        use = Mention("Use", "model", "classifier")
        raise ValueError(
            Message(f"{name} scores classifiers. Got a model that is not one. ", use, " 'mse', 'mae' or 'r2'.")
        )
    if setting.classifying and setting.classes is None and (measure.per_class or measure.response != "label"):
        measure = _for_several_labels(measure)
    if (
        ideal_of(measure) is not None
        and not for_one_class
        and setting.classes is not None
        and len(setting.classes) != 2
    ):
        raise ValueError(f"{name} needs two classes. Got {len(setting.classes)}. Use 'log_loss' or 'brier'.")
    usable = [response for response in measure.responses if response in (*setting.responses, "model")]
    if not usable:
        raise ValueError(
            f"{name} needs a model with {' or '.join(_METHODS[response] for response in measure.responses)}. "
            "Got one without. Choose another metric, or wrap a classifier in CalibratedClassifierCV."
        )
    measure = replace(measure, responses=(usable[0],))
    if for_one_class:
        assert setting.classes is not None
        if callable(spec.function) and (measure.best, measure.response) == ("low", "label"):
            measure = replace(measure, trial=np.array([0, 0, 0, 1, 1, 1]))
        return for_class(measure, _chosen_class(spec, setting.classes), spec.threshold)
    if callable(spec) and measure.best == "low" and not _is_from_sklearn(spec):
        return replace(measure, trial=trial_targets(target, setting.classes))
    if setting.classes is not None and len(setting.classes) == 2 and measure.losses is None:
        return replace(measure, positive=_default_class(measure, setting.classes))
    return measure


def _name_in(spec: Any) -> str | None:
    """The name by which a metric was asked for, if it was."""
    spec = spec.function if isinstance(spec, Metric) else spec
    return spec if isinstance(spec, str) else None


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
                " needs a model with predict_proba. Got one without. Leave it out, or choose another model.",
                python_only(" CalibratedClassifierCV gives any classifier probabilities."),
            )
        )


def _chosen_class(spec: Metric, classes: Array) -> Any:
    """The class that a ``Metric`` names, as the data spell it. Of two classes it need not name one."""
    known = classes.tolist()
    if spec.positive is None and len(known) == 2:
        return known[labels.positive_class(classes)]
    if getattr(spec.positive, "ndim", 0) == 0 and spec.positive in known:
        return known[known.index(spec.positive)]
    raise ValueError(
        Message(
            f"The positive class must be one of {', '.join(map(repr, known[:12]))}{', ...' * (len(known) > 12)}. Got ",
            mention("positive", spec.positive),
            "." + (did_you_mean(spec.positive, known) or " Name one of those."),
        )
    )


def _default_class(measure: Measure, classes: Array) -> Any:
    """Which of two classes a measure treats as positive of its own accord, if its value depends on that."""
    known = classes.tolist()
    if measure.score in _OF_POSITIVES:
        return known[labels.positive_class(classes)]
    if (label := pos_label_of(measure)) in known and measure.response == "label":
        return label
    # Scores of probabilities read those of the later class, except that a scorer reads its pos_label's.
    return None if measure.response == "label" else label if label in known else known[1]


def _for_several_labels(measure: Measure) -> Measure:
    """Where a row has several labels, scikit-learn's scorers are left to read the model themselves."""
    from sklearn.metrics import get_scorer

    spec: Any = measure.source.function if isinstance(measure.source, Metric) else measure.source
    if isinstance(spec, str) and (spec not in METRICS or spec == "average_precision"):
        spec = get_scorer(spec)
    if scorer_parts(spec) is None:
        raise ValueError(
            f"{measure.name} needs y to be one column. Got several. Use 'accuracy', or a scikit-learn scorer "
            "name such as 'f1_macro' or 'roc_auc'."
        )
    if measure.response == "label":
        return replace(measure, per_class=False, by_predicted=False)
    return replace(on_model(spec, measure.name), source=measure.source, has_weights=measure.has_weights)
