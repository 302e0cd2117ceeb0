"""Builds the Dask graph: a node per batch of draws, under a tree of merges."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from operator import call
from typing import Any, NamedTuple

import cloudpickle

from daskresample.core.plan import Reducer
from daskresample.engine.dask_adapter import DATA_PRODUCER, List, Task, TaskRef
from daskresample.engine.graph.nodes import evaluate, merge

FAN_IN = 16

Key = tuple[Any, ...]
Graph = dict[Any, Any]


class Bundle(NamedTuple):
    """Consecutive draws of one plan that form one subtree, in batches of ``batch_size``."""

    plan: int
    draws: range
    batch_size: int


def load_late(function: Callable[..., Any]) -> Task:
    """A function that is unpickled only as its node runs.

    A worker that cannot import a task's function dies on receiving it. This way it reports the error
    instead, and the scheduler need not have this package at all.
    """
    return Task(None, pickle.loads, cloudpickle.dumps(function))


_EVALUATE = load_late(evaluate)


def add_subtree(graph: Graph, bundle: Bundle, job: TaskRef, reducer: Reducer, token: str) -> Key:
    """Add a bundle's nodes to the graph and return the key of their root."""
    leaves: list[Key] = []
    for start in bundle.draws[:: bundle.batch_size]:
        key = (f"draw-{token}", bundle.plan, start)
        stop = min(start + bundle.batch_size, bundle.draws.stop)
        graph[key] = Task(key, call, _EVALUATE, job, bundle.plan, start, stop, **DATA_PRODUCER)
        leaves.append(key)
    return add_merges(graph, leaves, reducer, (f"merge-{token}", bundle.plan, bundle.draws.start))


def add_merges(graph: Graph, keys: Sequence[Key], reducer: Reducer, prefix: Key) -> Key:
    """Add a tree that merges the outcomes at ``keys``, in order, and return the key of its root."""
    depth = 0
    while len(keys) > 1:
        depth, merger = depth + 1, load_late(partial(merge, reducer))
        parents = []
        for at in range(0, len(keys), FAN_IN):
            key = (*prefix, depth, at // FAN_IN)
            graph[key] = Task(key, call, merger, List(*map(TaskRef, keys[at : at + FAN_IN])))
            parents.append(key)
        keys = parents
    return keys[0]
