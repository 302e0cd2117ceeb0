"""Every private name of Dask that the package uses. A release without one costs what its docstring says."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import numpy as np

try:
    from dask.task_spec import DataNode, List, Task, TaskRef
except ImportError:  # Early releases of 2025 have these classes in a private module only.
    from dask._task_spec import DataNode, List, Task, TaskRef

__all__ = ["DataNode", "List", "Task", "TaskRef"]  # Passed on to the rest of the engine.

# Keywords for a ``Task`` that waits at the scheduler for whichever worker is free. Without them such tasks can
# pile up on the worker that holds the data, until others steal them.
DATA_PRODUCER = {"_data_producer": True} if "_data_producer" in inspect.signature(Task.__init__).parameters else {}


def on_cluster_worker() -> bool:
    """Whether this thread is running a task of a ``distributed`` worker. If unknown, ``run.backend`` is less exact."""
    worker = sys.modules.get("distributed.worker")
    return hasattr(getattr(worker, "thread_state", None), "execution_state")


def own_task_cancelled() -> bool:
    """Whether this thread runs a worker's task that nobody wants any more. If unknown, such a task runs to its end."""
    try:
        thread = sys.modules["distributed.worker"].thread_state
        return bool(thread.execution_state["worker"].state.tasks[thread.key].state == "cancelled")
    except (KeyError, AttributeError):
        return False


def as_tasks(graph: dict[Any, Any]) -> dict[Any, Any]:
    """A collection's graph with every task as a ``Task``. Without this name, collections cannot be read."""
    from dask._task_spec import convert_legacy_graph

    return dict(convert_legacy_graph(graph))


def free_lengths(frame: Any) -> tuple[int, ...]:
    """Each partition's rows, if Dask knows them without reading, as from Parquet's metadata. Else a pass counts."""
    try:
        from dask.dataframe.dask_expr._expr import Lengths, Literal, Partitions

        if any(isinstance(part, Partitions) for part in frame.expr.walk()):
            return ()  # For some of a file's partitions, Dask reports the lengths of others.
        found = Lengths(frame.expr).optimize(fuse=False)
        return tuple(map(int, found.value)) if isinstance(found, Literal) else ()
    except Exception:
        return ()


def empty_like(collection: Any) -> Any:
    """An array or a pandas object with a collection's columns and no rows. At worst it computes a partition."""
    if not hasattr(collection, "dtypes") or not hasattr(collection, "map_partitions"):
        return np.empty((0, *collection.shape[1:]), collection.dtype)
    meta = getattr(collection, "_meta", None)
    return collection.head(0) if meta is None else meta
