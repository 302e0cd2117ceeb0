"""What identifies a function, class or module in a checkpoint's key."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache, partialmethod
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from daskresample.core.code_names import closure, globals_in_text, held_by, nested, operands
from daskresample.core.pickling import can_travel, resolved

_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")})
CACHED = type(cache(int))
_HEAP_TYPE = 1 << 9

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
        package = (module := module_of(value)).partition(".")[0]
        version = None if package == "daskresample" else getattr(sys.modules.get(package), "__version__", None)
        name = value.__name__ if isinstance(value, ModuleType) else value.__qualname__
        yield from ("installed", package, str(version), name)
        if isinstance(value, FunctionType) and "<" in name:
            yield from (value.__code__, value.__defaults__, closure(value))
        elif package != "daskresample":
            yield module
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, type):
        members = {name: member for name, member in sorted(vars(value).items()) if is_behaviour(name, member)}
        yield from ("class", value.__qualname__, value.__bases__, members)
        yield from () if is_installed(type(value)) else (type(value),)
    else:
        source = Path(getattr(value, "__file__", None) or "")
        yield from ("module", value.__name__, source.read_bytes() if source.is_file() else None)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    code, held, scope = function.__code__, held_by(function), function.__globals__
    in_text = (
        name for name, in_formula in globals_in_text(function).items() if not in_formula or _is_term(scope[name])
    )
    names = {*operands(code, "LOAD_GLOBAL", "LOAD_NAME"), *in_text}
    read = {name: resolved(scope[name]) for name in sorted(names & set(scope))}
    imported = list(_imports(code, scope.get("__package__")))
    yield from ("function", code, held, read, imported, vars(function))
    by_string = ["LOAD_CONST"] if "getattr" in names else []
    attributes = sorted(set(operands(code, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM", *by_string)))
    modules = [item for item in (*held, *read.values(), *imported) if isinstance(item, ModuleType)]
    for module in modules:  # It grows by the submodules that the function reaches into.
        if not is_installed(module):
            members = {name: resolved(vars(module)[name]) for name in attributes if name in vars(module)}
            modules += [item for item in members.values() if isinstance(item, ModuleType) and item not in modules]
            yield members


def _is_term(value: Any) -> bool:
    """Whether a global that a formula names counts. A library does not, so ``np.log(x)`` adds nothing to a key."""
    return not is_installed(value) if isinstance(value, ModuleType) else can_travel(value)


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
        for name in operands(code, "IMPORT_NAME")
        for candidate in ((name, f"{package}.{name}".rstrip(".")) if package else (name,))
    )


def names_used(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, and the words in its strings, which may be such names."""
    words = {word for text in _strings(code) if len(text) < 200 for word in re.findall(r"\w+", text)}
    return words.union(*(inner.co_names for inner in nested(code)))


def environment_names(code: CodeType) -> set[str]:
    """The strings that may name an environment variable which some code reads."""
    if not any({"environ", "getenv"} & set(inner.co_names) for inner in nested(code)):
        return set()
    return {text for text in _strings(code) if text.isidentifier()}


def _strings(code: CodeType) -> Iterator[str]:
    for constant in (constant for inner in nested(code) for constant in inner.co_consts):
        yield from (text for text in (constant if type(constant) is tuple else (constant,)) if type(text) is str)


def is_behaviour(name: str, member: Any) -> bool:
    """Whether a class's member is one that its author wrote, not Python's bookkeeping."""
    if name.startswith(("__", "_abc_")):
        if isinstance(member, staticmethod):  # Python writes a named tuple's ``__new__``.
            return not str(getattr(member.__func__, "__module__", "")).startswith("namedtuple_")
        return isinstance(member, FunctionType | partialmethod | CACHED) and not name.startswith("__annotate")
    return isinstance(member, property) or not (inspect.isdatadescriptor(member) and is_installed(type(member)))


def module_of(value: Any) -> str:
    """The name of a module, or of the one that a function or class says it is from."""
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
    return name if isinstance(name, str) else "builtins"  # The class of Cython's functions has a descriptor there.


def is_installed(value: Any) -> bool:
    """Whether a function, class or module belongs to Python or to an installed package."""
    name = module_of(value)
    if isinstance(value, FunctionType):  # ``functools.wraps`` gives a user's function the name of a library's.
        home = value.__globals__.get("__name__")
        if home in sys.modules and not _module_is_installed(home):
            return False
    elif name in ("abc", "builtins", "types") and isinstance(value, type) and value.__flags__ & _HEAP_TYPE:
        # So does Python to a class that is made by a call, or by ``exec``.
        return name != value.__module__ or hasattr(sys.modules[name], value.__name__)
    return _module_is_installed(name)


@cache
def _module_is_installed(name: str) -> bool:
    if name.partition(".")[0] in {"daskresample", *sys.stdlib_module_names} - {"__main__"}:
        return True
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return name != "__main__" and (path.startswith(_INSTALLED) or "site-packages" in path)
