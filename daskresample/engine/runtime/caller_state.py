"""Sends a job to other processes together with the state of the caller that its draws depend on."""

from __future__ import annotations

import json
import os
import pickle
import random
import threading
import uuid
import weakref
from collections import UserList
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.errors import ResamplingWarning
from daskresample.core.pickling import Classes
from daskresample.engine.runtime.caller_modules import CallerModules, read, write
from daskresample.engine.runtime.captured_warnings import CapturedWarning
from daskresample.engine.runtime.code_identity import LIBRARIES
from daskresample.engine.runtime.fingerprint import fingerprint
from daskresample.engine.runtime.serialization import (
    GENERATORS,
    Packer,
    SerializedJob,
    check_versions,
    unpack,
    versions,
)
from daskresample.engine.runtime.shared_context import SharedContext

_INTERPRETER = uuid.uuid4().hex
_OPENING = threading.RLock()
_opened: dict[int, Any] = {}


def _this_process() -> str:
    return f"{_INTERPRETER}-{os.getpid()}"


class CallerState:
    """The user's modules, random generators and environment variables, as a job found them in the caller.

    Attributes:
        foreign_code: Whether the job holds code from outside the well-known libraries.
        classes: In another process than the caller, the job's own copies of a script's classes.
    """

    def __init__(self, met: Sequence[Any], same_machine: bool) -> None:
        self._caller = _this_process()
        self._modules = CallerModules(met, same_machine)
        self._generators = [item for item in met if isinstance(item, GENERATORS)]
        named = () if same_machine else self._modules.environment & set(os.environ)
        self._environment = {name: fingerprint(os.environ[name]) for name in named}  # The values may be secret.
        packages = {str(getattr(item, "__module__", "builtins")).partition(".")[0] for item in met}
        self.foreign_code = not packages <= LIBRARIES | {"None"}
        self.classes: Classes | None = None
        self._adopted: _Adopted | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "classes": None, "_adopted": None}

    def forwarding(self, job: Any) -> tuple[Any, ...]:
        """A ``__reduce__`` of a job with this state, for when Dask takes it from one worker to another."""
        packer = Packer()
        packer.add(job)
        packer.add(self)
        return unpack_job, ([np.frombuffer(frame, np.uint8) for frame in packer.frames()], self._caller)

    def adopt(self) -> _Adopted:
        """The state in this process, which is compared with the caller's the first time."""
        with _OPENING:
            if self._adopted is None:
                met = list(self._generators)
                overrides = [] if self.classes is None else self._modules.compare(met, self.classes)
                unlike = [name for name, digest in self._environment.items() if fingerprint(os.getenv(name)) != digest]
                self._adopted = _Adopted(overrides, [item for item in met if isinstance(item, GENERATORS)], unlike)
            return self._adopted


class _Adopted:
    def __init__(self, overrides: list[Any], generators: list[Any], unlike: list[str]) -> None:
        self._overrides, self._unlike = overrides, sorted(unlike)
        self._untouched = {id(generator): (generator, pickle.dumps(generator)) for generator in generators}
        self._context = SharedContext(self._overridden)
        self.reseeded = 0

    def hold(self) -> AbstractContextManager[None]:
        """Give the user's modules the caller's values meanwhile."""
        return self._context.hold()

    def reseed_used_generators(self) -> None:
        """Every worker got the same copy of each generator, so one that draws advance must start somewhere else."""
        if not self._untouched:
            return
        with _OPENING:
            for key, (generator, before) in list(self._untouched.items()):
                if pickle.dumps(generator) != before:
                    _reseed(generator)
                    del self._untouched[key]
                    self.reseeded += 1

    def doubts(self) -> list[CapturedWarning]:
        """Warnings on what this process cannot do as the caller would."""
        messages = []
        if self.reseeded:
            messages.append(
                "Your code takes random numbers from a generator that all draws share. Each worker's copy was seeded "
                "afresh, so the draws are independent, but the result cannot be repeated. Use daskresample.draw_rng() "
                "inside the function: it gives each draw a generator of its own, from the call's seed."
            )
        if self._unlike:
            messages.append(
                f"Your code reads {', '.join(self._unlike)} from the environment, and a worker has another value than "
                "the caller. Set it where the workers start, or pass the value as an argument."
            )
        return [CapturedWarning.of(ResamplingWarning, message, times=0) for message in messages]

    @contextmanager
    def _overridden(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        """Exchange the values, so that one that a draw assigns, such as a cache, is there for the next."""
        for at, (owner, step, value) in enumerate(self._overrides):
            self._overrides[at] = owner, step, read(owner, step)
            write(owner, step, value)
        self._overrides.reverse()


def _reseed(generator: Any) -> None:
    if isinstance(generator, np.random.Generator):
        _reseed(generator.bit_generator)
    elif isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)().state
    elif isinstance(generator, np.random.SeedSequence):
        np.random.SeedSequence.__init__(generator)
    else:
        with suppress(TypeError):
            generator.seed()


def reseed_global_generators() -> None:
    """Undo a module's ``np.random.seed`` or ``random.seed`` at import, which would make all workers draw alike."""
    np.random.set_bit_generator(np.random.MT19937())  # type: ignore[attr-defined]
    random.seed()


def pack_job(job: Any, same_machine: bool) -> tuple[list[memoryview], CallerState]:
    """The frames of a job and of the state that it depends on, and that state."""
    packer = Packer()
    packer.add(job)
    state = CallerState(list(packer.met), same_machine)
    packer.add(state)
    return packer.frames(), state


def unpack_job(frames: Sequence[Any], caller: str | None = None) -> Any:
    """Undo ``pack_job``. Raises ``StateDiffers`` if this process lacks the job's code."""
    classes: Classes | None = None if caller == _this_process() else {}
    job, state = unpack(frames, 2, classes)
    state.classes = classes
    return replace(job, state=state)


def frames_of(job: Any) -> list[Any]:
    """The frames of a job for any machine, after one with its caller and that one's versions. They share its memory."""
    return [json.dumps({**versions(), "caller": _this_process()}).encode(), *pack_job(job, same_machine=False)[0]]


def wrap(job: Any) -> SerializedJob:
    """A packed copy of a job."""
    return UserList(map(bytes, frames_of(job)))


def unwrap(serialized: SerializedJob) -> Any:
    """Undo ``wrap``. A worker does so once, however many nodes use the job; its arrays are read-only."""
    with _OPENING:
        if id(serialized) not in _opened:
            header, *frames = (memoryview(frame).toreadonly() for frame in serialized.data)
            check_versions(sent := json.loads(bytes(header)), {**versions()}, "a worker")
            (job := unpack_job(frames, sent["caller"])).state.adopt()
            _opened[id(serialized)] = job
            weakref.finalize(serialized, _opened.pop, id(serialized))
        return _opened[id(serialized)]
