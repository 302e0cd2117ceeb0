"""Finds a stored class or function by its name, so that private modules are free to move."""

from __future__ import annotations

import pickle
import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[2]


def locate(module: str, name: str) -> Any:
    """The object in the module that held it when it was stored, or else in the only one that defines it now."""
    try:
        return attrgetter(name)(import_module(module))
    except (ModuleNotFoundError, AttributeError):
        homes = _modules_defining(name.partition(".")[0])
    if len(homes) != 1:
        raise pickle.UnpicklingError(
            f"A stored result can only use what this release has. Got one that needs {module}.{name}. "
            "Open it with the release of daskresample that stored it, or a later one."
        )
    return attrgetter(name)(import_module(homes[0]))


def _modules_defining(name: str) -> list[str]:
    definition = re.compile(rf"^(class|def) {re.escape(name)}\b", re.MULTILINE)
    files = [file for file in _PACKAGE.rglob("*.py") if definition.search(file.read_text("utf-8"))]
    return [
        ".".join(file.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__") for file in files
    ]
