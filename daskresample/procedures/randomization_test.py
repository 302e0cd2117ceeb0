"""The randomization test of a statistic of two samples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.arguments import check_choice, check_count, check_seed
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import Array, label_codes, library_of, n_rows
from daskresample.core.run import Run
from daskresample.core.types import Column, Rows, Statistic
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.replicate import Replicate
from daskresample.evaluators.two_samples import TwoSamples
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import ALTERNATIVES
from daskresample.planning.observations import (
    DesignedSample,
    as_data,
    check_takes_weights,
    joined_codes,
    one_per_sample,
    statistic_name,
)
from daskresample.reducers import CONCATENATE
from daskresample.results.randomization import RandomizationResult
from daskresample.results.subject import Subject
from daskresample.schemes.arrangements import Arrangements, Pairings, Reassignments, Swaps
from daskresample.schemes.resamples import Population
from daskresample.schemes.units import Units
from daskresample.shortcuts.dispatch import accelerate
from daskresample.statistics.builtin import Builtin, as_numbers
from daskresample.statistics.moments import Correlation, Mean, PairedDifference, Ratio
from daskresample.statistics.output_shape import OutputShape
from daskresample.statistics.quantile import Quantile
from daskresample.statistics.sums import FromSums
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
    _check_statistic(chosen, together, groups)
    design = {"groups": groups, "strata": strata, "weights": weights}
    if together:
        samples = [DesignedSample(parts, design)]
    else:
        each = zip(parts, *(one_per_sample(name, value, 2) for name, value in design.items()), strict=True)
        samples = [DesignedSample([part], dict(zip(design, own, strict=True))) for part, *own in each]
    codes, layers = joined_codes("groups", samples), _shared_strata(samples)
    scheme = _scheme(chosen, samples, codes, layers, most, seed)
    masses = None if weights is None else np.concatenate([sample.weights for sample in samples] * (1 + together))
    bound, name = _bind(chosen, parts, samples[0].named, masses), statistic_name(chosen)
    name += " difference" if isinstance(chosen, Builtin) and not chosen.of_pairs else ""
    identity = {"procedure": "randomization_test", "data": parts, "statistic": chosen, "paired": together}
    identity |= {"groups": codes, "strata": layers, "weights": masses, "named": samples[0].named, "exact": scheme.exact}
    if not lazy:
        _estimate(bound, name)

    def finish(partials: list[Partial], run: Run) -> RandomizationResult:
        (estimate, shape), draws = _estimate(bound, name), partials[0]["draws"]
        label = scheme.label + (" within strata" if len(scheme.units.sizes) > 1 else "")
        null = Resampled(name, label, shape, estimate, draws, partials[0]["values"], weighted=weights is not None)
        sizes = () if together else [sample.n_rows for sample in samples]
        subject = Subject.of_rows(Population(scheme.units, parts, None, sizes, strata is not None), null.weighted)
        return RandomizationResult(null, alternative, scheme.exact and len(draws) == scheme.n_draws, run, subject)

    plan = Plan(bound, scheme, Replicate(), CONCATENATE, seed, identity, accelerate)
    return execute([plan], finish, engine, lazy)


def _check_statistic(statistic: Any, together: bool, groups: Any) -> None:
    if isinstance(statistic, FromSums) or statistic is np.mean or statistic is np.median:
        raise TypeError(
            f"The statistic must take two samples. Got {statistic_name(statistic)}, which takes one. Pass a built-in "
            "by name, or a function such as lambda a, b: f(a) - f(b)."
        )
    if isinstance(statistic, Ratio) and not together:
        raise ValueError("ratio needs its rows paired. Got paired=False. Pass paired=True, or a function of (a, b).")
    if isinstance(statistic, Correlation) and groups is not None:
        raise ValueError("corr shuffles single rows, so it cannot keep groups whole. Pass the labels as strata.")


def _shared_strata(samples: Sequence[DesignedSample]) -> Array | None:
    if "strata" not in samples[0].design:
        return None
    tables = [pd.DataFrame(np.asarray(sample.design["strata"], dtype=object)) for sample in samples]
    return label_codes("strata", pd.concat(tables, ignore_index=True))


def _scheme(
    statistic: Any, samples: Sequence[DesignedSample], groups: Array | None, strata: Array | None, most: int, seed: int
) -> Arrangements:
    rows = sum(sample.n_rows for sample in samples)
    if isinstance(statistic, Correlation):
        return Pairings(Units(rows, None, strata), most, seed)
    if len(samples) == 1:  # A swap never leaves its stratum.
        return Swaps(Units(rows, groups), most, seed)
    units = Units(rows, groups, strata)
    first = np.unique(units.spread(None)[: samples[0].n_rows])
    takes = np.bincount(units.strata[first], minlength=len(units.sizes))
    if ((takes == 0) | (takes == units.sizes)).all():
        raise ValueError(
            "Some stratum must hold both samples, or nothing can be rearranged. Give the strata "
            "the same labels in both samples, or leave them out."
        )
    return Reassignments(units, takes, most, seed)


def _bind(statistic: Any, parts: Sequence[Any], named: Sequence[Any], weights: Array | None) -> TwoSamples:
    if not isinstance(statistic, Builtin):
        check_takes_weights(statistic, weights)
        return TwoSamples(statistic, _pooled(*parts), n_rows(parts[0]), weights)
    columns = [as_numbers(statistic.name, part, named)[0] for part in parts]
    if (widths := [column.shape[1] for column in columns]) != [1, 1]:
        raise ValueError(f"{statistic.name} needs two samples of one column. Got widths {widths}. Pass (a, b).")
    pooled, shape = np.vstack(columns), statistic.shape_of_one if isinstance(statistic, Quantile) else OutputShape()
    if not isinstance(statistic, Ratio):  # The others ignore a shift, and ties show better without one.
        pooled -= Mean().centre(pooled)
    own = Mean() if isinstance(statistic, PairedDifference) else statistic
    return TwoSamples(own, pooled, len(columns[0]), weights, shape)


def _pooled(a: Any, b: Any) -> Any:
    """The rows of both samples in one container."""
    names, shapes = ([getattr(part, name, None) for part in (a, b)] for name in ("columns", "shape"))
    if (shapes[0] or ())[1:] != (shapes[1] or ())[1:] or (
        names[0] is not None and names[1] is not None and set(names[0]) != set(names[1])
    ):
        raise TypeError(
            f"The samples must have the same columns. Got shapes {shapes}, or other names. Make them alike."
        )
    if library_of(a) == library_of(b) == "polars":
        import polars

        return polars.concat([a, b], how="vertical_relaxed" if names[0] else "vertical")
    if isinstance(a, pd.DataFrame | pd.Series) and type(a) is type(b):
        return pd.concat([a, b], ignore_index=True)
    if sparse.issparse(a) or sparse.issparse(b):
        return sparse.vstack([a, b], format="csr")
    return [*a, *b] if isinstance(a, list) or isinstance(b, list) else np.concatenate([a, b])


def _estimate(bound: TwoSamples, name: str) -> tuple[Array, OutputShape]:
    value, shape = bound.original
    if not np.isfinite(value).all():
        raise ValueError(f"{name} must be finite on the data. Got {value}. Drop missing values, or check the data.")
    return value, shape
