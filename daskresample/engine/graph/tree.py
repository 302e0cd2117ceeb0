"""Builds the Dask graph: a node per batch of draws, under a tree of merges."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from operator import call
from typing import Any, NamedTuple

from daskresample.core import pickling
from daskresample.core.plan import Reducer
from daskresample.engine.dask_adapter import DATA_PRODUCER, List, Task, TaskRef
from daskresample.engine.graph.nodes import Job, evaluate, evaluate_partition, merge
from daskresample.engine.graph.partitions import Graph, Partitions

FAN_IN = 16

Key = tuple[Any, ...]


class Bundle(NamedTuple):
    """Consecutive draws of one plan that form one subtree, in batches of ``batch_size``.

    Attributes:
        partitions: What the draws read, in a pass over Dask collections.
    """

    plan: int
    draws: range
    batch_size: int
    partitions: Partitions | None = None


def load_late(function: Callable[..., Any]) -> Task:
    """A function that is unpickled only as its node runs.

    A worker that cannot import a task's function dies on receiving it. This way it reports the error
    instead, and the scheduler need not have this package at all.
    """
    return Task(None, pickle.loads, pickling.dumps(function))


_EVALUATE, _EVALUATE_PARTITION = load_late(evaluate), load_late(evaluate_partition)


def add_subtrees(graph: Graph, bundles: Sequence[Bundle], job: Job, data: TaskRef, token: str, slots: int) -> list[Key]:
    """Add the bundles' nodes to the graph and return the key of each one's root.

    Args:
        data: The node that holds the job.
        slots: How many draws can run side by side.
    """
    inputs, roots, name = {}, [], f"{job.name}-{token}"
    if partitions := bundles[0].partitions:
        keys = {i: (f"partition:{name}", bundle.plan, i) for bundle in bundles for i in bundle.draws}
        inputs = partitions.add_inputs(graph, keys, token, slots)
    for bundle in bundles:
        leaves: list[Key] = []
        for start in bundle.draws[:: bundle.batch_size]:
            if partitions:
                key, (node, free) = keys[start], inputs[start]
                graph[key] = Task(key, call, _EVALUATE_PARTITION, data, start, node, **DATA_PRODUCER if free else {})
            else:
                key, stop = (f"draw:{name}", bundle.plan, start), min(start + bundle.batch_size, bundle.draws.stop)
                graph[key] = Task(key, call, _EVALUATE, data, bundle.plan, start, stop, **DATA_PRODUCER)
            leaves.append(key)
        prefix = f"merge:{name}", bundle.plan, bundle.draws.start
        roots.append(add_merges(graph, leaves, job.plans[bundle.plan].reducer, prefix))
    return roots


def draws_in(keys: Iterable[Any], token: str, plan: int) -> list[int]:
    """The first draw of each batch of a plan, among some keys, that was added under this token."""
    return [key[2] for key in keys if len(key) == 3 and str(key[0]).endswith(token) and key[1] == plan]


@lru_cache(maxsize=8)
def _merger(reducer: Reducer) -> Task:
    return load_late(partial(merge, reducer))


def add_merges(graph: Graph, keys: Sequence[Key], reducer: Reducer, prefix: Key) -> Key:
    """Add a tree that merges the outcomes at ``keys``, in order, and return the key of its root."""
    depth = 0
    while len(keys) > 1:
        depth, merger = depth + 1, _merger(reducer)
        parents = []
        for at in range(0, len(keys), FAN_IN):
            key = (*prefix, depth, at // FAN_IN)
            graph[key] = Task(key, call, merger, List(*map(TaskRef, keys[at : at + FAN_IN])))
            parents.append(key)
        keys = parents
    return keys[0]
