"""What identifies a function, class or module in a checkpoint's key."""

from __future__ import annotations

import dis
import importlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from daskresample.core.pickling import resolved

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})

# Packages whose state is not the user's to change, beyond the settings that travel with a job.
LIBRARIES = frozenset(
    {*sys.stdlib_module_names, "cloudpickle", "daskresample", "imblearn", "lightgbm", "numba", "numpy", "pandas"}
    | {"polars", "pyarrow", "scipy", "sklearn", "statsmodels", "xgboost"}
) - {"__main__"}


def code_parts(value: Any) -> Iterator[Any]:
    """Installed code counts by name and version. The user's own counts by what it does and what it reads."""
    if isinstance(value, MethodType):
        yield from ("method", value.__func__, value.__self__)
    elif isinstance(value, CodeType):
        yield from ("code", value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif is_installed(value):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        package = module.partition(".")[0]
        version = None if package == "daskresample" else getattr(sys.modules.get(package), "__version__", None)
        name = value.__name__ if isinstance(value, ModuleType) else value.__qualname__
        yield from ("installed", package, str(version), name)
        if isinstance(value, FunctionType) and "<" in name:
            yield from (value.__code__, value.__defaults__, _closure(value))
        elif package != "daskresample":
            yield module
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, type):
        members = {name: member for name, member in sorted(vars(value).items()) if is_behaviour(name, member)}
        yield from ("class", value.__qualname__, value.__bases__, members)
    else:
        source = Path(getattr(value, "__file__", None) or "")
        yield from ("module", value.__name__, source.read_bytes() if source.is_file() else None)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    code = function.__code__
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values(), *_closure(function)]
    names = {*_names(code, "LOAD_GLOBAL", "LOAD_NAME"), *_names_in_text(code)}
    read = {name: resolved(function.__globals__[name]) for name in sorted(names & set(function.__globals__))}
    imported = list(_imports(code, function.__globals__.get("__package__")))
    yield from ("function", code, held, read, imported, vars(function))
    attributes = sorted(set(_names(code, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")))
    modules = [item for item in (*held, *read.values(), *imported) if isinstance(item, ModuleType)]
    for module in modules:  # It grows by the submodules that the function reaches into.
        if not is_installed(module):
            members = {name: resolved(vars(module)[name]) for name in attributes if name in vars(module)}
            modules += [item for item in members.values() if isinstance(item, ModuleType) and item not in modules]
            yield members


def _names_in_text(code: CodeType) -> Iterator[str]:
    """The variables that strings can read: ``@name`` in a pandas query, and any word given to ``eval``."""
    evaluates = {"eval", "exec", "globals"} & set(code.co_names)
    for step in _steps(code):
        if isinstance(step.argval, str) and step.opname == "LOAD_CONST":
            yield from re.findall(r"\w+" if evaluates else r"(?<=@)\w+", step.argval)


def _imports(code: CodeType, package: str | None) -> Iterator[ModuleType]:
    """The user's own modules that a function imports as it runs."""
    for name in imported_names(code, package):
        with suppress(ImportError, ValueError):
            if not is_installed(module := importlib.import_module(name)):
                yield module


@lru_cache(maxsize=4096)
def imported_names(code: CodeType, package: str | None) -> tuple[str, ...]:
    """The modules that the import statements of some code in a package may mean."""
    return tuple(
        candidate
        for name in _names(code, "IMPORT_NAME")
        for candidate in ((name, f"{package}.{name}".rstrip(".")) if package else (name,))
    )


def names_used(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, and the words in its strings, which may be such names."""
    words = {word for text in _strings(code) if len(text) < 200 for word in re.findall(r"\w+", text)}
    return words.union(*(inner.co_names for inner in _nested(code)))


def environment_names(code: CodeType) -> set[str]:
    """The strings that may name an environment variable which some code reads."""
    if not any({"environ", "getenv"} & set(inner.co_names) for inner in _nested(code)):
        return set()
    return {text for text in _strings(code) if text.isidentifier()}


def _strings(code: CodeType) -> Iterator[str]:
    for constant in (constant for inner in _nested(code) for constant in inner.co_consts):
        yield from (text for text in (constant if type(constant) is tuple else (constant,)) if type(text) is str)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def is_behaviour(name: str, member: Any) -> bool:
    """Whether a class's member is one that its author wrote, not Python's bookkeeping."""
    if name.startswith(("__", "_abc_")):
        return isinstance(member, FunctionType) and not name.startswith("__annotate")
    return not (inspect.isdatadescriptor(member) and not isinstance(member, property))


def _closure(function: FunctionType) -> list[Any]:
    contents = []
    for cell in function.__closure__ or ():
        try:
            contents.append(cell.cell_contents)
        except ValueError:  # The variable is not yet assigned.
            contents.append(None)
    return contents


def _names(code: CodeType, *operations: str) -> Iterator[str]:
    return (step.argval for step in _steps(code) if step.opname in operations)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    for inner in _nested(code):
        yield from dis.get_instructions(inner)


def is_installed(value: Any) -> bool:
    """Whether a function, class or module belongs to Python or to an installed package."""
    return _module_is_installed(value.__name__ if isinstance(value, ModuleType) else value.__module__ or "")


@cache
def _module_is_installed(name: str) -> bool:
    if name.partition(".")[0] in {"daskresample", *sys.stdlib_module_names} - {"__main__"}:
        return True
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and (path.startswith(_INSTALLED) or "site-packages" in path)
