"""The bootstrap of a model's parameters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from daskresample import collections
from daskresample.core.arguments import check_choice, check_extract, check_seed
from daskresample.core.plan import Partial
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Column, Estimator, Rows
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step, parts_of
from daskresample.evaluators.parameters import has_nameless_step
from daskresample.evaluators.refit import ModelStatistic, Refit
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.of_parameters import for_model
from daskresample.planning.model_task import route_weights
from daskresample.planning.own_data import own_data
from daskresample.planning.repeated_labels import LabelCheck, execute_checked, relabelling_for
from daskresample.planning.replication import Replication, check_replicates_fit, population_of
from daskresample.planning.terms import all_terms, features_offered, fit_first
from daskresample.planning.unidentified import find_unidentified, without_lost
from daskresample.results.bootstrap_model import ModelBootstrapResult, stability_of
from daskresample.results.subject import Subject
from daskresample.schemes.parametric import Parametric, Simulations, check_takes
from daskresample.schemes.poisson import is_crossed
from daskresample.schemes.resamples import Resampler, bind_scheme
from daskresample.schemes.residuals import Residuals


def bootstrap_model(
    model: Estimator,
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    resamples: int = 1_000,
    extract: Callable[[Any], object] | None = None,
    strata: Rows | None = None,
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    scheme: Resampler | None = None,
    fit_weights: bool = True,
    relabel: bool | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ModelBootstrapResult:
    """Refit a model on resamples, to see how sure its parameters are and how stable its choice of features is.

    The statistic is ``"intercept"`` and the coefficients of the last step, or else its importances, by feature
    name. A feature that a refit's selection dropped counts as 0. A coefficient of an unpenalised model that a
    resample cannot determine is NaN there, with a warning.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        model: An estimator in scikit-learn's style. It is cloned for each fit. Or a model of statsmodels, which needs
            no ``X`` and ``y``; ``groups``, ``weights`` and ``strata`` may then name columns.
        X: The features, a row per observation.
        y: The target, if the model has one.
        resamples: How many refits to make.
        extract: Replaces that statistic. It gets the fitted model and returns a number, array, dict or Series.
        strata: A label per row. Each stratum keeps its size.
        groups: A label per row. Whole groups are resampled, or in the wild bootstrap share a sign.
        weights: A sampling weight per row.
        scheme: ``Residuals``, ``Parametric``, or any other scheme of ``bootstrap``.
        fit_weights: Whether the weights reach the model's fit.
        relabel: As for ``bootstrap``, for the labels and the index of ``X``.
        seed: Fixes the resamples, and the model's own random numbers. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The parameters with their replicates, ``.ci()``, ``.pvalue()`` and ``.stability``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the model shows no parameters and there is no ``extract``, or the scheme does not suit it.
        DrawError: If a refit fails.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> bool(dr.bootstrap_model(LinearRegression(), X, y).pvalue()["bmi"] < 0.01)
        True
    """
    check_extract(extract)
    check_choice("relabel", relabel, (None, True, False))
    if own := own_data(model, X, y):
        model, X, y, extract, scheme = own.models, own.X.to_numpy(), own.y, own.extract(extract), own.scheme(scheme)
        groups, weights, strata = own.columns(groups=groups, weights=weights, strata=strata)
    if data := collections.of(X, y, groups, weights):
        options = collections.Options(None, fit_weights, seed, engine, lazy).without(strata=strata, relabel=relabel)
        return collections.bootstrap_model(model, data, options, resamples, scheme, extract)
    sample = check_sample(X, y, strata=strata, groups=groups, weights=weights)
    seed, residuals, fixed = check_seed(seed), isinstance(scheme, Residuals), isinstance(scheme, Residuals | Parametric)
    weighted = fit_weights and sample.weights is not None
    sample, fit_weights = route_weights([model], sample, fit_weights)
    fitter = Fitter(model, sample, fit_weights=fit_weights, copies=not fixed)
    if isinstance(scheme, Parametric) and y is None:
        raise ValueError("Parametric simulates a model's y. Got y=None. Use bootstrap, with a function that fits it.")
    if residuals and (y is None or fitter.classifying or "label" not in fitter.responses):
        raise ValueError("Residuals needs a regressor and a numeric y. For any other model, leave scheme out.")
    bound = bind_scheme(scheme, population_of(sample, groups, is_crossed(scheme)), resamples, seed)
    bound_statistic = ModelStatistic(fitter, sample, seed, extract, residuals)
    if isinstance(bound, Simulations):
        check_takes(bound.simulate, "fitted", "X")
    identity = {"procedure": "bootstrap_model", **sample.identity(), **fitter.identity(), "extract": extract}
    if has_nameless_step(model) and any(hasattr(part, "categories") for part, _ in parts_of(model)):
        identity["terms"] = "by block"  # Draws that were stored without this went by position, and may be shifted.
    if not lazy:
        fit_first(bound_statistic)
        check_replicates_fit(bound_statistic, bound)
        if isinstance(bound, Simulations):
            bound_statistic.simulated_target(bound, 0)
    name, check = (fitter.template.design.kind if own else type(final_step(fitter.template))).__name__, None
    if relabel is not False and not fixed and (relabelling := relabelling_for(fitter, sample, groups)):
        relabelled = bound_statistic.relabelled([relabelling])
        check = LabelCheck(name, bound_statistic, relabelled, relabelling.has_labels, bound, relabel)
        if relabel:
            bound_statistic, identity = relabelled, {**identity, "relabel": True}
    replication = Replication(bound_statistic, bound, {**identity, "scheme": scheme}, check_engine(engine))

    def finish(partials: list[Partial], run: Run) -> ModelBootstrapResult:
        (partial,), whole, stability = partials, bound_statistic, None
        lost: dict[int, Array] = {}
        doubts: list[str] = []
        has_parameters = fit_first(bound_statistic)
        if check and lazy:
            check.refuse_if_misled()
        if has_parameters:
            names, terms = all_terms(bound_statistic, partial)
            whole = bound_statistic.over(names)
            stability = stability_of(names, terms, partial["sizes"], features_offered(bound_statistic))
            partial = partial if extract else {**partial, "values": terms}
            with capture_warnings():
                lost, doubts = find_unidentified(bound_statistic, names, bound, partial["draws"])
        warn_of(doubts)
        resampled = replace(replication, bound_statistic=whole).resampled(name, partial, weighted)
        with capture_warnings():
            resampled = for_model(resampled, bound_statistic, bound)
        return ModelBootstrapResult(
            without_lost(resampled, lost, doubts), stability, run, Subject.of([fitter.template], sample)
        )

    return execute_checked(check, [replication.plan(Refit())], finish, engine, lazy)
