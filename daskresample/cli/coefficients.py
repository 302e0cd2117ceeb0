"""Reads a fitted pipeline's coefficients in the units of the file.

Each resample has its own scaler, so the coefficients of scaled columns cannot be compared across resamples.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.cli.odds import log_odds_of
from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.evaluators.parameters import INTERCEPT, input_names, is_unpenalised

HUGE_LOG_ODDS = 25  # Per standard deviation of a feature.

# A product of columns, as (column, power) pairs in the columns' order. The empty one is the intercept.
Term = tuple[tuple[int, int], ...]


def in_file_units(names: Sequence[str], pipeline: Any) -> pd.Series:
    """The intercept and coefficients, or else the importances, of a pipeline that ``Choice.build`` made."""
    model, steps = pipeline[-1], pipeline.named_steps
    if "prepare" in steps:
        steps = steps["prepare"].named_transformers_["numbers"].named_steps
    scaler = steps["scale"]
    powers = steps["powers"].powers_ if "powers" in steps else []
    terms: list[Term] = [tuple((int(at), int(row[at])) for at in np.flatnonzero(row)) for row in powers]
    terms += [((at, 1),) for at in range(len(scaler.scale_) if terms else 0, len(names))]
    written = [" * ".join(f"{names[at]}^{power}" if power > 1 else names[at] for at, power in term) for term in terms]
    labels = input_names(written, len(terms))
    if not hasattr(model, "coef_"):
        return pd.Series(model.feature_importances_, labels)
    slopes = np.atleast_2d(model.coef_)
    log_odds = type(model).__name__ == "LogisticRegression" and is_unpenalised(model) and not len(powers)
    if log_odds and np.abs(slopes).max() > HUGE_LOG_ODDS:
        warn(
            "The features separate the classes, or nearly, so logistic coefficients grow without bound. "
            "Add a penalty: --param C=1."
        )
    centred = type(model).__name__ == "PLSRegression"  # Its intercept_ is the prediction at the columns' means.
    intercepts = model.predict(0 * slopes).ravel() if centred else model.intercept_
    scaled = np.column_stack([np.broadcast_to(intercepts, len(slopes)), slopes])
    unscaled = len(names) - len(scaler.scale_)
    means = np.pad(scaler.mean_ * scaler.with_mean, (0, unscaled))
    raw = _expand(scaled, [(), *terms], means, np.pad(scaler.scale_, (0, unscaled), constant_values=1))
    labels = [INTERCEPT, *labels]
    if not scaler.with_mean:
        raw, labels = raw[:, 1:], labels[1:]
    if len(slopes) > 1:
        outcomes = model.classes_
        if type(model).__name__ in ("SVC", "NuSVC"):
            outcomes = [f"{first} against {second}" for first, second in itertools.combinations(outcomes, 2)]
        labels = [f"{outcome}: {label}" for outcome in outcomes for label in labels]
    index = pd.Index(labels, name=log_odds_of(model.classes_) if log_odds and len(slopes) == 1 else None)
    return pd.Series(raw.ravel(), index)


def _expand(scaled: Array, terms: Sequence[Term], means: Array, scales: Array) -> Array:
    """Multiply out each product of ``(x - mean) / scale`` by the binomial theorem, and collect like terms."""
    position = {term: at for at, term in enumerate(terms)}
    raw = np.zeros_like(scaled)
    for term, coefficient in zip(terms, scaled.T, strict=True):
        for kept in itertools.product(*(range(power + 1) for _, power in term)):
            parts = [(at, power, k) for (at, power), k in zip(term, kept, strict=True)]
            factor = math.prod(math.comb(n, k) * (-means[at]) ** (n - k) / scales[at] ** n for at, n, k in parts)
            raw[:, position[tuple((at, k) for at, _, k in parts if k)]] += coefficient * factor
    return raw
