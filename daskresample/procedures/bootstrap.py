"""The bootstrap of a statistic."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from daskresample.core.arguments import check_choice, check_seed
from daskresample.core.plan import Partial
from daskresample.core.rows import is_dask
from daskresample.core.run import Run
from daskresample.core.types import Column, Rows, Statistic
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.bound_statistics import SumsStatistic
from daskresample.planning.observations import check_observations
from daskresample.planning.repeated_labels import LabelCheck, execute_checked
from daskresample.planning.replication import Replication, check_replicates_fit, refuse_residuals
from daskresample.planning.simulation import SimulatedStatistic
from daskresample.results.bootstrap import BootstrapResult
from daskresample.results.subject import Subject
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.poisson import is_crossed
from daskresample.schemes.resamples import Resampler, WithReplacement, bind_scheme


def bootstrap(
    data: Rows,
    statistic: Statistic,
    *,
    resamples: int = 10_000,
    strata: Column | None = None,
    groups: Column | None = None,
    weights: Column | None = None,
    scheme: Resampler | None = None,
    paired: bool | None = None,
    relabel: bool | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> BootstrapResult:
    """Estimate a statistic's standard error, bias and confidence interval by resampling the data.

    Args:
        data: An array, frame or list, whose rows are resampled, or a tuple of them, passed as
            ``statistic(*data)``. Statistics made of sums also take Dask frames and arrays.
        statistic: A function that returns a number, an array, a dict or a Series; ``"mean"``, ``"var"``,
            ``"std"``, ``"median"``, ``"mean_difference"``, ``"corr"`` or ``"ratio"``; a ``quantile``; or
            ``from_sums``.
        resamples: How many to draw. A longer run starts with the resamples of a shorter one.
        strata: A label per row. Each stratum keeps its size.
        groups: A label per row. Whole groups are resampled.
        weights: A sampling weight per row, which a function gets as ``weights=``. With a frame, this and the
            two before may be column names. With independent samples, each is a tuple with an entry per sample.
        scheme: ``Blocks``, ``Subsample``, ``Poisson`` or ``Parametric``. By default, n of the n rows with replacement.
        paired: For a tuple: ``True`` if its rows belong together, ``False`` for independent samples.
        relabel: ``True`` gives each drawn copy of a group its own label, and pandas data a fresh index. ``False``
            keeps both. ``None`` keeps them too, and warns if the statistic's value depends on their repeating.
        seed: Fixes the resamples. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The estimate, its replicates, standard error and bias, with ``.ci()`` and ``.pvalue()``.

    Raises:
        ValueError: If the statistic is not finite on the data, or the scheme cannot honour the design.
        TypeError: If the data, the statistic or its value are of a kind that cannot be used.
        DrawError: If the statistic raises on a resample.

    Examples:
        >>> import daskresample as dr
        >>> result = dr.bootstrap([3, 5, 7, 18, 43, 85, 91, 98, 100, 130, 230, 487], "mean")
        >>> round(result.estimate), round(result.se)
        (108, 38)
    """
    design: dict[str, Any] = {"strata": strata, "groups": groups, "weights": weights}
    check_choice("relabel", relabel, (None, True, False))
    if any(map(is_dask, data if isinstance(data, tuple) else [data])):
        from daskresample.collections.bootstrap import bootstrap_partitions

        return bootstrap_partitions(data, statistic, resamples, scheme, paired, relabel, seed, engine, lazy, **design)
    refuse_residuals(scheme)
    observations = check_observations(data, statistic, paired, is_crossed(scheme), **design)
    bound = bind_scheme(scheme, observations.population, resamples, check_seed(seed))
    identity = {"procedure": "bootstrap", **observations.identity, "scheme": scheme}
    if not lazy:
        observations.estimate()
        check_replicates_fit(observations.bound_statistic, bound)
    bound_statistic, function, check = observations.bound_statistic, observations.function, None
    if isinstance(bound, Simulations):
        bound_statistic = SimulatedStatistic.of(observations, bound)
        if not lazy:
            bound_statistic.value(bound.rows(0), 0)
    elif function is not None and relabel is not False:
        relabelled = function.relabelled(observations.relabellings)
        has_labels = any(each.has_labels for each in observations.relabellings)
        check = LabelCheck(observations.name, function, relabelled, has_labels, bound, relabel)
        if relabel:
            bound_statistic, identity = relabelled, {**identity, "relabel": True}
    drawn = bound.size if isinstance(bound, WithReplacement) else bound.units.count
    if isinstance(bound_statistic, SumsStatistic) and drawn < bound.units.count:
        bound_statistic = replace(bound_statistic, inflation=bound.units.count / drawn)
    replication = Replication(bound_statistic, bound, identity, check_engine(engine))
    plans = replication.plans_for_bca() if scheme is None else [replication.plan()]

    def finish(partials: list[Partial], run: Run) -> BootstrapResult:
        observations.estimate()
        observations.warn_of_missing()
        if check and lazy:
            check.refuse_if_misled()
        known = replication.left_out(partials[1:]) if scheme is None else None
        resampled = replication.resampled(observations.name, partials[0], observations.weighted, known)
        return BootstrapResult(resampled, run, Subject.of_rows(observations.population, observations.weighted))

    return execute_checked(check, plans, finish, engine, lazy)
