"""Every private name of Dask that the package uses. A release without one costs what its docstring says."""

from __future__ import annotations

import inspect
import sys
from typing import Any

try:
    from dask.task_spec import DataNode, List, Task, TaskRef
except ImportError:  # Early releases of 2025 have these classes in a private module only.
    from dask._task_spec import DataNode, List, Task, TaskRef

__all__ = ["DATA_PRODUCER", "DataNode", "List", "Task", "TaskRef", "empty_like", "on_cluster_worker"]

# Keywords for a ``Task`` that waits at the scheduler for whichever worker is free. Without them such tasks can
# pile up on the worker that holds the data, until others steal them.
DATA_PRODUCER = {"_data_producer": True} if "_data_producer" in inspect.signature(Task.__init__).parameters else {}


def on_cluster_worker() -> bool:
    """Whether this thread is running a task of a ``distributed`` worker. If unknown, ``run.backend`` is less exact."""
    worker = sys.modules.get("distributed.worker")
    return hasattr(getattr(worker, "thread_state", None), "execution_state")


def empty_like(collection: Any) -> Any:
    """A pandas object with a Dask frame's or series's columns and no rows. At worst it computes a partition."""
    meta = getattr(collection, "_meta", None)
    return collection.head(0) if meta is None else meta
