"""Packs a job into bytes, so that Dask neither walks nor hashes users' objects."""

from __future__ import annotations

import importlib
import io
import pickle
import random
import sys
from collections import UserList
from collections.abc import Sequence
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from daskresample.core.errors import Mention, Message
from daskresample.core.pickling import Classes, Pickler, Unpickler
from daskresample.engine.runtime.code_identity import LIBRARIES, is_installed

PACKAGES = {"daskresample": "daskresample", "sklearn": "scikit-learn"}
GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, np.random.SeedSequence, random.Random)
ONE_WORKER = Mention("engine=Engine(workers=1)", "workers", 1)

SerializedJob = UserList[Any]


class StateDiffers(RuntimeError):
    """A worker cannot run the job as the caller would. The message gives the cause and the remedy."""

    @classmethod
    def on_loading(cls, error: Exception) -> StateDiffers:
        """For an error in importing or unpickling."""
        return cls(
            f"Workers must be able to import the model and functions. Got {type(error).__name__}: {error}. "
            "Install that code on every worker, or define it in the script or notebook itself, or send it "
            "along with cloudpickle.register_pickle_by_value(module)."
        )


class Packer(Pickler):
    """Pickles values one after another, keeping their arrays' memory apart and uncopied.

    It sends along the code of a module that was loaded by its path, since no worker could import that.

    Attributes:
        met: The code, modules and random generators that it came across.
    """

    def __init__(self, met: list[Any] | None = None) -> None:
        self.met = [] if met is None else met
        self._head = io.BytesIO()
        self._buffers: list[pickle.PickleBuffer] = []
        super().__init__(self._head, protocol=5, buffer_callback=self._buffers.append)

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, GENERATORS):
            for module in (np.random, random):  # SciPy's distributions hold NumPy's. Each worker has its own.
                if value is _global_generator(module.__name__):
                    return _global_generator, (module.__name__,)
            self.met.append(value)
        elif isinstance(value, type | FunctionType):
            owner = sys.modules.get(value.__module__)
            if owner is not None and not _importable(owner):
                cloudpickle.register_pickle_by_value(owner)
            self.met.append(value)
        elif isinstance(value, ModuleType | CodeType) or (callable(value) and hasattr(type(value), "__get__")):
            self.met.append(value)
        return super().reducer_override(value)

    def add(self, value: Any) -> None:
        """Pickle another value. What it shares with earlier ones stays shared."""
        try:
            self.dump(value)
        except Exception as error:
            raise TypeError(
                Message(
                    "The model, functions and data must be picklable to reach the workers. "
                    f"Got {type(error).__name__}: {error}. Create locks, files and connections inside fit() or the "
                    "function, or stay in this process with ",
                    ONE_WORKER,
                    ".",
                )
            ) from error

    def frames(self) -> list[memoryview]:
        """The pickles, and then each array's memory."""
        return [self._head.getbuffer(), *(buffer.raw() for buffer in self._buffers)]


def _global_generator(module: str) -> Any:
    return getattr(importlib.import_module(module).shuffle, "__self__", None)


def is_imported_by_workers(module: ModuleType) -> bool:
    """Whether a module is the user's own Python code, and travels by its name alone."""
    name = vars(module).get("__name__", "__main__")
    if name.partition(".")[0] in LIBRARIES or name in ("__main__", "__mp_main__") or is_installed(module):
        return False
    by_value = any(f"{name}.".startswith(f"{listed}.") for listed in cloudpickle.list_registry_pickle_by_value())
    source = (getattr(module, "__file__", None) or ".py").endswith(".py")
    return source and not by_value and sys.modules.get(name) is module and _importable(module)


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
    """The frames of one value."""
    packer = Packer()
    packer.add(value)
    return packer.frames()


def unpack(frames: Sequence[Any], count: int, classes: Classes | None = None) -> list[Any]:
    """The first ``count`` values in the frames of a ``Packer``."""
    unpickler = Unpickler(frames[0], classes, frames[1:])
    try:
        return [unpickler.load() for _ in range(count)]
    except (ImportError, AttributeError, SyntaxError, NameError) as error:
        raise StateDiffers.on_loading(error) from error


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
