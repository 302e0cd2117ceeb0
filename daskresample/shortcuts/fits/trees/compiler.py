"""Decides when trees start to come from the compiled kernel.

The library's builder grows the same trees, so nothing waits for the compiler. A process loads the kernel from Numba's
cache once its trees have cost about as much as that does. If it is not there, another process compiles it meanwhile.
"""

from __future__ import annotations

import platform
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from daskresample.core.errors import warn
from daskresample.shortcuts.fits.trees.inputs import (
    GROWING_NODE,
    GROWN_NODE,
    Bins,
    LeafLimits,
    Limits,
    Nodes,
    RankedColumns,
    Resampling,
    Rows,
)
from daskresample.shortcuts.verify import release_is_tested

_WORTH_LOADING = 0.4  # Seconds in the library's builder, spent or foreseen.
_WORTH_COMPILING = 20.0  # Seconds spent, where there is no cache. One stalled tree would foresee as many.
NODES_TO_CHECK = 100  # So many of each kind of tree are grown by the library too.


def rounds_alike() -> bool:
    """Whether the library is known to round as the kernel does. On other processors it fuses products and sums."""
    return platform.machine().lower() in ("x86_64", "amd64") and release_is_tested()


class Compiler:
    """The state of the kernel in this process."""

    def __init__(self) -> None:
        self._lock, self._spent, self._compiling = threading.Lock(), 0.0, False
        self._kernels: Any = None
        self._search: Future[None] | None = None  # Of Numba's cache.
        self._child: subprocess.Popen[bytes] | None = None
        self.checked: Counter[Any] = Counter()  # For each kind of tree, the nodes seen to equal the library's.

    def ready(self, spent: float = 0.0, foreseen: float = 0.0) -> Any:
        """The kernels if they can be used, given the seconds that the library's builder just took, and will take."""
        if self._kernels is None and not self._compiling:
            with self._lock:
                self._spent += spent
                seconds, unloaded = self._spent + foreseen, "numba.cpython.numbers" not in sys.modules
                if (seconds < _WORTH_LOADING and unloaded) or (self._child and self._child.poll() is None):
                    return None
                # Ctrl-C does not reach this thread. It would leave Numba half imported for the rest of the process.
                self._search = self._search or ThreadPoolExecutor(1).submit(self._load_if_cached)
                # All threads wait, since their slow trees would delay the load by more than they are worth.
                self._search.result()
                if self._kernels is None:
                    self._compile()
        return self._kernels

    def load(self) -> None:
        """Load the kernels now, and compile them if need be."""
        # The compiled entry points skip Numba's look at each argument's type, which costs as much as a small tree.
        self._kernels = SimpleNamespace(**{name: each.compile(types) for name, (each, types) in _signatures().items()})

    def distrust(self) -> None:
        """Leave all further trees to the library's builder."""
        self._kernels = False
        warn("The tree kernel differs from scikit-learn, so its slower builder is used. Please report its version.")

    def _load_if_cached(self) -> None:
        if all(_is_cached(*each) for each in _signatures().values()):
            self.load()

    def _compile(self) -> None:
        """In another process if that can leave them in the cache, and else here once that pays."""
        if self._child is None and all(function.stats.cache_path for function, _ in _signatures().values()):
            self._search = None
            code = f"import sys; sys.path[0] = sys.argv[1]; import {__name__} as m; m.COMPILER.load()"
            command, quiet = [sys.executable, "-c", code, str(Path(__file__).parents[4])], subprocess.DEVNULL
            self._child = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            threading.Thread(target=self._child.wait, daemon=True).start()
        elif self._spent > _WORTH_COMPILING:
            self._compiling = True
            self.load()


COMPILER = Compiler()


@cache
def _signatures() -> dict[str, tuple[Any, tuple[Any, ...]]]:
    from numba import typeof

    from daskresample.shortcuts.fits.trees import descent, histograms, kernel

    whole, reals, matrix = np.zeros(2, np.int64), np.zeros(2), np.zeros((2, 2), np.float32)
    columns, limits = (
        RankedColumns(matrix.astype(np.uint32), matrix.ravel(), whole),
        Limits(0, False, 0, 0, 0, 0, 0.0, 0.0),
    )
    nodes = Nodes(*(np.zeros(4, kind)[::2] for kind in "pppddpdB"), np.zeros((2, 2)))  # type: ignore[call-arg]
    growing = columns, Rows(reals, reals), Resampling(0, reals, True), limits, whole, nodes, matrix.astype(np.int64)
    bins, terms = Bins(columns.ranks, whole, whole, reals), columns.values
    tables = np.zeros(2, GROWING_NODE), np.zeros((2, 2, 3)), np.zeros(2, GROWN_NODE), reals
    examples = {
        "grow_leaves": (
            histograms.grow_leaves,
            (bins, terms, terms, (0.0, 0.0), LeafLimits(0, 0, 0, 0.0, 0.0, False), *tables),
        ),
        "rank": (kernel.rank_columns, (columns, matrix, matrix)),
        "grow": (kernel.grow, (*growing, columns.ranks[0])),
        "add_leaves": (descent.add_leaves, (nodes, whole, matrix, nodes.values)),
    }
    return {name: (function, tuple(map(typeof, values))) for name, (function, values) in examples.items()}


def _is_cached(function: Any, signature: tuple[Any, ...]) -> bool:
    """Numba has no public way to ask, short of compiling."""
    if signature in function.signatures:
        return True
    return bool(function.stats.cache_path) and any(
        key[0] == signature for key in function._cache._cache_file._load_index()
    )
