"""The bootstrap of a model's parameters."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.engine.execute import execute
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step
from daskresample.evaluators.parameters import INTERCEPT, input_names
from daskresample.evaluators.refit import ModelStatistic, Refit
from daskresample.inference.stability import stability_index
from daskresample.procedures.replication import Replication, population_of
from daskresample.results.bootstrap_model import ModelBootstrapResult, Stability
from daskresample.schemes.resamples import bind_scheme
from daskresample.schemes.residuals import Residuals


def bootstrap_model(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    resamples: int = 1_000,
    extract: Callable[[Any], Any] | None = None,
    strata: Any = None,
    groups: Any = None,
    weights: Any = None,
    scheme: Any = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ModelBootstrapResult:
    """Refit a model on resamples, to see how sure its parameters are and how stable its choice of features is.

    The statistic is ``"intercept"`` and the coefficients of the last step, or else its importances, by feature
    name. A feature that a refit dropped or never saw counts as 0. The other arguments are those of ``bootstrap``
    and ``cross_validate``.

    Args:
        extract: Replaces that statistic. It gets the fitted model and returns a number, array, dict or Series.
        scheme: ``Residuals``, or any scheme of ``bootstrap``.
    """
    if not (extract is None or callable(extract)):
        raise TypeError(f"extract must be a function of the fitted model. Got {extract!r}. Try lambda m: m.coef_.")
    sample = check_sample(X, y, strata=strata, groups=groups, weights=weights)
    seed, fixed = check_seed(seed), isinstance(scheme, Residuals)
    fitter = Fitter(model, sample, fit_weights=fit_weights, copies=not fixed)
    if fixed and (y is None or fitter.classifying or "label" not in fitter.responses):
        raise ValueError("Residuals needs a regressor and a numeric y. Got another kind of model. Leave scheme out.")
    bound = bind_scheme(scheme, population_of(sample, groups), resamples, seed)
    bound_statistic = ModelStatistic(fitter, sample, seed, extract, fixed)
    identity = {"procedure": "bootstrap_model", **sample.identity(), **fitter.identity(), "extract": extract}
    replication = Replication(bound_statistic, bound, {**identity, "scheme": scheme}, check_engine(engine))
    if not lazy:
        _fit_first(bound_statistic)

    def finish(partials: list[Partial], run: Run) -> ModelBootstrapResult:
        (partial,), whole, stability = partials, bound_statistic, None
        if _fit_first(bound_statistic):
            names, terms = _all_terms(bound_statistic, partial)
            whole, stability = bound_statistic.over(names), _stability(names, terms, partial["sizes"])
            partial = partial if extract else {**partial, "values": terms}
        name = type(final_step(fitter.template)).__name__
        return ModelBootstrapResult(
            replace(replication, bound_statistic=whole).resampled(name, partial), stability, run
        )

    result: ModelBootstrapResult = execute([replication.plan(Refit())], finish, engine, lazy)
    return result


def _fit_first(bound_statistic: ModelStatistic) -> bool:
    """Fit on all the data, and say whether the model has parameters. Its warnings are left to the refits."""
    with capture_warnings():
        return bound_statistic.first.parameters is not None


def _all_terms(bound_statistic: ModelStatistic, partial: Partial) -> tuple[list[Hashable], Array]:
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


def _stability(names: list[Hashable], terms: Array, sizes: Array) -> Stability:
    """With several outputs, a feature is used if any of them uses it."""
    used = pd.DataFrame(terms.T != 0, [name[-1] if isinstance(name, tuple) else name for name in names])
    used = used.drop(index=INTERCEPT, errors="ignore").groupby(level=0, sort=False).any()
    return Stability(used.mean(axis=1), sizes, stability_index(used.to_numpy().T))
