"""The terms of a model's refits, which differ where the model chooses its features."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.parameters import INTERCEPT, feature_of, features_left_out, input_names
from daskresample.evaluators.refit import ModelStatistic


def fit_first(bound_statistic: ModelStatistic) -> bool:
    """Fit on all the data, and say whether the model has parameters. Its warnings are left to the refits."""
    with capture_warnings():
        return bound_statistic.first.parameters is not None


def features_offered(bound_statistic: ModelStatistic) -> int:
    """How many features the first fit chose from."""
    first: Any = bound_statistic.first.parameters
    kept = set(map(feature_of, first.names)) - {INTERCEPT}
    with capture_warnings():
        return len(kept) + features_left_out(bound_statistic.first_model)


def all_terms(bound_statistic: ModelStatistic, partial: Partial) -> tuple[list[Hashable], Array]:
    """Every term of any refit, with a row of values per refit. A selection of columns brings in all of ``X``."""
    first: Any = bound_statistic.first.parameters
    names = list(dict.fromkeys([*first.names, *(name for others in partial["others"] for name in others or ())]))
    shape: Any = getattr(bound_statistic.sample.X, "shape", ())
    inputs = input_names(bound_statistic.columns, shape[1]) if len(shape) == 2 else []
    inputs = [INTERCEPT, *inputs] if INTERCEPT in names else inputs
    if set(names) <= set(inputs):
        names = inputs
    places = {name: at for at, name in enumerate(names)}
    terms = np.zeros((len(partial["draws"]), len(names)))
    terms[:, [places[name] for name in first.names]] = partial.get("terms", partial["values"])
    for row, others in zip(terms, partial["others"], strict=True):
        if others:
            row[[places[name] for name in others]] = list(others.values())
    return names, terms
