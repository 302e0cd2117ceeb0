"""Makes the user's own modules in a worker match the caller's.

A function or class of an importable module travels by name, and the worker imports the file as it is on disk. The
caller may have changed the module's variables since its own import, or the file may have been edited. So the
caller lists what the job's code can reach: the variables, which the worker adopts, and the code, which it compares.
"""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cached_property
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from daskresample.core.pickling import Classes
from daskresample.core.rows import Array
from daskresample.engine.runtime.code_identity import (
    CACHED,
    environment_names,
    imported_names,
    is_behaviour,
    is_installed,
    names_used,
)
from daskresample.engine.runtime.fingerprint import fingerprint
from daskresample.engine.runtime.serialization import Packer, StateDiffers, is_imported_by_workers, unpack

# A module's name, then the steps to a value: an attribute's name, a closure cell's number, or a key in a tuple.
Address = tuple[Any, ...]

MISSING = object()
_SCALARS = (bool, int, float, complex, str, type(None))
_MAX_STEPS = 12


class Pickled(NamedTuple):
    """A variable's value in the caller."""

    digest: bytes
    frames: list[Array]


class Override(NamedTuple):
    """A value that takes the place of the worker's own while the job's draws run."""

    owner: Any
    step: Any
    value: Any


class CallerModules:
    """What a job's code can reach in the user's modules.

    Args:
        met: The functions, classes, modules and code objects that pickling the job came across.
        same_machine: If not, a variable that holds an absolute path keeps each worker's value.

    Attributes:
        environment: The environment variables that this code names.
    """

    def __init__(self, met: Iterable[Any], same_machine: bool) -> None:
        self._compiler = sys.version_info[:3], sys.flags.optimize
        reach = _Reach(same_machine)
        reach.follow(met)
        reach.finish()
        self._values, self._functions, self._classes = reach.values, reach.functions, reach.classes
        self._caches, self.environment = reach.caches, reach.environment

    def compare(self, met: list[Any], classes: Classes) -> list[Override]:
        """In a worker, the variables that differ from the caller's. ``met`` gains what all the variables hold.

        Cached functions are emptied, since they remember what they made of an earlier job's variables.

        Raises:
            StateDiffers: If the worker's code is not the caller's.
        """
        comparable = self._compiler == (sys.version_info[:3], sys.flags.optimize)
        for address, digest in self._functions.items():
            code = getattr(_resolve(address), "__code__", None)
            if code is None or (comparable and fingerprint(code) != digest):
                raise _edited(address)
        for address, (bases, names) in self._classes.items():
            found = _resolve(address)
            if not isinstance(found, type) or _bases(found) != bases or not _methods(found) <= names:
                raise _edited(address)
        for address in self._caches:
            if type(cached := _resolve(address)) is CACHED:
                cached.cache_clear()
        overrides, loaded = [], {}
        for address, wanted in self._values.items():
            owner = _resolve(address[:-1])
            if owner is MISSING or owner is None:  # It is made on first use, like a connection.
                continue
            value = read(owner, address[-1])
            if value is MISSING or (own := _pickled(value, met)) is None or own.digest != wanted.digest:
                if id(wanted) not in loaded:
                    (loaded[id(wanted)],) = unpack([bytearray(frame.data) for frame in wanted.frames], 1, classes)
                    _pickled(loaded[id(wanted)], met)
                overrides.append(Override(owner, address[-1], loaded[id(wanted)]))
        return overrides


class _Reach:
    """Walks from a job's code to the variables and the other code that it names."""

    def __init__(self, same_machine: bool) -> None:
        self.values: dict[Address, Pickled] = {}
        self.functions: dict[Address, str] = {}
        self.classes: dict[Address, tuple[list[str], set[str]]] = {}
        self.caches: list[Address] = []
        self.environment: set[str] = set()
        self._same_machine = same_machine
        self._names: set[str] = set()
        self._modules: dict[str, ModuleType] = {}
        self._queue: list[tuple[Address, Any]] = []
        self._visited: set[Address] = set()
        self._by_id: dict[int, tuple[Any, Pickled | None]] = {}

    def follow(self, met: Iterable[Any]) -> None:
        for item in met:
            if isinstance(item, CodeType):
                self._read_code(item, None)
            elif isinstance(item, ModuleType):
                if is_imported_by_workers(item):
                    self._modules[item.__name__] = item
            elif (home := _home(item)) is not None:
                self._queue.append((home, item))

    def finish(self) -> None:
        while True:
            for name, module in list(self._modules.items()):
                self._queue += [
                    ((name, key), value)
                    for key, value in list(vars(module).items())
                    if (key in self._names or type(value) in _SCALARS) and (name, key) not in self._visited
                ]
            if not self._queue:
                return
            while self._queue:
                address, value = self._queue.pop()
                if address not in self._visited:
                    self._visited.add(address)
                    self._visit(address, value)

    def _visit(self, address: Address, value: Any) -> None:
        if len(address) > _MAX_STEPS or (len(address) == 2 and address[1].startswith("__") and _home(value) is None):
            return
        if type(value) is CACHED and not is_installed(value):
            self.caches.append(address)
        at_home = _home(value) == address
        if isinstance(value, type) and at_home:
            self._visit_class(address, value)
        elif isinstance(value, FunctionType) and (at_home or _is_wrapped(address, value)):
            self._visit_function(address, value)
        elif (inner := _inner_function(value)) and (at_home or isinstance(_resolve(address[:-1]), type)):
            self._queue.append(((*address, inner), getattr(value, inner)))
        elif self._same_machine or not (isinstance(value, str | os.PathLike) and os.path.isabs(value)):
            self._visit_value(address, value)

    def _visit_class(self, address: Address, value: type) -> None:
        self.classes[address] = _bases(value), set(vars(value))
        self.follow(value.__bases__)
        for name, member in list(vars(value).items()):
            if is_behaviour(name, member) and (not issubclass(value, Enum) or isinstance(member, FunctionType)):
                self._queue.append(((*address, name), member))

    def _visit_function(self, address: Address, function: FunctionType) -> None:
        module = sys.modules.get(function.__globals__.get("__name__", ""))
        parts = [*range(len(function.__closure__ or ())), *vars(function), "__defaults__", "__kwdefaults__"]
        held = [((*address, step), value) for step in parts if (value := read(function, step)) is not MISSING]
        if module is None or is_installed(module):  # A library's decorator: only what it wraps is the user's.
            self._queue += [(at, value) for at, value in held if isinstance(value, FunctionType)]
            return
        self._queue += [(at, value) for at, value in held if value is not None or isinstance(at[-1], int)]
        if type(getattr(module, "__loader__", None)) is SourceFileLoader:  # Others, like pytest's, rewrite code.
            self.functions[address] = fingerprint(function.__code__)
        names = self._read_code(function.__code__, module.__package__)
        if is_imported_by_workers(module):
            self._queue += [((module.__name__, name), vars(module)[name]) for name in names if name in vars(module)]
            if {"globals", "eval", "vars", "modules"} & names:
                self._modules[module.__name__] = module

    def _visit_value(self, address: Address, value: Any) -> None:
        if id(value) not in self._by_id:
            met: list[Any] = []
            self._by_id[id(value)] = value, _pickled(value, met)
            self.follow(met)
        if (pickled := self._by_id[id(value)][1]) is not None:
            self.values[address] = pickled
        elif isinstance(value, FunctionType):
            self._visit_function(address, value)
        elif isinstance(value, dict):  # Settings beside a lock, say. Those that can travel do.
            self._queue += [((*address, (key,)), item) for key, item in list(value.items()) if type(key) in _SCALARS]
        elif isinstance(value, SimpleNamespace) or not is_installed(type(value)):
            self._queue += [((*address, key), item) for key, item in list(getattr(value, "__dict__", {}).items())]

    def _read_code(self, code: CodeType, package: str | None) -> set[str]:
        names = names_used(code)
        self._names |= names
        self.environment |= environment_names(code)
        self.follow(sys.modules[name] for name in imported_names(code, package) if sys.modules.get(name))
        return names


def read(owner: Any, step: Any) -> Any:
    """The value one step from its owner, or ``MISSING``."""
    try:
        if isinstance(step, int):
            return owner.__closure__[step].cell_contents
        if isinstance(step, tuple):
            return owner[step[0]]
        return vars(owner)[step] if isinstance(owner, type | ModuleType) else getattr(owner, step)
    except (AttributeError, LookupError, TypeError, ValueError):
        return MISSING


def write(owner: Any, step: Any, value: Any) -> None:
    """Set the value one step from its owner; ``MISSING`` deletes it."""
    if isinstance(step, int):
        owner, step = owner.__closure__[step], "cell_contents"
    if isinstance(step, tuple):
        if value is MISSING:
            owner.pop(step[0], None)
        else:
            owner[step[0]] = value
    elif value is MISSING:
        with suppress(AttributeError):
            delattr(owner, step)
    else:
        (setattr if isinstance(owner, type) else object.__setattr__)(owner, step, value)


def _resolve(address: Address) -> Any:
    try:
        value = importlib.import_module(address[0])
    except Exception as error:
        raise StateDiffers.on_loading(error) from error
    for step in address[1:]:
        value = read(value, step)
    return value


def _home(value: Any) -> Address | None:
    """Where a function or class of the user's importable modules is found by its own name."""
    if not isinstance(value, FunctionType | type) and not (callable(value) and _inner_function(value)):
        return None
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    if module is None or not is_imported_by_workers(module):
        return None
    address = (module.__name__, *getattr(value, "__qualname__", "").split("."))
    return address if _resolve(address) is value else None


def _is_wrapped(address: Address, function: FunctionType) -> bool:
    """Whether a function is the one that a decorator at the start of this address was put on."""
    name = (function.__module__, *function.__qualname__.split("."))
    return len(address) > len(name) and address[: len(name)] == name


def _inner_function(value: Any) -> str | None:
    """The attribute that holds the function behind a property, a static method, a cache or the like."""
    name = "fget" if isinstance(value, property) else "func" if isinstance(value, cached_property) else "__wrapped__"
    with suppress(Exception):
        if not isinstance(value, FunctionType | type | ModuleType) and isinstance(getattr(value, name), FunctionType):
            return name
    return None


class _VariablePacker(Packer):
    """Sends a module's sentinel, such as ``UNSET = object()``, by its name, since a copy would be another."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is object:
            for module in list(sys.modules.values()):
                if type(module) is ModuleType and is_imported_by_workers(module):
                    for name in (name for name, held in list(vars(module).items()) if held is value):
                        return _resolve, ((module.__name__, name),)
        return super().reducer_override(value)


def _pickled(value: Any, met: list[Any]) -> Pickled | None:
    packer = _VariablePacker(met)
    try:
        packer.add(value)
    except TypeError:
        return None
    digest, frames = hashlib.sha256(), packer.frames()
    for frame in frames:
        digest.update(frame)
    return Pickled(digest.digest(), [np.frombuffer(frame, np.uint8) for frame in frames])


def _bases(kind: type) -> list[str]:
    return [base.__qualname__ for base in kind.__bases__]


def _methods(kind: type) -> set[str]:
    return {name for name, member in vars(kind).items() if isinstance(member, FunctionType)}


def _edited(address: Address) -> StateDiffers:
    name = ".".join(step for step in address if isinstance(step, str) and step != "__wrapped__")
    return StateDiffers(
        f"Workers must run the caller's code. Got another {name} in a worker, as when its file is edited after the "
        f"import. Call importlib.reload({address[0]}) and make the model again, or restart Python; on a cluster, "
        "give every worker the same file and restart it."
    )
