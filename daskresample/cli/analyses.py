"""What each command does with a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, TextIO

import pandas as pd

import daskresample as dr
from daskresample.cli.coefficients import in_file_units
from daskresample.cli.design import read_design
from daskresample.cli.files.columns import FileColumns
from daskresample.cli.jobs import detaching
from daskresample.cli.models import Choice
from daskresample.cli.scoring import read_metrics, scores_classes
from daskresample.cli.session import show, start
from daskresample.cli.unscaled import bootstrap_unscaled
from daskresample.cli.values import read_grid, read_params, read_scheme, read_statistic

_MODEL_OPTIONS = ("target", "features", "exclude", "model", "params", "degree", "impute")
_WITHOUT_COEFFICIENTS = ("knn", "qda", "naive-bayes", "svm", "boosting")


class _Problem:
    """The file's design, and the chosen models built for it.

    Args:
        classes: Whether other options than the model say that the target holds labels, or numbers.
    """

    def __init__(
        self, options: SimpleNamespace, stdout: TextIO, choices: Sequence[Choice], classes: bool | None = None
    ) -> None:
        self._options, self._stdout, self._choices, self._run = options, stdout, choices, start(options)
        told = {classes, *(choice.classifies for choice in choices)} - {None}
        self.design = read_design(options, any(told) if told else None, all(choice.baseline for choice in choices))
        self.models = [choice.build(self.design) for choice in choices]

    def call(self, procedure: Callable[..., Any], model: Any, /, X: Any, **arguments: Any) -> Any:
        """A procedure's result, with the file's target and labels and the options of the run."""
        procedure = detaching(procedure, self._options, self._stdout)
        return procedure(model, X, self.design.y, **arguments, **self.design.labels, **self._run)

    def assess(self, procedure: Callable[..., Any], model: Any, **arguments: Any) -> None:
        """Call a procedure that needs no features' names, and show its result. The user's own models get them."""
        X = self.design.X if any(choice.own for choice in self._choices) else self.design.X.to_numpy()
        self.show(self.call(procedure, model, X, **arguments))

    def show(self, result: dr.Result) -> None:
        """Show a result, with what was read and which models were fitted."""
        options, design = self._options, self.design
        names = dict.fromkeys(choice.named_for(design) for choice in self._choices)
        settings = [*([f"degree {options.degree}"] if options.degree else []), *options.params]
        show(result, options, self._stdout, design.heading, ", ".join([*names, *settings]), **design.gaps)


def cv(options: SimpleNamespace, stdout: TextIO) -> None:
    """Cross-validate a model."""
    scheme = read_scheme(options.cv, options.repeats, options.test_size)
    problem = _Problem(options, stdout, [_choice(options, {})], scores_classes(options))
    metric = read_metrics(options, problem.design.y, scheme)
    problem.assess(dr.cross_validate, problem.models[0], cv=scheme, metric=metric, aggregate=options.aggregate)


def select(options: SimpleNamespace, stdout: TextIO) -> None:
    """Choose among the candidates of a grid."""
    scheme, points = read_scheme(options.cv, options.repeats, options.test_size), list(read_grid(options.grid))
    problem = _Problem(options, stdout, [_choice(options, point) for point in points], scores_classes(options))
    names = [", ".join(f"{name}={value}" for name, value in point.items()) for point in points]
    candidates, metric = dict(zip(names, problem.models, strict=True)), read_metrics(options, problem.design.y, scheme)
    choosing = {"rule": options.rule, "outer": options.outer, "race": options.race}
    problem.assess(dr.select, candidates, cv=scheme, metric=metric, **choosing)


def validate(options: SimpleNamespace, stdout: TextIO) -> None:
    """Validate a model by refits on resamples."""
    problem = _Problem(options, stdout, [_choice(options, {})], scores_classes(options))
    model, metric = problem.models[0], read_metrics(options, problem.design.y)
    problem.assess(dr.bootstrap_validate, model, metric=metric, method=options.method, resamples=options.resamples)


def cost(options: SimpleNamespace, stdout: TextIO) -> None:
    """Predict the time that cross-validation takes."""
    scheme = read_scheme(options.cv)
    problem = _Problem(options, stdout, [_choice(options, {})])
    problem.assess(dr.estimate_cost, problem.models[0], cv=scheme)


def bootstrap(options: SimpleNamespace, stdout: TextIO) -> None:
    """Bootstrap a statistic of some columns, or a model."""
    of_model = any(getattr(options, name) for name in _MODEL_OPTIONS)
    if of_model == bool(options.column) or (of_model and options.statistic):
        raise ValueError(
            "bootstrap takes --column with a --statistic, or --target with a --model. "
            f"Got {'options of both kinds' if of_model else 'neither'}. Pick one of the two."
        )
    count = {"resamples": options.resamples} if options.resamples else {}
    (_bootstrap_model if of_model else _bootstrap_columns)(options, stdout, **count)


def _bootstrap_columns(options: SimpleNamespace, stdout: TextIO, **count: int) -> None:
    run, columns = start(options), FileColumns(options, options.column[0])
    names = columns.table.find_all("--column", options.column)
    statistic = read_statistic(options.statistic or "mean", len(names))
    data, labels = columns.complete_rows(names)
    if ":" not in (options.statistic or ""):
        data = data.apply(_as_numbers)
    procedure = detaching(dr.bootstrap, options, stdout)
    result = procedure(data.squeeze(axis="columns"), statistic, **count, **labels, **run)
    heading = [f"{options.file.name}: {len(data):,} rows of {', '.join(names)}"]
    show(result, options, stdout, heading, dropped=columns.dropped)


def _as_numbers(column: pd.Series) -> pd.Series:
    """A column for a built-in statistic. True counts as 1 and false as 0, so that their mean is a rate."""
    numbers = column if column.dtype.kind == "f" else column.str.lower().map({"true": 1.0, "false": 0.0})
    if numbers.hasnans:
        raise ValueError(
            f"--column needs numbers, or True and False. Got text in {column.name!r}, such as "
            f"{column[numbers.isna()].iloc[0]!r}. Name another column."
        )
    return numbers


def _bootstrap_model(options: SimpleNamespace, stdout: TextIO, **count: int) -> None:
    choice = _choice(options, {})
    if choice.name in _WITHOUT_COEFFICIENTS:
        raise ValueError(
            f"Bootstrapping a model needs coefficients or importances. Got {choice.name}, which has neither. "
            "Use linear, ridge, lasso, elastic-net, pls, logistic, lda, tree or forest."
        )
    problem = _Problem(options, stdout, [choice])
    (model,), design = problem.models, problem.design
    resample = partial(problem.call, dr.bootstrap_model, X=design.X, **count)
    # A checkpoint's key holds the model, so draws that were stored with the scaler resume only with it.
    may_skip_scaler = not (options.no_shortcuts or options.checkpoint or options.detach)
    if choice.degree == 1 and (choice.own or "scale" not in getattr(model, "named_steps", ())):
        result = resample(model)
    elif not may_skip_scaler or (result := bootstrap_unscaled(choice, model[-1], design, resample)) is None:
        result = resample(model, extract=partial(in_file_units, list(design.X)))
        result.run = replace(result.run, declined=None)  # The reason is that extract, which no option removes.
    problem.show(result)


def _choice(options: SimpleNamespace, point: dict[str, Any]) -> Choice:
    """The model of the options, at a point of the grid."""
    point, params = dict(point), read_params(options.params)
    fixed = {*params, *(name for name in ("model", "degree") if getattr(options, name))}
    if twice := sorted(fixed & set(point)):
        raise ValueError(f"What --grid varies cannot be fixed too. Got {twice[0]} both ways. Drop one.")
    name, degree = point.pop("model", options.model), point.pop("degree", options.degree or 1)
    return Choice(name if name is None else str(name), params | point, degree)
