"""The bootstrap of a model's parameters on Dask collections, by Poisson weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.collections.arguments import Collections, Options
from daskresample.collections.fits import Fit
from daskresample.collections.models import Fitting
from daskresample.core.arguments import check_count
from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.engine.rounds import RoundRunner, execute_rounds
from daskresample.evaluators.parameters import INTERCEPT, feature_of, is_unpenalised, read_parameters
from daskresample.intervals.resampled import Resampled
from daskresample.results.bootstrap_model import ModelBootstrapResult, stability_of
from daskresample.schemes.by_hash import PoissonDesign
from daskresample.schemes.poisson import Poisson
from daskresample.statistics.output_shape import OutputShape


def bootstrap_model(
    model: Any, data: Collections, options: Options, resamples: int, scheme: Any, extract: Callable[[Any], Any] | None
) -> ModelBootstrapResult:
    """``bootstrap_model`` where the data are Dask collections."""
    if not (scheme is None or scheme == Poisson()):
        raise ValueError(
            f"Dask collections are resampled by plain Poisson weights. Got scheme={scheme!r}. Leave it out, or call "
            ".compute() on data that fit in memory."
        )
    design = PoissonDesign(options.seed, check_count("resamples", resamples, least=2))
    fitter = data.fitter(model, options.fit_weights)
    summed, weighted = data.summed(fitter, design), fitter.weight_keyword is not None
    columns = data.columns([summed], fitter.classifying)
    if extract is None and summed.name in ("GaussianNB", "QuadraticDiscriminantAnalysis"):
        raise ValueError(
            f"The model must have coefficients. Got {summed.name}. Pass extract=, a function of the fitted model."
        )

    def work(rounds: RoundRunner) -> ModelBootstrapResult:
        found = data.survey(rounds, columns, design, [summed], weighted, sampled=False)
        if data.grouped and len(found.groups) < 2:
            raise ValueError("A bootstrap needs at least 2 groups. Got a single group. Pass more data.")
        fitting = Fitting(found, design, weighted, data.empty["y"].ndim == 1)
        (fits,) = fitting.fit([summed], rounds, data.partitions)
        run = replace(rounds.record(), seed=design.seed, draws=design.n_draws, shortcut=summed.shortcut)
        names = list(found.columns.names) if hasattr(data.empty["X"], "columns") else None
        whole, stability, doubts = read_parameters(fitting.real(summed, fits, -1), names), None, []
        if whole is not None:
            shape, (values, sizes) = OutputShape.of(dict(zip(whole.names, whole.values, strict=True))), _terms(fits)
            stability = stability_of(whole.names, values[:-1], sizes[:-1])
            if is_unpenalised(summed.last):
                doubts = _blank_lost(values, fits, fitting, INTERCEPT in map(feature_of, whole.names))
        if extract is not None:
            extracted = [extract(fitting.real(summed, fits, draw)) for draw in range(len(fits))]
            shape, doubts = OutputShape.of(extracted[-1]), []
            values = np.array([shape.flatten(each) for each in extracted])
        for doubt in doubts:
            warn(doubt)
        label = f"Poisson resamples of {fitting.n_rows:,} rows{' by group' if data.grouped else ''}"
        resampled = Resampled(summed.name, label, shape, values[-1], np.arange(design.n_draws), values[:-1])
        resampled = replace(resampled, weighted=weighted, doubts=tuple(doubts), explained=bool(doubts))
        return ModelBootstrapResult(resampled, stability, run)

    return execute_rounds([], work, options.engine, options.lazy, [model])


def _keys(fit: Fit) -> list[tuple[Any, ...]]:
    """What tells each feature from the others, whichever levels a draw has."""
    seen: Counter[Any] = Counter()
    keys = []
    for source, level, *_ in fit.features.each:
        seen[source, level] += 1
        keys.append((source, level, seen[source, level]))
    return keys


def _terms(fits: Sequence[Fit]) -> tuple[Array, Array]:
    """Each fit's parameters in the places of the last one's, where a lost level counts as 0; and their sizes."""
    places, values, sizes = {key: at for at, key in enumerate(_keys(fits[-1]))}, [], []
    for fit in fits:
        own = read_parameters(fit.estimator, None)
        assert own is not None
        table = own.values.reshape(len(np.atleast_2d(fit.estimator.coef_)), -1)
        lead = table.shape[1] - len(fit.features.each)
        known = [(at, places[key]) for at, key in enumerate(_keys(fit)) if key in places]
        source, target = (
            np.array([*range(-lead, 0), *side], dtype=np.intp) + lead for side in zip(*known, strict=True)
        )
        values.append(np.zeros((len(table), lead + len(places))))
        values[-1][:, target] = table[:, source]
        sizes.append(own.size)
    return np.reshape(values, (len(fits), -1)), np.array(sizes)


def _blank_lost(values: Array, fits: Sequence[Fit], fitting: Fitting, intercept: bool) -> list[str]:
    """Without a penalty, make NaN of the coefficient of a column that is constant in a resample."""
    index = fits[-1].features.index
    squares = np.array([summary.plain_squares[index] for summary in fitting.summaries])
    lost = (squares <= 1e-12 * squares[-1]) & (squares[-1] > 0)
    values.reshape(len(fits), -1, intercept + len(index))[..., int(intercept) :] += np.where(lost, np.nan, 0)[:, None]
    if not lost.any():
        return []
    return [
        f"{lost.any(axis=1).sum():,} of {len(fits) - 1:,} resamples leave some column constant, so its coefficient is "
        "NaN in them. Merge rare levels, or add a penalty."
    ]
