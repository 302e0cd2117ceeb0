"""What each command does with a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TextIO

import daskresample as dr
from daskresample.cli.coefficients import in_file_units
from daskresample.cli.design import Design, read_design
from daskresample.cli.files.columns import Columns
from daskresample.cli.jobs import detaching
from daskresample.cli.models import Choice
from daskresample.cli.session import show, start
from daskresample.cli.unscaled import bootstrap_unscaled
from daskresample.cli.values import literal, load, metric_names, read_grid, read_metrics, read_params, read_scheme
from daskresample.metrics.resolve import read_metric

_MODEL_OPTIONS = ("target", "features", "exclude", "model", "params", "degree", "impute")
_WITHOUT_COEFFICIENTS = ("knn", "qda", "naive-bayes", "svm", "boosting")


def cv(options: SimpleNamespace, stdout: TextIO) -> None:
    """Cross-validate a model."""
    scheme = read_scheme(options.cv, options.repeats, options.test_size)
    _assess(dr.cross_validate, options, stdout, cv=scheme, aggregate=options.aggregate)


def select(options: SimpleNamespace, stdout: TextIO) -> None:
    """Choose among the candidates of a grid."""
    scheme = read_scheme(options.cv, options.repeats, options.test_size)
    _assess(dr.select, options, stdout, cv=scheme, rule=options.rule, outer=options.outer, race=options.race)


def validate(options: SimpleNamespace, stdout: TextIO) -> None:
    """Validate a model by refits on resamples."""
    _assess(dr.bootstrap_validate, options, stdout, method=options.method, resamples=options.resamples)


def cost(options: SimpleNamespace, stdout: TextIO) -> None:
    """Predict the time that cross-validation takes."""
    _assess(dr.estimate_cost, options, stdout, cv=read_scheme(options.cv))


def _assess(procedure: Callable[..., Any], options: SimpleNamespace, stdout: TextIO, **arguments: Any) -> None:
    """Call a procedure on the file with the options' model, or with the candidates of their grid."""
    run, points = start(options), list(read_grid(getattr(options, "grid", ())))
    models, X, design, heading = _prepare(options, [_choice(options, point) for point in points])
    names = [", ".join(f"{name}={value}" for name, value in point.items()) for point in points]
    model = dict(zip(names, models, strict=True)) if hasattr(options, "grid") else models[0]
    if hasattr(options, "metric"):
        arguments["metric"] = read_metrics(options, arguments.get("cv"), design.y)
    result = detaching(procedure, options, stdout)(model, X, design.y, **arguments, **design.labels, **run)
    show(result, options, stdout, heading, **design.gaps)


def bootstrap(options: SimpleNamespace, stdout: TextIO) -> None:
    """Bootstrap a statistic of some columns, or a model."""
    of_model = any(getattr(options, name) for name in _MODEL_OPTIONS)
    if of_model == bool(options.column) or (of_model and options.statistic):
        raise ValueError(
            "bootstrap takes --column with a --statistic, or --target with a --model. "
            f"Got {'options of both kinds' if of_model else 'neither'}. Pick one of the two."
        )
    run = start(options) | ({"resamples": options.resamples} if options.resamples else {})
    (_bootstrap_model if of_model else _bootstrap_columns)(options, run, stdout)


def _bootstrap_columns(options: SimpleNamespace, run: dict[str, Any], stdout: TextIO) -> None:
    statistic = _statistic(options.statistic or "mean")
    columns = Columns(options, options.column[0])
    names = columns.table.find_all("--column", options.column)
    data, labels = columns.complete_rows(names)
    for name in names:
        if data[name].dtype.kind != "f" and ":" not in (options.statistic or ""):
            raise ValueError(
                f"--column needs numbers. Got text in {name!r}, such as {data[name].iloc[0]!r}. Name another column."
            )
    result = detaching(dr.bootstrap, options, stdout)(data.squeeze(axis="columns"), statistic, **labels, **run)
    heading = [f"{options.file.name}: {len(data):,} rows of {', '.join(names)}"]
    show(result, options, stdout, heading, dropped=columns.dropped)


def _bootstrap_model(options: SimpleNamespace, run: dict[str, Any], stdout: TextIO) -> None:
    choice = _choice(options, {})
    if choice.name in _WITHOUT_COEFFICIENTS:
        raise ValueError(
            f"Bootstrapping a model needs coefficients or importances. Got {choice.name}, which has neither. "
            "Use linear, ridge, lasso, elastic-net, pls, logistic, lda, tree or forest."
        )
    (model,), _, design, heading = _prepare(options, [choice])

    def resample(estimator: Any, extract: Any = None) -> Any:
        return detaching(dr.bootstrap_model, options, stdout)(
            estimator, design.X, design.y, extract=extract, **design.labels, **run
        )

    # A checkpoint's key holds the model, so draws that were stored with the scaler resume only with it.
    may_skip_scaler = not (options.no_shortcuts or options.checkpoint or options.detach)
    if choice.degree == 1 and (choice.own or "scale" not in getattr(model, "named_steps", ())):
        result = resample(model)
    elif not may_skip_scaler or (result := bootstrap_unscaled(choice, model[-1], design, resample)) is None:
        result = resample(model, extract=partial(in_file_units, list(design.X)))
        result.run = replace(result.run, declined=None)  # The reason is that extract, which no option removes.
    show(result, options, stdout, heading, **design.gaps)


def _choice(options: SimpleNamespace, point: dict[str, Any]) -> Choice:
    """The model of the options, at a point of the grid."""
    point, params = dict(point), read_params(options.params)
    fixed = {*params, *(name for name in ("model", "degree") if getattr(options, name))}
    if twice := sorted(fixed & set(point)):
        raise ValueError(f"What --grid varies cannot be fixed too. Got {twice[0]} both ways. Drop one.")
    name, degree = point.pop("model", options.model), point.pop("degree", options.degree or 1)
    return Choice(name if name is None else str(name), params | point, degree)


def _prepare(options: SimpleNamespace, choices: Sequence[Choice]) -> tuple[list[Any], Any, Design, list[str]]:
    """The models, their features, the design and the heading. Only the user's own models get named columns."""
    design = read_design(options, _wants_classes(options, choices), all(choice.baseline for choice in choices))
    X = design.X if any(choice.own for choice in choices) else design.X.to_numpy()
    names = ", ".join(dict.fromkeys(choice.named_for(design) for choice in choices))
    settings = [*([f"degree {options.degree}"] if options.degree else []), *options.params]
    heading = [*design.heading, f"Model: {', '.join([names, *settings])}"]
    return [choice.build(design) for choice in choices], X, design, heading


def _wants_classes(options: SimpleNamespace, choices: Sequence[Choice]) -> bool | None:
    """Whether the options say that the target holds labels, or numbers; ``None`` if they leave it open."""
    kinds = {choice.classifies for choice in choices}
    if True in kinds or any(getattr(options, name, None) is not None for name in ("positive", "threshold")):
        return True
    of_numbers = any(read_metric(name).task == "regression" for name in metric_names(options))
    return False if False in kinds or of_numbers else None


def _statistic(text: str) -> Any:
    name, _, share = text.partition("=")
    if name == "quantile":
        if not isinstance(value := literal(share), int | float | tuple):
            raise ValueError(f"A quantile needs its share. Got {text!r}. Write --statistic quantile=0.9.")
        return dr.quantile(value)
    return load("--statistic", text) if ":" in text else text
