"""What the default interval of a model's parameters needs beyond that of any statistic."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from daskresample.evaluators.least_squares import least_squares_of
from daskresample.evaluators.parameters import unwrap
from daskresample.evaluators.refit import ModelStatistic
from daskresample.inference.bootstrap_intervals import InvertedTest
from daskresample.inference.expansion import Expansion, of_crossed
from daskresample.inference.wild import WildDraws, WildTest
from daskresample.results.bootstrap import Resampled
from daskresample.schemes.poisson import CrossedCopies
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import FEW_CLUSTERS, NewErrors

# With fewer clusters the wild test rejects nothing. With more, or more products a draw, it gains little for its cost.
_CLUSTERS = range(5, 1_001)
_MOST_PRODUCTS = 5_000_000


def for_model(resampled: Resampled, statistic: ModelStatistic, scheme: Resamples) -> Resampled:
    """The replicates with a model's expansion, and for least squares under the wild bootstrap its tests.

    BCa is left out: it would try to undo a penalty's shrinkage, and without a penalty it only adds width.
    """
    if (expansion := resampled.expansion) is None:
        return resampled
    expansion = expansion._replace(acceleration=None)
    if isinstance(scheme, CrossedCopies) and (fit := least_squares_of(statistic, scheme.units)):
        expansion = of_crossed(fit.influence, scheme.factors)
    if not isinstance(scheme, NewErrors):
        return replace(resampled, expansion=expansion)
    tests = _wild_tests(resampled, statistic, scheme) if scheme.wild else None
    return replace(resampled, expansion=_for_residuals(expansion, statistic), tests=tests)


def _for_residuals(expansion: Expansion, statistic: ModelStatistic) -> Expansion:
    """Residuals have (n - p) / n of the errors' variance, for p coefficients that are not 0."""
    n, parameters = statistic.sample.n_rows, statistic.first.parameters
    if parameters is None or not hasattr(unwrap(statistic.first_model)[1], "coef_"):
        return expansion
    used = np.count_nonzero(parameters.values) * n // statistic.sample.target.size
    if not 0 < used < n:
        return expansion
    return Expansion(min(expansion.freedom, n - used), expansion.inflation * np.sqrt((n - 1) / (n - used)))


def _wild_tests(resampled: Resampled, statistic: ModelStatistic, scheme: NewErrors) -> dict[int, InvertedTest] | None:
    """The tests, if the replicates show that the model is least squares on features that the target does not move."""
    count, width = scheme.units.count, len(resampled.estimate)
    if count not in _CLUSTERS or count * width**2 > _MOST_PRODUCTS:
        return None
    if (fit := least_squares_of(statistic, scheme.units)) is None or len(fit.coefficients) != width:
        return None
    errors, draws = np.linalg.norm(fit.influence, axis=0), resampled.draws[:20]
    expected = resampled.estimate + scheme.signs(range(draws[-1] + 1))[draws] @ fit.influence
    if not np.allclose(resampled.values[:20], expected, 1e-9, 1e-5 * errors.max()):
        return None
    label = f"wild bootstrap-t (null imposed, {'six-point weights' if count <= FEW_CLUSTERS else 'random signs'})"
    classical = np.linalg.norm(fit.inverse, axis=1) * fit.residuals.std()
    varying = np.flatnonzero((errors > 1e-7 * classical) & (errors > 1e-12 * np.abs(fit.coefficients))).tolist()
    shared = WildDraws(fit, scheme.test_weights, scheme.n_draws)
    return {at: WildTest(shared, at, scheme.n_draws, label) for at in varying}
