"""The jackknife of a statistic."""

from __future__ import annotations

from typing import Any

from daskresample.core.arguments import check_seed
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.procedures.observations import check_observations
from daskresample.procedures.replication import Replication
from daskresample.results.bootstrap import Resampled
from daskresample.results.jackknife import JackknifeResult
from daskresample.schemes.deletions import Deletions


def jackknife(
    data: Any,
    statistic: Any,
    *,
    groups: Any = None,
    weights: Any = None,
    paired: bool | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> JackknifeResult:
    """Estimate a statistic's standard error and bias by leaving out each row, or each group, in turn.

    The arguments are those of ``bootstrap``. Nothing is random, so the seed is only recorded.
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
        )
        return JackknifeResult(resampled, units.strata[draws], run)

    result: JackknifeResult = execute([plan], finish, engine, lazy)
    return result
