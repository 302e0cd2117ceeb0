"""Gives histogram boosting whole groups to stop on, where it would pick single rows itself."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from daskresample.core.rows import Array, library_of, take
from daskresample.core.sample import Sample
from daskresample.evaluators.boosters import with_class_weights
from daskresample.evaluators.inner_folds import stopping_split
from daskresample.evaluators.model_parts import final_step, parts_of
from daskresample.metrics.custom import parameters_of
from daskresample.schemes.holdout import Holdout

_AUTOMATIC_FROM = 10_000  # With early_stopping="auto", scikit-learn stops early on more rows than this.


def picks_stopping_rows(model: Any, n_rows: int) -> bool:
    """Whether the model ends in histogram boosting that sets some of so many rows aside, and can be told which."""
    last = final_step(model)
    if library_of(last) != "sklearn" or not type(last).__name__.startswith("HistGradientBoosting"):
        return False
    stops = n_rows > _AUTOMATIC_FROM if last.early_stopping == "auto" else last.early_stopping
    keeps_rows = not any(hasattr(part, "fit_resample") for part, _ in parts_of(model))
    return bool(stops and last.validation_fraction and keeps_rows and "X_val" in parameters_of(last.fit))


@contextmanager
def stopping_on_whole_units(model: Any, sample: Sample, train: Array, classifying: bool) -> Iterator[None]:
    """Within this block, the booster's ``fit`` stops on whole groups, and keeps copies of a row together."""
    booster = final_step(model)
    share, setting, own_fit = booster.validation_fraction, booster.early_stopping, booster.fit
    share = share if isinstance(share, float) else share / len(train)
    fitted, held = stopping_split(Holdout(share), sample, train, classifying)

    def fit(X: Any, y: Any, sample_weight: Any = None, **given: Any) -> Any:
        if given.get("X_val") is not None:
            return own_fit(X, y, sample_weight, **given)
        weights, aside = (None if sample_weight is None else take(sample_weight, rows) for rows in (fitted, held))
        aside = with_class_weights(getattr(booster, "class_weight", None), [X, y], [None, take(y, held), aside])
        stopping = {"X_val": take(X, held), "y_val": take(y, held), "sample_weight_val": aside}
        return own_fit(take(X, fitted), take(y, fitted), weights, **stopping)

    vars(booster).update(fit=fit, early_stopping=True)
    try:
        yield
    finally:
        del booster.fit
        booster.early_stopping = setting
