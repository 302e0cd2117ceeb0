"""The jackknife of a statistic."""

from __future__ import annotations

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.core.types import Column, Rows, Statistic
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.procedures.default_interval import limits_of, unit_masses
from daskresample.procedures.observations import check_observations
from daskresample.procedures.rates import score_intervals
from daskresample.procedures.replication import Replication
from daskresample.results.bootstrap import Resampled
from daskresample.results.jackknife import JackknifeResult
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
        resampled = Resampled(
            observations.name,
            scheme.label,
            output_shape,
            estimate,
            draws,
            partials[0]["values"],
            weighted=observations.weighted,
            tests=score_intervals(observations.bound_statistic, units, partials[0]["values"]),
            limits=limits_of(observations.bound_statistic),
            groups=scheme.groups,
        )
        return JackknifeResult(resampled, units.strata[draws], run, unit_masses(observations.bound_statistic, scheme))

    result: JackknifeResult = execute([plan], finish, engine, lazy)
    return result
