"""The bootstrap of Dask frames and arrays, in one pass and never as a whole in memory."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from daskresample.collections.group_sizes import WithGroupSizes
from daskresample.collections.rows import design_columns
from daskresample.collections.totals import PartitionTotals
from daskresample.core.arguments import check_count, check_seed
from daskresample.core.plan import Batch, Count, Evaluator, Partial, Plan, Reducer
from daskresample.core.rows import Array, is_dask
from daskresample.core.run import Run
from daskresample.engine.dask_adapter import empty_like
from daskresample.engine.execute import execute
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.replicate import stack
from daskresample.intervals.of_statistics import MOST_UNITS, with_poisson_interval
from daskresample.intervals.resampled import Resampled
from daskresample.planning.observations import is_paired, one_per_sample, statistic_name
from daskresample.reducers import CONCATENATE
from daskresample.results.bootstrap import BootstrapResult
from daskresample.schemes.poisson import Poisson, in_sample, is_crossed, position_ids
from daskresample.statistics.builtin import as_numbers
from daskresample.statistics.moments import OfTotals
from daskresample.statistics.output_shape import OutputShape
from daskresample.statistics.sums import FromSums
from daskresample.statistics.table import STATISTICS, for_independent_samples, read_statistic


@dataclass(frozen=True)
class FunctionOfTotals(Evaluator):
    """Calls ``function`` on each draw's row of the data. It is its own scheme, as no rows are drawn."""

    function: Callable[[Array], Array]
    n_draws: int

    def evaluate(self, data: Array, scheme: Any, batch: Batch) -> Partial:
        return stack(batch.map(lambda i: self.function(data[i])))


def bootstrap_partitions(
    data: Any,
    statistic: Any,
    resamples: int,
    scheme: Any,
    paired: bool | None,
    relabel: bool | None,
    seed: int | None,
    engine: Engine | None,
    lazy: bool,
    strata: Any,
    groups: Any,
    weights: Any,
) -> Any:
    """``bootstrap`` where the data are Dask collections."""
    parts = list(data) if isinstance(data, tuple) else [data]
    statistic = read_statistic(statistic, len(parts) == 1 and getattr(parts[0], "ndim", 0) == 1)
    _check_made_of_sums(parts, statistic, strata, scheme)
    if relabel and isinstance(statistic, FromSums) and _names_any(groups, statistic.by):
        raise ValueError(
            "On a Dask collection the copies of a group share its totals, so they cannot be relabelled. Got "
            "relabel=True with by among the groups. Total by group first, and .compute() that table."
        )
    if is_paired(statistic, len(parts), paired):
        samples = [_collections(parts, statistic, groups, weights)]
    else:
        design = (one_per_sample(name, value, len(parts)) for name, value in (("groups", groups), ("weights", weights)))
        samples = [_collections([part], statistic, *own) for part, *own in zip(parts, *design, strict=True)]
        statistic = for_independent_samples(statistic)
    engine, output_shape = check_engine(engine), _check_columns(samples, statistic)
    n_draws = check_count("resamples", resamples, least=2)
    kind = PartitionTotals if groups is None else WithGroupSizes
    totals = kind(statistic, check_seed(seed), n_draws, len(samples), engine.shortcuts)
    here = Engine(workers=1, batch_size=engine.batch_size, progress=False, on_error=engine.on_error)
    finish = partial(_finish, totals, output_shape, weights is not None, here)
    partitions, reducer = Partitions(samples, positions=groups is None), Reducer(totals.merge, compact=True)
    plan = Plan(partitions, Count(partitions.n_draws), totals, reducer, totals.seed, {"statistic": statistic})
    return execute([plan], finish, engine, lazy)


def _check_made_of_sums(parts: list[Any], statistic: Any, strata: Any, scheme: Any) -> None:
    if not all(is_dask(part) and getattr(part, "ndim", 0) for part in parts):
        got = ", ".join(type(part).__name__ for part in parts)
        raise TypeError(
            f"The data must be all in memory, or all Dask frames, series or arrays. Got {got}. Convert them."
        )
    if not isinstance(statistic, OfTotals | FromSums):
        names = ", ".join(repr(name) for name, known in STATISTICS.items() if isinstance(known, OfTotals))
        raise ValueError(
            f"On a Dask collection the statistic must be made of sums: {names} or from_sums(). Got "
            f"{statistic_name(statistic)}. Rewrite it with from_sums, or call .compute() on data that fit in memory."
        )
    if isinstance(statistic, FromSums) and (len(parts) > 1 or not _is_frame(parts[0])):
        raise TypeError(f"from_sums reads columns by name. Got {type(parts[0]).__name__}. Pass one Dask frame.")
    if strata is not None or not isinstance(scheme, Poisson | None) or is_crossed(scheme):
        raise ValueError(
            "A Dask collection is resampled by Poisson weights, without strata or crossed groups. "
            f"Got {'strata' if strata is not None else scheme}. Leave that out, or .compute() data that fit in memory."
        )


def _names_any(groups: Any, columns: tuple[Any, ...]) -> bool:
    names = groups if isinstance(groups, list) else [getattr(groups, "name", groups)]
    return any(isinstance(name, str | int) and name in columns for name in names)


def _is_frame(part: Any) -> bool:
    return hasattr(part, "columns") and part.ndim == 2  # A Dask series has columns too.


def _collections(parts: list[Any], statistic: Any, groups: Any, weights: Any) -> dict[str, Any]:
    """One sample's collections by name, cut down to the columns in use so that no others are read."""
    frame: Any = next((part for part in parts if _is_frame(part)), None)
    design, named = {}, []
    for name, value in (("groups", groups), ("weights", weights)):
        if isinstance(value, str | int) or (frame is not None and isinstance(value, list)):
            named += design_columns(name, value, frame, "the data")
            design[name] = frame[value]
        elif value is not None:
            design[name] = value
    if isinstance(statistic, FromSums):
        statistic.check(list(frame.columns))
        return {"data": parts[0][list(dict.fromkeys([*statistic.names, *statistic.by]))], **design}
    kept = [part[[c for c in part.columns if c not in named]] if _is_frame(part) else part for part in parts]
    return {**{f"data[{at}]": part for at, part in enumerate(kept)}, **design}


def _check_columns(samples: list[dict[str, Any]], statistic: Any) -> OutputShape:
    """Check the columns' types and count on empty stand-ins, and return a built-in's shape."""
    empty: list[Any] = [
        empty_like(part) for sample in samples for name, part in sample.items() if name.startswith("data")
    ]
    if isinstance(statistic, FromSums):
        return as_numbers("from_sums", empty[0][list(statistic.names)])[1]
    return statistic.read(empty)[1]


def _finish(
    reader: PartitionTotals,
    output_shape: OutputShape,
    weighted: bool,
    engine: Engine,
    partials: list[Partial],
    scanned: Run,
) -> BootstrapResult:
    (merged,) = partials
    fewest = merged["rows"].min() if merged else 0
    if fewest < 2:
        raise ValueError(f"A bootstrap needs at least 2 rows, in at least 2 groups. Got {fewest} rows. Pass more data.")
    groups: Any = merged.get("groups")
    n_rows = int(merged["rows"].sum())
    if groups:
        groups.check_resamplable(n_rows)
        units = groups.n_groups, groups.ids, groups.sizes
    else:
        sizes = enumerate(merged["rows"].tolist())
        ids = [in_sample(position_ids(0, min(own, MOST_UNITS)), at, of_labels=False) for at, own in sizes]
        units = n_rows, np.concatenate(ids), None
    name, totals = statistic_name(reader.statistic), merged["totals"]
    function, output_shape = _function_of_totals(reader.statistic, merged, output_shape)
    if not np.isfinite(estimate := function(totals[0])).all():
        raise ValueError(f"{name} must be finite on the data. Got {estimate}. Check the data and the weights.")
    evaluator = FunctionOfTotals(function, reader.n_draws)
    plan = Plan(totals[1:], evaluator, evaluator, CONCATENATE, reader.seed)
    (replicates,), run = execute([plan], lambda *outcome: outcome, engine)
    run = replace(run, shortcut="Poisson totals") if reader.compiling else replace(run, declined="shortcuts are off")
    design = f"Poisson resamples of {n_rows:,} rows{' by group' if groups else ''}"
    resampled = Resampled(
        name, design, output_shape, estimate, replicates["draws"], replicates["values"], weighted=weighted
    )
    limits = getattr(reader.statistic, "limits", (-np.inf, np.inf))
    resampled = with_poisson_interval(resampled, reader.seed, *units, limits)
    where = {name: getattr(scanned, name) for name in ("tasks", "backend", "workers")}
    return BootstrapResult(resampled, replace(run, **where, seconds=scanned.seconds + run.seconds))


def _function_of_totals(
    statistic: Any, merged: Partial, output_shape: OutputShape
) -> tuple[Callable[[Array], Array], OutputShape]:
    if isinstance(statistic, FromSums):
        own = OutputShape.of(statistic.of_totals(merged["totals"][0], merged["levels"]))
        return lambda totals: own.flatten(statistic.of_totals(totals, merged["levels"])), own
    quiet = np.errstate(all="ignore")
    return quiet(lambda totals: statistic.of_totals(totals[None], merged["centre"])[0]), output_shape
