"""Keeps BLAS, OpenMP and joblib from starting threads on cores that other draws are using."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache

from threadpoolctl import ThreadpoolController

from daskresample.engine.runtime.shared_context import SharedContext

CORE_COUNT = "LOKY_MAX_CPU_COUNT"

_thread = threading.local()


@lru_cache(maxsize=2)
def _libraries(api: str, _modules_loaded: int) -> ThreadpoolController:
    """Finding the loaded libraries takes milliseconds, so it is repeated only after an import."""
    return ThreadpoolController().select(user_api=api)


@contextmanager
def _core_count(cores: int) -> Iterator[None]:
    before, os.environ[CORE_COUNT] = os.environ.get(CORE_COUNT), str(cores)
    try:
        yield
    finally:
        os.environ.pop(CORE_COUNT, None)
        os.environ.update({} if before is None else {CORE_COUNT: before})


_BLAS = SharedContext(lambda threads: _libraries("blas", len(sys.modules)).limit(limits=threads))
_CORES = SharedContext(_core_count)


def limit_blas(threads: int | None) -> AbstractContextManager[None]:
    """Cap BLAS's threads in the whole process, unless ``None``."""
    return nullcontext() if threads is None else _BLAS.hold(threads)


def limit_cores(cores: int | None) -> AbstractContextManager[None]:
    """Cap joblib's count of cores in the whole process. LightGBM and ``n_jobs=-1`` go by it, and not by OpenMP."""
    return nullcontext() if cores is None else _CORES.hold(cores)


@contextmanager
def limit_openmp(threads: int | None) -> Iterator[None]:
    """Cap the OpenMP threads that this thread starts. Setting the cap that it already has costs nothing."""
    outer, wanted = getattr(_thread, "cap", None), (threads, len(sys.modules))
    if threads is None or outer == wanted:
        yield
        return
    _thread.cap = wanted
    try:
        with _libraries("openmp", len(sys.modules)).limit(limits=threads):
            yield
    finally:
        _thread.cap = outer


@contextmanager
def limit_threads(threads: int | None) -> Iterator[None]:
    """Cap both BLAS and OpenMP, unless ``None``."""
    with limit_blas(threads), limit_openmp(threads):
        yield
