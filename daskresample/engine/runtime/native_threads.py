"""Keeps BLAS and OpenMP from starting threads on cores that other draws are using."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from daskresample.engine.runtime.shared_context import SharedContext


@lru_cache(maxsize=2)
def _libraries(api: str, _modules_loaded: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api=api)


_BLAS = SharedContext(lambda threads: _libraries("blas", len(sys.modules)).limit(limits=threads))


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Cap native threads, unless ``None``. BLAS's cap holds for the process, OpenMP's for one thread."""
    if threads is None:
        yield
        return
    with _BLAS.hold(threads), _libraries("openmp", len(sys.modules)).limit(limits=threads):
        yield
