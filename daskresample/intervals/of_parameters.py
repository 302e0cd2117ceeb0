"""What the default interval of a model's parameters needs beyond that of any statistic."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from daskresample.evaluators.least_squares import least_squares_fits, least_squares_of
from daskresample.evaluators.parameters import unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.intervals.expansion import Expansion, of_crossed
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import Shape
from daskresample.intervals.wild import WildDraws, WildTest
from daskresample.schemes.poisson import CrossedCopies
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import FEW_CLUSTERS, NewErrors

# With fewer clusters the wild test rejects nothing. With more, or more products a draw, it gains little for its cost.
_CLUSTERS = range(5, 1_001)
_MOST_PRODUCTS = 5_000_000
_FEW_WITHOUT_TEST = 50


def for_model(resampled: Resampled, statistic: ModelStatistic, scheme: Resamples) -> Resampled:
    """The replicates with a model's expansion, and for least squares under the wild bootstrap its tests.

    BCa is left out: it would try to undo a penalty's shrinkage, and without a penalty it only adds width.
    """
    if (expansion := resampled.expansion) is None:
        return resampled
    expansion = expansion._replace(acceleration=None)
    if resampled.groups and not isinstance(scheme, NewErrors | CrossedCopies):
        expansion = expansion._replace(inflation=1.0)
    if isinstance(scheme, CrossedCopies) and (fit := least_squares_of(statistic, scheme.units)):
        expansion = of_crossed(fit.influence, scheme.factors)
    if not isinstance(scheme, NewErrors):
        return replace(resampled, expansion=expansion)
    resampled = replace(resampled, expansion=_for_residuals(expansion, statistic))
    return _with_wild_tests(resampled, statistic, scheme) if scheme.wild else resampled


def _for_residuals(expansion: Expansion, statistic: ModelStatistic) -> Expansion:
    """Residuals have (n - p) / n of the errors' variance, for p coefficients that are not 0."""
    n, parameters = statistic.sample.n_rows, statistic.first.parameters
    if parameters is None or not hasattr(unwrap(statistic.first_model)[1], "coef_"):
        return expansion
    used = np.count_nonzero(parameters.values) * n // statistic.sample.target.size
    if not 0 < used < n:
        return expansion
    return Expansion(min(expansion.freedom, n - used), expansion.inflation * np.sqrt((n - 1) / (n - used)))


def _wild_tests(resampled: Resampled, statistic: ModelStatistic, scheme: NewErrors) -> dict[int, Shape]:
    """The test of each number whose replicates show it to be a least-squares coefficient of fixed features."""
    count, parameters = scheme.units.count, statistic.first.parameters
    if parameters is None or count not in _CLUSTERS or count * len(parameters.values) ** 2 > _MOST_PRODUCTS:
        return {}
    label = f"wild bootstrap-t (null imposed, {'six-point weights' if count <= FEW_CLUSTERS else 'random signs'})"
    draws, tests = resampled.draws[:20], dict[int, Shape]()
    signs, seen = scheme.signs(range(draws[-1] + 1))[draws], np.vstack([resampled.estimate, resampled.values[:20]])
    for fit in least_squares_fits(statistic, scheme.units):
        shared = WildDraws(fit, scheme.test_weights, scheme.n_draws)
        expected = np.vstack([fit.coefficients, fit.coefficients + signs @ fit.influence])
        classical = np.linalg.norm(fit.inverse, axis=1) * fit.residuals.std()
        varying = (shared.errors > 1e-7 * classical) & (shared.errors > 1e-12 * np.abs(fit.coefficients))
        for position in np.flatnonzero(varying).tolist():
            same = np.isclose(seen, expected[:, [position]], 1e-9, 1e-4 * shared.errors[position]).all(axis=0)
            tests |= dict.fromkeys(np.flatnonzero(same).tolist(), WildTest(shared, position, label))
    return tests


def _with_wild_tests(resampled: Resampled, statistic: ModelStatistic, scheme: NewErrors) -> Resampled:
    """Without its test, a number's interval rests on residuals that few clusters leave far too small."""
    tests, spread = _wild_tests(resampled, statistic, scheme), np.ptp(resampled.values, axis=0)
    untested = [at for at in np.flatnonzero(spread > 1e-9 * np.abs(resampled.estimate)).tolist() if at not in tests]
    doubt = ""
    if untested and 0 < resampled.groups <= _FEW_WITHOUT_TEST:
        names = resampled.output_shape.labels("the statistic")
        more = f" or {len(untested) - 1:,} more" if len(untested) > 1 else ""
        doubt = (
            f"The wild bootstrap-t serves only identified least-squares coefficients, and not {names[untested[0]]}"
            f"{more}. With {resampled.groups} groups, the interval that is used instead can be much too narrow. "
            "Leave scheme out, to resample whole groups."
        )
    return replace(resampled, tests=tests or None, limitation=doubt)
