"""The jackknife of a statistic."""

from __future__ import annotations

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.core.types import Column, Rows, Statistic
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.inference.jackknife import LeftOut
from daskresample.intervals.expansion import of_design
from daskresample.intervals.mean_squares import mean_square_intervals
from daskresample.intervals.of_rates import quantile_intervals, score_intervals
from daskresample.intervals.of_statistics import jackknife_limitation, limits_of, unit_masses
from daskresample.intervals.resampled import Resampled
from daskresample.planning.observations import check_observations
from daskresample.planning.replication import Replication
from daskresample.results.jackknife import JackknifeResult
from daskresample.results.subject import Subject
from daskresample.schemes.deletions import Deletions


def jackknife(
    data: Rows,
    statistic: Statistic,
    *,
    groups: Column | None = None,
    weights: Column | None = None,
    paired: bool | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> JackknifeResult:
    """Estimate a statistic's standard error and bias by leaving out each row, or each group, in turn.

    Args:
        data: An array, frame or list, or a tuple of them, as for ``bootstrap``.
        statistic: A function or a built-in, as for ``bootstrap``.
        groups: A label per row. Whole groups are left out.
        weights: A sampling weight per row, which a function gets as ``weights=``.
        paired: For a tuple: ``True`` if its rows belong together, ``False`` for independent samples.
        seed: Only recorded, as nothing is random.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The estimate, its leave-one-out values, standard error and bias, with ``.ci()``.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the statistic is not finite on the data, or there are fewer than two units.
        DrawError: If the statistic raises without some unit.

    Examples:
        >>> import daskresample as dr
        >>> round(dr.jackknife([1, 2, 3, 4, 5], "mean").se, 3)
        0.707
    """
    observations = check_observations(data, statistic, paired, groups=groups, weights=weights)
    units = observations.population.units
    scheme = Deletions(units, check_seed(seed))
    identity = {"procedure": "jackknife", **observations.identity}
    plan = Replication(observations.bound_statistic, scheme, identity, check_engine(engine)).plan()
    if not lazy:
        observations.estimate()

    def finish(partials: list[Partial], run: Run) -> JackknifeResult:
        (estimate, output_shape), draws = observations.estimate(), partials[0]["draws"]
        observations.warn_of_missing()
        bound, values = observations.bound_statistic, partials[0]["values"]
        tests, masses = score_intervals(bound, units, values), unit_masses(bound, scheme)
        if len(draws) == units.count:
            freedom = of_design(units.sizes, masses).freedom
            tests |= mean_square_intervals(bound, estimate, LeftOut(values, units.sizes), freedom)
        resampled = Resampled(
            observations.name,
            scheme.label,
            output_shape,
            estimate,
            draws,
            values,
            weighted=observations.weighted,
            tests=tests or quantile_intervals(bound, units),
            limits=limits_of(bound),
            limitation=jackknife_limitation(bound, values, units),
            groups=scheme.groups,
        )
        subject = Subject.of_rows(observations.population, observations.weighted)
        return JackknifeResult(resampled, units.strata[draws], run, masses, subject)

    return execute([plan], finish, engine, lazy)
