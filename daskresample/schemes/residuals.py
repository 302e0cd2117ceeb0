"""The residual and wild bootstraps, which keep the features fixed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskresample.core.arguments import check_choice
from daskresample.core.rows import Array
from daskresample.core.sample import survival_fields
from daskresample.core.stream import Purpose, draw_key, draw_keys, integers, integers_of_each
from daskresample.schemes.resamples import Population, Resampler, Resamples, WithReplacement
from daskresample.schemes.units import Units, add_by

# Signs give this many clusters, or fewer, too few distinct draws for a test (Webb 2023).
FEW_CLUSTERS = 12
_SIX_POINTS = np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [-1, -1, -1, 1, 1, 1]


@dataclass(frozen=True)
class Residuals(Resampler):
    """Refit a regressor on its own fitted values plus new errors. For ``bootstrap_model``.

    Args:
        wild: ``False`` resamples the centred residuals, within strata if there are any, and assumes that
            their spread is the same everywhere. ``True`` gives each row's own residual a random sign, one
            sign for a whole group, which allows unequal spreads. For least squares, the interval and the p-value
            are then those of the wild bootstrap-t with the null imposed.

    Raises:
        ValueError: From a procedure, if the model is no regressor, or for groups without ``wild`` or strata with it.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> X, y = load_diabetes(return_X_y=True)
        >>> dr.bootstrap_model(LinearRegression(), X, y, scheme=dr.Residuals(wild=True), resamples=200).method
        'wild'
    """

    wild: bool = False

    def __post_init__(self) -> None:
        check_choice("wild", self.wild, (False, True))

    def bind(self, population: Population, n_draws: int, seed: int) -> Resamples:
        if any(isinstance(own, np.ndarray) and survival_fields(own) for own in population.series):
            raise ValueError(
                "Residuals needs a numeric y. Got events and times, whose censored rows have no residual. "
                "For a survival model leave scheme out, so that whole rows are resampled."
            )
        if self.wild:
            population.refuse("Residuals(wild=True)", "leaves every residual on its row", "strata")
        else:
            population.refuse("Residuals(wild=False)", "moves residuals between rows", "groups")
        return NewErrors(population.units, n_draws, seed, self.wild)


class NewErrors(WithReplacement):
    """Gives each draw a new error for every row."""

    independent = False

    def __init__(self, units: Units, n_draws: int, seed: int, wild: bool) -> None:
        super().__init__(units, n_draws, seed)
        self.wild = wild
        self.label = f"{'wild' if wild else 'residual'} {self.label}"

    def signs(self, draws: range) -> Array:
        """The units' signs in the wild bootstrap, a row per draw."""
        return 2.0 * integers_of_each(draw_keys(self.seed, Purpose.SIGNS, draws), 2, self.units.count) - 1

    def test_weights(self, draws: range) -> Array:
        """The weights for a test: the signs, or for few units Webb's six points, which have those signs."""
        if self.units.count > FEW_CLUSTERS:
            return self.signs(draws)
        return np.asarray(
            _SIX_POINTS[integers_of_each(draw_keys(self.seed, Purpose.SIGNS, draws), 6, self.units.count)]
        )

    def errors(self, i: int, residuals: Array) -> Array:
        """The errors of draw ``i``, shaped like the residuals."""
        units = self.units
        if self.wild:
            signs = 2 * integers(draw_key(self.seed, Purpose.SIGNS, i), 2, units.count) - 1
            return np.asarray((residuals.T * units.spread(signs)).T)
        if len(units.sizes) == 1:
            return np.asarray(residuals[self.rows(i)] - residuals.mean(axis=0))
        strata = units.spread(units.strata)
        means = (add_by(strata, len(units.sizes), residuals).T / units.sizes).T
        return np.asarray(residuals[units.spread(self.rows(i))] - means[strata])
