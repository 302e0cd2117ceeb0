"""The bootstrap of a model's parameters on Dask collections, by Poisson weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.collections.arguments import Collections, Options
from daskresample.collections.fits import Fit
from daskresample.collections.models import Fitting, SummedModel
from daskresample.collections.steps import FitFeatures
from daskresample.collections.summaries import Summary
from daskresample.core.arguments import check_count
from daskresample.core.rows import Array
from daskresample.engine.rounds import RoundRunner, execute_rounds
from daskresample.evaluators.parameters import is_unpenalised, read_parameters
from daskresample.inference.identification import RANK, TOUCHED
from daskresample.intervals.doubts import warn_of
from daskresample.intervals.of_statistics import with_poisson_interval
from daskresample.intervals.resampled import Resampled
from daskresample.planning.unidentified import without_lost
from daskresample.results.bootstrap_model import ModelBootstrapResult, stability_of
from daskresample.schemes.by_hash import PoissonDesign
from daskresample.schemes.poisson import Poisson
from daskresample.shortcuts.registry import steps_of
from daskresample.statistics.output_shape import OutputShape

_ENOUGH_DRAWS = 50  # Among fewer, a term may be lost by chance whenever some group is absent.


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
        fitting = Fitting(found, design, weighted, data.empty["y"].ndim == 1, design.seed)
        (fits,) = fitting.fit([summed], rounds, data.partitions)
        run = replace(rounds.record(), seed=design.seed, draws=design.n_draws, shortcut=summed.shortcut)
        names = list(found.columns.names) if hasattr(data.empty["X"], "columns") else None
        whole, stability = read_parameters(fitting.real(summed, fits, -1), names), None
        doubts: list[str] = []
        lost: dict[int, Array] = {}
        if whole is not None:
            shape, (values, sizes) = OutputShape.of(dict(zip(whole.names, whole.values, strict=True))), _terms(fits)
            stability = stability_of(whole.names, values[:-1], sizes[:-1])
            if is_unpenalised(summed.last):
                flags, doubts = _unidentified(summed, fits[-1], fitting, design, extract is not None)
                lost = {at: own for at, own in enumerate(np.tile(flags, shape.width // flags.shape[1]).T) if own.any()}
        if extract is not None:
            extracted = [extract(fitting.real(summed, fits, draw)) for draw in range(len(fits))]
            shape, lost = OutputShape.of(extracted[-1]), {}
            values = np.array([shape.flatten(each) for each in extracted])
        warn_of(doubts)
        label = f"Poisson resamples of {fitting.n_rows:,} rows{' by group' if data.grouped else ''}"
        resampled = Resampled(summed.name, label, shape, values[-1], np.arange(design.n_draws), values[:-1])
        resampled = _with_interval(replace(resampled, weighted=weighted), fitting, design.seed)
        return ModelBootstrapResult(without_lost(resampled, lost, doubts), stability, run)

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


def _lost(features: FitFeatures, summaries: Sequence[Summary], intercept: bool) -> Array:
    """By draw, which terms its rows cannot determine, though those of the last summary can.

    Those are the terms that move along a direction in which the draw's standardised features have no mean square.
    """
    index, whole = features.index, summaries[-1]
    spread = np.sqrt(np.maximum(whole.scatter.diagonal()[index], 0) / whole.weight) * features.scale
    centre = features.of(whole.mean)
    size = spread if intercept else np.hypot(spread, centre)
    units, terms = 1 / np.where(size > 0, size, np.inf), slice(not intercept, None)

    def mean_squares(summary: Summary) -> Array:
        mean, scale = np.append(1, (features.of(summary.mean) - centre * intercept) * units), features.scale * units
        covariance = summary.scatter[np.ix_(index, index)] * np.outer(scale, scale) / summary.weight
        return (np.pad(covariance, (1, 0)) + np.outer(mean, mean))[terms, terms]

    values, vectors = np.linalg.eigh(mean_squares(whole))
    basis, lost = vectors[:, values > RANK] / np.sqrt(values[values > RANK]), []
    for summary in summaries:
        values, vectors = np.linalg.eigh(basis.T @ mean_squares(summary) @ basis)
        null = basis @ vectors[:, values < RANK]
        null /= np.linalg.norm(null, axis=0)
        null[np.abs(null) < TOUCHED] = 0
        if intercept:
            null[0] -= centre * units @ null[1:]
        lost.append((np.abs(null) >= TOUCHED).any(axis=1))
    return np.array(lost)


def _unidentified(
    model: SummedModel, fit: Fit, fitting: Fitting, design: PoissonDesign, extracting: bool
) -> tuple[Array, list[str]]:
    """By resample, which terms of an unpenalised model are arbitrary; and sentences that say so."""
    intercept, steps = model.last.fit_intercept, steps_of(model.fitter.template)[:-1]
    lost = _lost(fit.features, fitting.summaries, intercept)[:-1]
    if intercept and steps and getattr(steps[-1], "with_mean", False):
        lost[:, 0] = False  # It is the fit at the resample's own means.
    if not lost.any():
        return lost, []
    outcome = "Whatever is extracted from those is arbitrary" if extracting else "Those are NaN"
    doubts = [
        f"{lost.any(axis=1).sum():,} of {len(lost):,} resamples leave some column constant or dependent on others, "
        f"so some coefficients are not identified. {outcome} in them. Merge rare levels, or add a penalty."
    ]
    if fitting.found.groups.n_groups and len(lost) >= _ENOUGH_DRAWS:
        for ids in np.array_split(fitting.units, 1 + len(fitting.units) * len(lost) // 2**20):
            lost[:, ((design.counts(ids)[:-1] == 0).T @ (1.0 - lost) == 0).any(axis=0)] = True
        if lost.all(axis=0).any():
            doubts.append(
                "Some coefficients rest on one group each. Nothing shows how those vary between groups, so they have "
                "no standard error or interval. Each needs at least two groups on each side."
            )
    return lost, doubts


def _with_interval(resampled: Resampled, fitting: Fitting, seed: int) -> Resampled:
    """The expansion that ``for_model`` gives in memory."""
    groups = fitting.found.groups
    count, sizes = (groups.n_groups, groups.sizes) if groups.n_groups else (fitting.n_rows, None)
    resampled = with_poisson_interval(resampled, seed, count, fitting.units, sizes, (-np.inf, np.inf))
    assert resampled.expansion is not None
    inflation = resampled.expansion.inflation if sizes is None else 1.0
    return replace(resampled, expansion=resampled.expansion._replace(inflation=inflation, acceleration=None))
