"""Dask collections as the data of a plan: draw ``i`` reads partition ``i``."""

from __future__ import annotations

import pickle
import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import call, getitem
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core import pickling
from daskresample.core.plan import Piece
from daskresample.core.rows import as_rows, is_dask, n_rows
from daskresample.engine.dask_adapter import DATA_PRODUCER, List, Task, TaskRef, as_tasks, free_lengths

Graph = dict[Any, Any]

# Partitions' lengths are added up in blocks of this many, so that no long chain of tasks holds them back.
_BLOCK = 32
_SHARED = -1


class Partitions:
    """The partitions of row-aligned collections.

    Args:
        samples: Each independent sample's collections, by name.
        positions: Whether a draw needs the position of its partition's first row.

    Attributes:
        sizes: Each partition's number of rows, where that is known. A pass fills in the others.
    """

    def __init__(self, samples: Sequence[Mapping[str, Any]], positions: bool) -> None:
        self._collections, self.positions = samples, positions  # A persisted collection lives while it is held.
        self._tasks: Graph = {}
        self._keys: list[Any] = []
        self._samples: list[int] = []
        self.sizes: list[int | None] = []
        for sample, collections in enumerate(samples):
            outputs, sizes = _split(collections, self._tasks)
            for output in outputs:
                self._keys.append(key := f"pieces-{uuid.uuid4().hex}")
                self._tasks[key] = Task(key, list, output)
            self._samples += [sample] * len(outputs)
            self.sizes += sizes
        self._own = _own_tasks(self._tasks, self._keys)

    @property
    def n_draws(self) -> int:
        return len(self._keys)

    def learn(self, start: int, sizes: Sequence[int]) -> None:
        """Take in the lengths that a pass found from partition ``start`` on."""
        for at, size in enumerate(sizes, start):
            if self.sizes[at] not in (None, size):
                raise ValueError(
                    f"A collection must hold the same rows each time it is read. Got {self.sizes[at]:,} and then "
                    f"{size:,} in partition {at}. Write it to Parquet, and pass what read_parquet gives."
                )
            self.sizes[at] = size

    def add_inputs(self, graph: Graph, keys: Mapping[int, Any], token: str, slots: int) -> dict[int, tuple[Any, bool]]:
        """Add what some draws read. Gives each one's node for ``as_piece``, and whether any worker suits it.

        A partition is read inside its draw's node, and so is never stored or moved. But where lengths are needed and
        unknown, it waits for those of the partitions before it; at most ``2 * slots`` are then held at once.

        Args:
            keys: The key of each draw's own node.
        """
        draws, inputs = sorted(keys), {}
        firsts: dict[int, Any] = dict.fromkeys(range(draws[-1] + 1), 0)
        waiting: dict[int, Any] = {}
        if self.positions:
            gates = {i: TaskRef(keys[earlier]) for earlier, i in zip(draws, draws[2 * slots :], strict=False)}
            self._add_positions(graph, firsts, waiting, token, gates)
        for i in draws:
            pieces = waiting.get(i) or self._read(graph, i)
            names, free = tuple(self._collections[self._samples[i]]), i not in waiting and not pieces.dependencies
            inputs[i] = List(pieces, names, self._samples[i], firsts[i]), free
        return inputs

    def collect(
        self, function: Callable[[Piece], Any], meta: Any, sizes: Sequence[int] | None = None, like: Any = None
    ) -> Any:
        """A lazy collection of ``function(piece)`` for each partition, after a pass has found their lengths.

        Args:
            meta: An empty frame or series, or array, like each of those.
            sizes: How many rows each has, if not its partition's.
            like: A frame whose index the result has, and so its divisions.
        """
        graph: Graph = {}
        name, loaded = f"rows-{uuid.uuid4().hex}", Task(None, pickle.loads, pickling.dumps(partial(_of, function)))
        rest = (0,) * (meta.ndim - 1) * isinstance(meta, np.ndarray)
        keys = {i: (name, i, *rest) for i in range(self.n_draws)}
        for i, (node, _) in self.add_inputs(graph, keys, name, 1).items():
            graph[keys[i]] = Task(keys[i], call, loaded, node)
        if isinstance(meta, np.ndarray):
            from dask.array import Array

            collection = Array(graph, name, (tuple(sizes or self.sizes), *((w,) for w in meta.shape[1:])), meta=meta)
        else:
            from dask.dataframe import from_graph

            same = getattr(like, "npartitions", 0) == len(keys)
            collection = from_graph(
                graph, meta, like.divisions if same else (None,) * (len(keys) + 1), [*keys.values()], "rows"
            )
        return collection

    def _read(self, graph: Graph, i: int) -> Any:
        """One task that gives a partition's pieces. What it shares with others goes into the graph."""
        fused = Task.fuse(*(self._tasks[key] for key in self._own[i]))
        needed = list(fused.dependencies)
        while needed:
            if (key := needed.pop()) not in graph and key in self._tasks:
                graph[key] = self._tasks[key]
                needed += graph[key].dependencies
        return fused

    def _add_positions(self, graph: Graph, firsts: Graph, waiting: Graph, token: str, gates: Graph) -> None:
        before: list[Any] = []
        for i in firsts:
            if i and self._samples[i] != self._samples[i - 1]:
                before = []
            if len(before) > _BLOCK and any(isinstance(size, TaskRef) for size in before):
                position = (f"position-{token}", i)
                graph[position] = Task(position, sum, List(*before))
                before = [TaskRef(position)]
            known = sum(size for size in before if isinstance(size, int))
            before = [known, *(size for size in before if isinstance(size, TaskRef))]
            firsts[i] = Task(None, sum, List(*before)) if before[1:] else known
            if (size := self.sizes[i]) is not None:
                before.append(size)
                continue
            read, counted, fused = (f"read-{token}", i), (f"length-{token}", i), self._read(graph, i)
            gated, free = List(fused, gates.get(i)), {} if fused.dependencies else DATA_PRODUCER
            graph[read] = Task(read, getitem, gated, 0, **free)
            graph[counted] = Task(counted, len, Task(None, getitem, TaskRef(read), 0))
            waiting[i] = TaskRef(read)
            before.append(TaskRef(counted))


def as_piece(inputs: Sequence[Any]) -> Piece:
    """The data of one draw, from the value of its node in ``add_inputs``."""
    tables, names, sample, first_row = inputs
    named = dict(zip(names, tables, strict=True))
    named |= {name: np.asarray(as_rows(name, table)) for name, table in named.items() if np.ma.isMaskedArray(table)}
    _check_same("rows in each partition", {name: n_rows(table) for name, table in named.items()})
    return Piece(named, n_rows(tables[0]), sample, first_row)


def _of(function: Callable[[Piece], Any], inputs: Sequence[Any]) -> Any:
    return function(as_piece(inputs))


def as_collection(table: Any) -> Any:
    """A table that is in memory as a collection of one partition, and any other as it is."""
    if is_dask(table):
        return table
    if isinstance(table, pd.DataFrame | pd.Series):
        from dask.dataframe import from_pandas

        return from_pandas(table, 1, sort=False)
    from dask.array import from_array

    return from_array(table if np.ma.isMaskedArray(table) else np.asarray(table), -1)


def _is_frame(part: Any) -> bool:
    return hasattr(part, "map_partitions") and hasattr(part, "dtypes")


def _split(collections: Mapping[str, Any], tasks: Graph) -> tuple[list[Any], list[int | None]]:
    """Each partition's pieces, and its length where that is known. The tasks that make them are added."""
    parts = list(collections.values())
    if all(map(_is_frame, parts)):
        _check_same("partitions", {name: part.npartitions for name, part in collections.items()})
        together = parts[0].map_partitions(lambda *each: each, *parts[1:], meta=(None, object), enforce_metadata=False)
        keys = _keys(together.to_delayed(), tasks)
        lengths = free_lengths(parts[0])
        return list(map(TaskRef, keys)), [*lengths] if len(lengths) == len(keys) else [None] * len(keys)
    if any(map(_is_frame, parts)):
        if not all(map(is_dask, parts)):
            got = ", ".join(f"{type(part).__name__} as {name}" for name, part in collections.items())
            raise TypeError(
                f"The data, groups and weights must all be Dask frames and series, or all arrays. Got {got}. "
                "Take them from one Dask frame."
            )
        sizes: list[Any] = []
    else:
        from dask.array import asarray

        sizes = [None if size != size else int(size) for size in next(filter(is_dask, parts)).chunks[0]]
        parts = [asarray(part) for part in parts]
    if sizes and None not in sizes and not any(np.isnan(part.shape[0]) for part in parts):
        _check_same("rows", {name: len(part) for name, part in zip(collections, parts, strict=True)})
        parts = [part.rechunk({0: tuple(sizes)}) for part in parts]
    whole_rows = (part if _is_frame(part) else part.rechunk(dict.fromkeys(range(1, part.ndim), -1)) for part in parts)
    columns = [_keys(part.to_delayed() if _is_frame(part) else part.to_delayed().ravel(), tasks) for part in whole_rows]
    _check_same("partitions", {name: len(keys) for name, keys in zip(collections, columns, strict=True)})
    return [List(*map(TaskRef, keys)) for keys in zip(*columns, strict=True)], sizes or [None] * len(columns[0])


def _keys(delayed: Sequence[Any], tasks: Graph) -> list[Any]:
    tasks.update(as_tasks(dict(delayed[0].__dask_graph__())))
    return [each.key for each in delayed]


def _own_tasks(tasks: Graph, outputs: Sequence[Any]) -> list[list[Any]]:
    """For each output, the keys of the tasks that it alone needs."""
    owners: dict[Any, int] = {}
    for i, output in enumerate(outputs):
        needed = [(output, i)]
        while needed:
            key, owner = needed.pop()
            if key in tasks and owners.get(key) not in (owner, _SHARED):
                owners[key] = _SHARED if key in owners else owner
                needed += [(dependency, owners[key]) for dependency in tasks[key].dependencies]
    own: list[list[Any]] = [[] for _ in outputs]
    for key, owner in owners.items():
        if owner != _SHARED:
            own[owner].append(key)
    return own


def _check_same(what: str, counts: Mapping[str, int]) -> None:
    if len(set(counts.values())) > 1:
        got = ", ".join(f"{count:,} in {name}" for name, count in counts.items())
        raise ValueError(
            f"Paired collections must have the same number of {what}. Got {got}. Take them from the same table, or "
            "repartition them alike."
        )
