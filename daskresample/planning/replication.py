"""The plans that every bootstrap runs, and the further ones that some intervals need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from daskresample.core.arguments import check_result_size
from daskresample.core.errors import warn
from daskresample.core.plan import Evaluator, Partial, Plan
from daskresample.core.rows import Array, warn_of_lone_rows
from daskresample.core.sample import Sample
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.bound_statistics import BoundStatistic, FunctionStatistic
from daskresample.evaluators.replicate import Contrast, Replicate, StandardErrors, jackknife_errors
from daskresample.inference.jackknife import LeftOut, acceleration
from daskresample.intervals.of_statistics import with_default_interval
from daskresample.intervals.resampled import Resampled
from daskresample.planning.growth import lies_apart, refuse_drift, refuse_growth
from daskresample.reducers import CONCATENATE
from daskresample.schemes.deletions import MOST_BLOCKS, Deletions
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.resamples import Population, Resamples, WithReplacement
from daskresample.schemes.residuals import Residuals
from daskresample.schemes.units import Units
from daskresample.shortcuts.dispatch import accelerate

_REPLICATE = Replicate()


@dataclass(frozen=True, eq=False)
class Replication:
    """A statistic under a bound scheme. A result keeps it, to go back to the data when an interval must.

    Attributes:
        identity: What decides the replicates besides the seed, for a checkpoint's key.
    """

    bound_statistic: BoundStatistic
    scheme: Resamples
    identity: dict[str, Any]
    engine: Engine | None

    def plan(self, evaluator: Evaluator = _REPLICATE) -> Plan:
        """The plan of the replicates."""
        identity = {**self.identity, "units": self.scheme.identity()}
        shortcuts, scheme = None if "relabel" in identity else accelerate, self.scheme
        return Plan(self.bound_statistic, scheme, evaluator, CONCATENATE, scheme.seed, identity, shortcuts)

    def plans_for_bca(self) -> list[Plan]:
        """The plan of the replicates and, for a statistic without a closed form, that of a short jackknife."""
        if self.bound_statistic.closed_jackknife(self.scheme.units):
            return [self.plan()]
        lenient = self.plan(Replicate(lenient=True))
        identity = {**lenient.identity, "lots": MOST_BLOCKS}
        return [self.plan(), replace(lenient, scheme=self._jackknife_blocks, identity=identity)]

    def left_out(self, partials: Sequence[Partial]) -> LeftOut:
        """The jackknife values, given the partials of any plans after the first of ``plans_for_bca``."""
        if closed := self.bound_statistic.closed_jackknife(self.scheme.units):
            return LeftOut(closed(), self.scheme.units.sizes)
        blocks, width = self._jackknife_blocks, self.bound_statistic.original[1].width
        return LeftOut(_in_draw_order(partials[0], blocks.n_draws, width), blocks.sizes)

    def resampled(self, name: str, replicates: Partial, weighted: bool, left_out: LeftOut | None = None) -> Resampled:
        """The merged replicates, rescaled if the scheme says so. The jackknife's values, if known, serve BCa."""
        (estimate, output_shape), scheme = self.bound_statistic.original, self.scheme
        values = replicates["values"]
        if scheme.scale != 1:
            if isinstance(self.bound_statistic, FunctionStatistic):
                refuse_growth(
                    name, self.bound_statistic, [(i, scheme.rows(i)) for i in replicates["draws"][:3].tolist()]
                )
            refuse_drift(name, estimate, values)
            values = estimate + scheme.scale * (values - estimate)
        if isinstance(scheme, Simulations) and lies_apart(estimate, values, 2):
            warn(
                f"The simulated values of {name} lie far from its estimate, so their spread and interval are not "
                "the estimate's. Check that simulate draws from a model that fits the data."
            )
        resampled = Resampled(
            name,
            scheme.label,
            output_shape,
            estimate,
            replicates["draws"],
            values,
            caveat=scheme.caveat,
            weighted=weighted,
            narrowing=scheme.narrowing,
        )
        resampled = with_default_interval(resampled, self.bound_statistic, scheme, left_out)
        if left_out is not None and resampled.expansion is not None:
            known = partial(np.asarray, acceleration(*left_out))
            resampled = replace(resampled, acceleration=known, jackknife=self._describe_jackknife())
        elif scheme.independent:
            resampled = replace(resampled, acceleration=partial(self.acceleration, replicates))
        if scheme.independent and isinstance(scheme, WithReplacement):
            resampled = replace(resampled, errors=partial(self.standard_errors, replicates))
        return resampled

    def _describe_jackknife(self) -> str:
        units = self.scheme.units
        if units.count <= MOST_BLOCKS or self.bound_statistic.closed_jackknife(units):
            return f"a jackknife that leaves out each {units.name}"
        return (
            f"a grouped jackknife that leaves out each of {self._jackknife_blocks.n_draws} random sets of {units.name}s"
        )

    def acceleration(self, partial: Partial) -> Array:
        """BCa's acceleration, from a jackknife that runs now. Stored results name this method."""
        self._check_unchanged(partial)
        return acceleration(*self.left_out([self._run(plan) for plan in self.plans_for_bca()[1:]]))

    @cached_property
    def _jackknife_blocks(self) -> Deletions:
        return Deletions(self.scheme.units, self.scheme.seed, MOST_BLOCKS)

    def standard_errors(self, partial: Partial, contrast: Contrast = np.asarray) -> tuple[Array, Array]:
        """The standard errors of the estimate and of each replicate. Stored results name this method."""
        self._check_unchanged(partial)
        plan, values = self.plan(StandardErrors(contrast)), contrast(partial["values"])
        again = self._run(replace(plan, accelerate=None, identity={**plan.identity, "standard errors": contrast}))
        errors = _in_draw_order(again, self.scheme.n_draws, values.shape[1])[partial["draws"]]
        if exact := jackknife_errors(self.bound_statistic, self.scheme):
            return exact(np.arange(self.scheme.units.count), -1), errors
        return values.std(axis=0, ddof=1, where=np.isfinite(values)), errors

    def _run(self, plan: Plan) -> Partial:
        partial: Partial = execute([plan], lambda partials, run: partials[0], self.engine)
        return partial

    def _check_unchanged(self, partial: Partial) -> None:
        """The data are the caller's, not a copy, so a few replicates are computed again and compared."""
        distances = np.nan_to_num(partial["values"] - self.bound_statistic.original[0], posinf=0, neginf=0)
        tolerance = 1e-6 * np.abs(distances).mean(axis=0)
        for i, value in zip(partial["draws"][:5].tolist(), partial["values"], strict=False):
            if not np.isclose(self.bound_statistic.value(self.scheme.rows(i), i), value, 1e-9, tolerance, True).all():
                raise ValueError(
                    f"This interval evaluates the data again, so they must be as they were. Got another value for "
                    f"draw {i}. Run the bootstrap again, and seed any random numbers in the statistic."
                )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "engine": replace(check_engine(self.engine), client=None, checkpoint=None)}


def _in_draw_order(partial: Partial, n_draws: int, width: int) -> Array:
    """A row per draw, NaN for those that failed."""
    values = np.full((n_draws, width), np.nan)
    if partial:
        values[partial["draws"]] = partial["values"]
    return values


def check_replicates_fit(statistic: BoundStatistic, scheme: Resamples) -> None:
    """Refuse more replicates than memory can hold."""
    width = statistic.original[1].width
    what = f"{scheme.n_draws:,} replicates of {width:,} numbers"
    check_result_size(scheme.n_draws * (width + 1), what, "Ask for fewer resamples, or fewer numbers")


def refuse_residuals(scheme: Any) -> None:
    """Raise for the scheme that only a model can use."""
    if isinstance(scheme, Residuals):
        raise ValueError("Residuals needs a model, not a statistic. Call bootstrap_model, or use another scheme.")


def population_of(sample: Sample, labels: Any, crossed: bool = False) -> Population:
    """What a scheme may know of a model's data. ``labels`` are the groups as the user gave them."""
    warn_of_lone_rows(None if crossed else sample.groups, labels)
    units = Units(sample.n_rows, sample.groups, sample.strata)
    series = [sample.X] if sample.y is None else [sample.target]
    return Population(units, series, None if labels is None else [labels], stratified=sample.strata is not None)
