"""Packs a job into bytes, so that Dask neither walks nor hashes users' objects."""

from __future__ import annotations

import importlib
import pickle
import threading
from collections.abc import Sequence
from typing import Any

import cloudpickle

from daskresample.engine.nodes import Job

PACKAGES = {"daskresample": "daskresample", "sklearn": "scikit-learn"}
_OPENING = threading.Lock()


def pack(value: Any) -> list[memoryview]:
    """Pickle a value. The first frame is the pickle; the others are its arrays' memory, not copied."""
    buffers: list[pickle.PickleBuffer] = []
    try:
        head = cloudpickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    except Exception as error:
        raise TypeError(
            "The model, functions and data must be picklable to reach the workers. "
            f"Got {type(error).__name__}: {error}. Create locks, files and connections inside fit() or the "
            "function, or stay in this process with engine=Engine(workers=1)."
        ) from error
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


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
    """Refuse a worker or scheduler whose packages differ from the caller's."""
    for module, version in found.items():
        if version != wanted[module]:
            name = PACKAGES[module]
            raise RuntimeError(
                f"The cluster must have the caller's version of {name}, {wanted[module]}. "
                f"Got {f'version {version}' if version else f'no {name}'} on {where}. "
                f"Install {name}=={wanted[module]} there and restart it."
            )


class Parcel:
    """A packed job that each worker opens once, however many of its nodes use it."""

    def __init__(self, wanted: dict[str, str], frames: Sequence[Any]) -> None:
        self.wanted, self.frames = wanted, frames
        self._job: Job | None = None

    @classmethod
    def of(cls, job: Job) -> Parcel:
        """Pack a copy of the job."""
        return cls(versions(), [bytes(frame) for frame in pack(job)])

    def open(self) -> Job:
        """The job, whose arrays are read-only views of the parcel."""
        with _OPENING:
            if self._job is None:
                check_versions(self.wanted, {**versions()}, "a worker")
                self._job = unpack(self.frames)
            return self._job

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (self.wanted, self.frames)

    def __sizeof__(self) -> int:
        return sum(len(frame) for frame in self.frames)
