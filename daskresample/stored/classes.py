"""A script's dataclasses and named tuples, as another version of Python stored them.

Python writes their methods, which have no source, and keeps records that differ by version. This one makes them anew.
"""

from __future__ import annotations

import builtins
import dataclasses
import inspect
from collections import namedtuple
from collections.abc import Callable
from typing import Any, ClassVar

_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_OPTIONS = ("default", "default_factory", "init", "repr", "hash", "compare", "metadata", "kw_only")
_PSEUDO_FIELDS = {"_FIELD_CLASSVAR": ClassVar, "_FIELD_INITVAR": dataclasses.InitVar}


class _Record:
    """Stands in for one of the other Python's own records."""


class _Missing:
    def __new__(cls) -> Any:
        return dataclasses.MISSING


class _FrozenDict:
    def __new__(cls, *items: Any) -> Any:
        return dict(*items)


def find(module: str, name: str, usual: Callable[[str, str], Any]) -> Any:
    """What a name in another Python's pickle stands for here."""
    if module == "dataclasses":
        if name in ("MISSING", "_MISSING_TYPE"):
            return dataclasses.MISSING if name == "MISSING" else _Missing
        if name in ("Field", "_DataclassParams", "_AutoDocstring", "_replace"):
            return _Record
    if module == "builtins" and name in ("frozendict", "sentinel") and not hasattr(builtins, name):
        return _FrozenDict if name == "frozendict" else lambda _: object()
    return usual(module, name)


def set_members(usual: Callable[..., Any], kind: Any, state: tuple[dict[str, Any], Any]) -> None:
    """Fill an empty class as ``usual`` does, but with generated methods that are this Python's."""
    members, slots = state
    if "__dataclass_fields__" in members:
        fields, options = members.pop("__dataclass_fields__"), members.pop("__dataclass_params__")
        usual(kind, ({name: each for name, each in members.items() if not _is_generated(each)}, slots))
        _make_dataclass(kind, fields, options)
        return
    if issubclass(kind, tuple) and {"_fields", "_field_defaults", "__new__"} <= members.keys():
        fresh = vars(namedtuple("fresh", members["_fields"], rename=True, defaults=members["_field_defaults"].values()))
        members |= {name: each for name, each in fresh.items() if name == "__new__" or _is_generated(members.get(name))}
    usual(kind, (members, slots))


def _is_generated(member: Any) -> bool:
    code = getattr(inspect.unwrap(member) if inspect.isroutine(member) else None, "__code__", None)
    written = code is not None and code.co_qualname.startswith(("__create_fn__.", "namedtuple."))
    return written or member is _Record or type(member) is _Record


def _make_dataclass(kind: Any, fields: dict[str, Any], options: Any) -> None:
    before = dict(vars(kind))
    kind.__annotations__ = {name: _PSEUDO_FIELDS.get(old._field_type.name, object) for name, old in fields.items()}
    for name, old in fields.items():
        setattr(kind, name, dataclasses.field(**{option: getattr(old, option) for option in _FIELD_OPTIONS}))
    dataclasses.dataclass(kind, **{option: getattr(options, option) for option in _OPTIONS})
    for name, old in fields.items():
        kind.__dataclass_fields__[name].type = old.type
        if name in before:
            setattr(kind, name, before[name])
        elif name in vars(kind):
            delattr(kind, name)
