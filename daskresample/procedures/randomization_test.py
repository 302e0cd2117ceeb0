"""The randomization test of a statistic of two samples."""

from __future__ import annotations

from typing import Literal

import numpy as np

from daskresample.core.arguments import check_choice, check_count, check_seed
from daskresample.core.plan import Partial, Plan
from daskresample.core.run import Run
from daskresample.core.types import Column, Rows, Statistic
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.replicate import Replicate
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import ALTERNATIVES
from daskresample.planning.observations import as_data, designed_samples, joined_codes, statistic_name
from daskresample.planning.two_samples import arrangements_for, bind_statistic, check_statistic, observed, shared_strata
from daskresample.reducers import CONCATENATE
from daskresample.results.randomization import RandomizationResult
from daskresample.results.subject import Subject
from daskresample.schemes.resamples import Population
from daskresample.shortcuts.dispatch import accelerate
from daskresample.statistics.builtin import Builtin
from daskresample.statistics.moments import Correlation
from daskresample.statistics.table import read_statistic


def randomization_test(
    data: tuple[Rows, Rows],
    statistic: Statistic = "mean_difference",
    *,
    paired: bool = False,
    alternative: Literal["two-sided", "less", "greater"] = "two-sided",
    permutations: int = 10_000,
    groups: Column | None = None,
    strata: Column | None = None,
    weights: Column | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> RandomizationResult:
    """Test whether two samples differ, by dealing their rows out again as chance might have.

    The null hypothesis is that it makes no difference which sample a row is in.

    Args:
        data: The two samples ``(a, b)``: arrays, frames or lists.
        statistic: A function ``statistic(a, b)``, or a built-in. ``"mean_difference"``, ``"mean"``, ``"var"``,
            ``"std"``, ``"median"`` and a ``quantile`` give that of ``a`` less that of ``b``. ``"ratio"`` needs pairs.
            ``"corr"`` tests for association, by shuffling ``b`` against ``a``.
        paired: ``True`` if row i of ``a`` belongs with row i of ``b``. The two then trade places, or do not.
        alternative: ``"two-sided"``, or that the statistic is ``"less"`` or ``"greater"`` than by chance.
        permutations: How many random arrangements to draw. If there are no more than this, all are used.
        groups: A label per row. Whole groups change sample, or swap their pairs. With independent samples, this and
            the next two are each a tuple with an entry per sample, or a column name.
        strata: A label per row, shared by the samples. Rows or groups change sample only within a stratum.
        weights: A weight that travels with each row. A function gets ``weights=(of a, of b)``.
        seed: Fixes the arrangements. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        The ``.estimate``, its ``.null`` distribution, the ``.pvalue``, and whether that is ``.exact``.

    Raises:
        ValueError: If the statistic is not finite on the data, or the design allows only one arrangement.
        TypeError: If the data are not two samples of one kind.
        DrawError: If the statistic raises on an arrangement.

    Examples:
        >>> import daskresample as dr
        >>> result = dr.randomization_test(([5, 6, 7], [1, 2, 3]), alternative="greater")
        >>> result.estimate, result.pvalue, result.exact
        (4.0, 0.05, True)
    """
    if not isinstance(data, tuple) or len(data) != 2:
        got = f"a tuple of {len(data)}" if isinstance(data, tuple) else type(data).__name__
        raise TypeError(f"data must be a tuple of two samples. Got {got}. Pass (a, b).")
    check_choice("alternative", alternative, ALTERNATIVES)
    most, seed = check_count("permutations", permutations), check_seed(seed)
    parts, chosen = [as_data(part) for part in data], read_statistic(statistic, False)
    together = check_choice("paired", paired, (False, True)) or isinstance(chosen, Correlation)
    check_statistic(chosen, together, groups)
    samples = designed_samples(parts, {"groups": groups, "strata": strata, "weights": weights}, together)
    codes, layers = joined_codes("groups", samples), shared_strata(samples)
    scheme = arrangements_for(chosen, samples, codes, layers, most, seed)
    masses = None if weights is None else np.concatenate([sample.weights for sample in samples] * (1 + together))
    bound, name = bind_statistic(chosen, parts, samples[0].named, masses), statistic_name(chosen)
    name += " difference" if isinstance(chosen, Builtin) and not chosen.of_pairs else ""
    identity = {"procedure": "randomization_test", "data": parts, "statistic": chosen, "paired": together}
    identity |= {"groups": codes, "strata": layers, "weights": masses, "named": samples[0].named, "exact": scheme.exact}
    if not lazy:
        observed(bound, name)

    def finish(partials: list[Partial], run: Run) -> RandomizationResult:
        (estimate, shape), draws = observed(bound, name), partials[0]["draws"]
        label = scheme.label + (" within strata" if len(scheme.units.sizes) > 1 else "")
        null = Resampled(name, label, shape, estimate, draws, partials[0]["values"], weighted=weights is not None)
        sizes = () if together else [sample.n_rows for sample in samples]
        subject = Subject.of_rows(Population(scheme.units, parts, None, sizes, strata is not None), null.weighted)
        return RandomizationResult(null, alternative, scheme.exact and len(draws) == scheme.n_draws, run, subject)

    plan = Plan(bound, scheme, Replicate(), CONCATENATE, seed, identity, accelerate)
    return execute([plan], finish, engine, lazy)
