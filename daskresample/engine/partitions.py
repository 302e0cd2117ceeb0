"""One pass over Dask collections: a node per partition, under a tree of merges."""

from __future__ import annotations

import pickle
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cloudpickle
import dask
from dask.delayed import Delayed, delayed

from daskresample.core.arguments import check_choice
from daskresample.core.plan import Partial, Reducer
from daskresample.core.rows import is_dask, n_rows
from daskresample.core.run import Run
from daskresample.engine.backends.cluster import check_cluster, check_connected, connect
from daskresample.engine.execute import local_workers
from daskresample.engine.graph.nodes import Job, Outcome, inside_node, merge, place
from daskresample.engine.graph.tree import FAN_IN
from daskresample.engine.lazy import check_lazy
from daskresample.engine.runtime.native_threads import limit_threads
from daskresample.engine.scheduling.progress import progress_bar
from daskresample.engine.settings import Engine

# Called as read(pieces, sample, first_row), where pieces are one partition of each collection, by name.
Read = Callable[[dict[str, Any], int, int], Partial]


def scan(
    samples: Sequence[Mapping[str, Any]],
    read: Read,
    reducer: Reducer,
    finish: Callable[[Partial, Callable[[Run], Run]], Any],
    engine: Engine,
    lazy: bool,
    positions: bool,
) -> Any:
    """Read every partition once, and return ``finish(partial, describe)`` or a ``Delayed`` of it.

    Args:
        samples: Each holds row-aligned collections by name.
        finish: Its second argument writes where and how the pass ran into a run's record.
        positions: Whether ``read`` needs each partition's first row. If not, it gets 0.
    """
    if engine.checkpoint is not None:
        raise ValueError(
            "A checkpoint is keyed by the data's contents, which takes as long as the one pass over a Dask "
            f"collection. Got checkpoint={engine.checkpoint!r}. Leave it out."
        )
    if check_choice("lazy", lazy, (False, True)):
        check_lazy(engine)
    token, began = uuid.uuid4().hex, time.time()
    leaves = _leaves(samples, partial(_read, cloudpickle.dumps(read), Job(())), positions, token)
    level = leaves
    while len(level) > 1:
        level = [
            delayed(partial(merge, reducer), f"merge-{token}")(level[at : at + FAN_IN])
            for at in range(0, len(level), FAN_IN)
        ]
    if lazy:
        return delayed(partial(_finish, cloudpickle.dumps(finish)), f"result-{token}")(level[0], delayed(time.time)())
    outcome, backend, workers = _compute(level[0], leaves, engine)
    return finish(outcome.partial, partial(_describe, outcome, backend, workers, began))


def _leaves(samples: Sequence[Mapping[str, Any]], read: Any, positions: bool, token: str) -> list[Delayed]:
    leaves = []
    for sample, collections in enumerate(samples):
        first: Any = 0
        for pieces, size in _partitions(collections):
            leaves.append(delayed(read, f"partition-{token}")(list(collections), pieces, sample, first))
            if positions:  # A frame's partitions are counted as they pass, each waiting only for a number.
                first = delayed(_after, f"position-{token}")(first, pieces) if size is None else first + size
    return leaves


def _partitions(collections: Mapping[str, Any]) -> list[tuple[Any, int | None]]:
    """Each partition's pieces, with its number of rows where that is known."""
    parts = list(collections.values())
    if all(hasattr(part, "map_partitions") and hasattr(part, "dtypes") for part in parts):
        _check_same("partitions", {name: part.npartitions for name, part in collections.items()})
        together = parts[0].map_partitions(_together, *parts[1:], meta=(None, object), enforce_metadata=False)
        return [(pieces, None) for pieces in together.to_delayed()]
    if any(is_dask(part) and not getattr(part, "chunks", None) for part in parts):
        got = ", ".join(f"{type(part).__name__} as {name}" for name, part in collections.items())
        raise TypeError(
            f"The data, groups and weights must all be Dask frames and series, or all arrays. Got {got}. "
            "Take them from one Dask frame, or name its columns."
        )
    from dask.array import asarray

    arrays = [asarray(part) for part in parts]
    sizes = [None if size != size else size for size in next(filter(is_dask, parts)).chunks[0]]
    if None in sizes:
        _check_same("blocks of rows", {name: a.numblocks[0] for name, a in zip(collections, arrays, strict=True)})
    else:
        _check_same("rows", {name: len(array) for name, array in zip(collections, arrays, strict=True)})
        arrays = [array.rechunk({0: tuple(sizes)}) for array in arrays]
    blocks = [array.rechunk(dict.fromkeys(range(1, array.ndim), -1)).to_delayed().ravel() for array in arrays]
    return list(zip(zip(*blocks, strict=True), sizes, strict=True))


def _check_same(what: str, counts: Mapping[str, int]) -> None:
    if len(set(counts.values())) > 1:
        got = ", ".join(f"{count:,} in {name}" for name, count in counts.items())
        raise ValueError(
            f"Paired collections must have the same number of {what}. Got {got}. Take them from the same table."
        )


def _together(*pieces: Any) -> tuple[Any, ...]:
    return pieces


def _after(first: int, pieces: Sequence[Any]) -> int:
    return first + n_rows(pieces[0])


def _read(read: bytes, job: Job, names: list[str], pieces: Sequence[Any], sample: int, first: int) -> Outcome:
    named = dict(zip(names, pieces, strict=True))
    _check_same("rows in each partition", {name: n_rows(piece) for name, piece in named.items()})
    with limit_threads(1):
        return Outcome(0, 0, pickle.loads(read)(named, sample, first), tasks=1, places=frozenset([place(job)]))


def _finish(finish: bytes, outcome: Outcome, began: float) -> Any:
    backend = min(where[0] for where in outcome.places)
    return pickle.loads(finish)(outcome.partial, partial(_describe, outcome, backend, len(outcome.places), began))


def _describe(outcome: Outcome, backend: str, workers: int, began: float, run: Run) -> Run:
    return replace(run, tasks=outcome.tasks, backend=backend, workers=workers, seconds=time.time() - began)


def _compute(root: Delayed, leaves: list[Delayed], engine: Engine) -> tuple[Outcome, str, int]:
    with connect(engine) as client, progress_bar(engine.progress, len(leaves), unit="partition") as advance:
        if client is not None and not inside_node():
            return _on_cluster(client, root, leaves, advance), "cluster", sum(client.nthreads().values())
        workers, keys = 1 if inside_node() else local_workers(engine), {leaf.key for leaf in leaves}
        callbacks = [(None, None, None, lambda key, *_: advance(int(key in keys)), None)]
        scheduler = "sync" if workers == 1 else "threads"
        (outcome,) = dask.compute(root, scheduler=scheduler, num_workers=workers, callbacks=callbacks)
        return outcome, "serial" if workers == 1 else "threads", workers


def _on_cluster(client: Any, root: Delayed, leaves: list[Delayed], advance: Callable[[int], object]) -> Outcome:
    check_cluster(client)
    futures = client.compute([root, *map(delayed(bool), leaves)])
    try:
        counted = 0
        while not futures[0].done():
            check_connected(client)
            time.sleep(0.02)
            done = sum(future.done() for future in futures[1:])
            advance(done - counted)
            counted = done
        check_connected(client)
        outcome: Outcome = futures[0].result()
        return outcome
    finally:
        for future in futures:
            future.release()
