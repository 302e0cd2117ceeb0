"""Finds what the help of the public names lacks. It is a hook of ``mkdocs build``, and the tests call it too."""

from __future__ import annotations

import ast
import inspect
import logging
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import daskresample
from daskresample import compat

RAISES_NOTHING = {"daskresample.draw_rng"}
PRIVATE_METHODS = {"bind"}  # Only procedures call it.

_SECTION = re.compile(r"^(\w+):\n((?:    .*\n?|\n)+)", re.MULTILINE)
_ENTRY = re.compile(r"^    \*{0,2}(\w+):(?: +|\n {5,})\S", re.MULTILINE)


def public_names() -> dict[str, Any]:
    """The exported functions and classes, by full name."""
    found = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (daskresample, compat)
        for name in module.__all__
    }
    return {name: value for name, value in found.items() if callable(value)}


def public_objects() -> dict[str, Any]:
    """The same with the classes' methods and properties. An inherited one is listed for the class that defines it."""
    found = public_names()
    classes = {base: None for value in found.values() if inspect.isclass(value) for base in value.__mro__}
    for owner in classes:
        for name in vars(owner):
            if not name.startswith("_") and name not in PRIVATE_METHODS:
                member = getattr(owner, name, None)
                function = _getter(member) or member
                if (
                    inspect.isfunction(function)
                    and function.__module__.startswith("daskresample.")
                    and ".compat." not in function.__module__
                ):
                    found[f"{owner.__name__}.{name}"] = member
    return found


def gaps(name: str, value: Any) -> list[str]:
    """What one public object's docstring and annotations lack."""
    doc = inspect.getdoc(value) or ""
    sections = dict(_SECTION.findall(doc))
    found = [] if doc else ["no docstring"]
    if name.startswith("daskresample.compat."):  # Their help is scikit-learn's, but for the engine.
        return found + ["no entry for the parameter engine"] * (
            "engine" not in _ENTRY.findall(sections.get("Args", ""))
        )
    if getter := _getter(value):
        return [*found, *_untyped(getter)]
    if inspect.isclass(value):
        if issubclass(
            value, daskresample.Result | daskresample.DetachedJob | Exception
        ):  # Users do not construct these.
            return found
        entries, needed = sections.get("Args", sections.get("Attributes", "")), ["Examples"]
    else:
        entries, needed = sections.get("Args", ""), ["Returns"]
        if name.startswith("daskresample."):
            needed += ["Examples"] if name in RAISES_NOTHING else ["Raises", "Examples"]
    parameters, documented = [each.name for each in _parameters(value)], _ENTRY.findall(entries)
    found += [f"no entry for the parameter {each}" for each in parameters if each not in documented]
    found += [f"an entry for {each}, which is no parameter" for each in documented if each not in parameters]
    found += [f"no {each} section" for each in needed if not sections.get(each, "").strip()]
    if "Examples" in sections and ">>>" not in sections["Examples"]:
        found.append("no code in the Examples section")
    return [*found, *_untyped(value)]


def on_pre_build(config: object) -> None:
    """Log each gap, which fails a strict build. They are errors, since ``--quiet`` hides warnings from ``--strict``."""
    for name, value in public_objects().items():
        for gap in gaps(name, value):
            logging.getLogger("mkdocs.hooks.help_check").error("%s has %s.", name, gap)


def _getter(member: Any) -> Callable[..., Any] | None:
    return member.fget if isinstance(member, property) else member.func if isinstance(member, cached_property) else None


def _parameters(value: Any) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(value).parameters.values() if each.name != "self"]


def _untyped(value: Any) -> Iterator[str]:
    annotations = {each.name: each.annotation for each in _parameters(value)}
    if not inspect.isclass(value):
        annotations["what it returns"] = inspect.signature(value).return_annotation
    for name, annotation in annotations.items():
        text = getattr(annotation, "__forward_arg__", annotation)  # A named tuple wraps its annotations.
        text = text if isinstance(text, str) else inspect.formatannotation(text)
        if annotation is inspect.Parameter.empty:
            yield f"no type for {name}"
        elif _is_any(ast.parse(text, mode="eval").body):
            yield f"a bare Any for {name}"


def _is_any(node: ast.expr) -> bool:
    """Whether a type is ``Any`` or a union with it. Inside brackets it may stand, as in ``Mapping[Any, Estimator]``."""
    if isinstance(node, ast.BinOp):
        return _is_any(node.left) or _is_any(node.right)
    if isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("Optional"):
        return _is_any(node.slice)
    return ast.unparse(node) in ("Any", "typing.Any")
