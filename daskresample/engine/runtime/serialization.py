"""Packs a job into bytes, so that Dask neither walks nor hashes users' objects."""

from __future__ import annotations

import importlib
import io
import json
import pickle
import sys
import threading
import weakref
from collections import UserList
from collections.abc import Sequence
from functools import cache
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

from daskresample.engine.checkpoints.code_identity import is_installed

PACKAGES = {"daskresample": "daskresample", "sklearn": "scikit-learn"}
_OPENING = threading.Lock()
_opened: dict[int, Any] = {}

# A class of the standard library, so that a worker without this package can receive one and then say so.
SerializedJob = UserList[Any]


class _Pickler(cloudpickle.Pickler):
    """Sends along the code of a module that was loaded by its path, since no worker could import that."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            module = sys.modules.get(value.__module__)
            if module is not None and not _importable(module):
                cloudpickle.register_pickle_by_value(module)
        return super().reducer_override(value)


@cache
def _importable(module: ModuleType) -> bool:
    if module.__name__ == "__main__" or is_installed(module):
        return True
    parts, path, spec = module.__name__.split("."), None, None
    for depth in range(1, len(parts) + 1):
        name = ".".join(parts[:depth])
        spec = next(filter(None, (finder.find_spec(name, path) for finder in sys.meta_path)), None)
        if spec is None:
            return False
        path = list(spec.submodule_search_locations or ())
    return spec is not None and spec.origin == getattr(module, "__file__", None)


def pack(value: Any) -> list[memoryview]:
    """Pickle a value. The first frame is the pickle; the others are its arrays' memory, not copied."""
    buffers: list[pickle.PickleBuffer] = []
    head = io.BytesIO()
    try:
        _Pickler(head, protocol=5, buffer_callback=buffers.append).dump(value)
    except Exception as error:
        raise TypeError(
            "The model, functions and data must be picklable to reach the workers. "
            f"Got {type(error).__name__}: {error}. Create locks, files and connections inside fit() or the "
            "function, or stay in this process with engine=Engine(workers=1)."
        ) from error
    return [head.getbuffer(), *(buffer.raw() for buffer in buffers)]


def unpack(frames: Sequence[Any]) -> Any:
    """Undo ``pack``."""
    try:
        return pickle.loads(frames[0], buffers=frames[1:])
    except (ImportError, AttributeError) as error:
        raise RuntimeError(
            f"Workers must be able to import the model and functions. Got {type(error).__name__}: {error}. "
            "Install that code on every worker, or define it in the script or notebook itself, or send it "
            "along with cloudpickle.register_pickle_by_value(module)."
        ) from error


def versions() -> dict[str, str]:
    """This process's versions of the packages that decide what a draw yields."""
    return {module: importlib.import_module(module).__version__ for module in PACKAGES}


def check_versions(wanted: dict[str, str], found: dict[str, str | None], where: str) -> None:
    """Refuse a worker whose packages differ from the caller's."""
    for module, version in found.items():
        if version != wanted[module]:
            name = PACKAGES[module]
            raise RuntimeError(
                f"The cluster must have the caller's version of {name}, {wanted[module]}. "
                f"Got {f'version {version}' if version else f'no {name}'} on {where}. "
                f"Install {name}=={wanted[module]} there and restart it."
            )


def wrap(job: Any) -> SerializedJob:
    """Pack a copy of a job, with the versions it needs."""
    return UserList([json.dumps(versions()), *(bytes(frame) for frame in pack(job))])


def unwrap(serialized: SerializedJob) -> Any:
    """The job in a parcel. A worker opens it once, however many nodes use it; its arrays are read-only."""
    with _OPENING:
        if id(serialized) not in _opened:
            check_versions(json.loads(serialized[0]), {**versions()}, "a worker")
            _opened[id(serialized)] = unpack(serialized.data[1:])
            weakref.finalize(serialized, _opened.pop, id(serialized))
        return _opened[id(serialized)]
