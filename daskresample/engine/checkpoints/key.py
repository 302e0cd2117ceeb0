"""The key that a plan's draws are stored under."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from functools import lru_cache
from importlib import metadata
from typing import Any, NamedTuple

from daskresample.core.plan import Plan
from daskresample.engine.runtime.fingerprint import Walk, extend

_SKLEARN_DEFAULTS = {
    "enable_cython_pairwise_dist": True,
    "pairwise_dist_chunk_size": 256,
    "sparse_interface": "spmatrix",
    "transform_output": "default",
    "working_memory": 1024,
}
_DISPLAY_SETTINGS = ("display", "print_changed_only")


class Key(NamedTuple):
    """Two names for a call, which are the same for most calls.

    Attributes:
        outline: Its name under key version 1.
        whole: A name that also covers packages' metadata, settings, environment variables and the like.
    """

    outline: str
    whole: str


def key_of(plan: Plan) -> Key:
    """The key of a plan, under the present settings."""
    import sklearn

    walk = Walk()
    walk.add({**plan.identity, "seed": plan.seed, "scikit-learn": sklearn.__version__})
    found = {
        "settings": _changed_settings(sklearn.get_config()),
        "versions": _versions(walk.packages, walk.imports),
        "environment": {name: os.environ[name] for name in sorted(walk.environment) if name in os.environ},
    }
    return Key(walk.outline(), extend(walk.outline(), [*walk.details(), *(item for item in found.items() if item[1])]))


def _changed_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in sorted(settings.items())
        if name not in _DISPLAY_SETTINGS and value != _SKLEARN_DEFAULTS.get(name, False)
    }


def _versions(held: set[str], imported: set[str]) -> dict[str, list[str]]:
    """The versions that the outline lacks: it has only the ``__version__`` of each package that the call holds."""
    versions = {}
    for package in sorted((held | imported) - {"", "daskresample", "sklearn", *sys.stdlib_module_names}):
        stated = getattr(sys.modules.get(package), "__version__", None)
        found = {*_installed_versions(package), *([] if stated is None else [str(stated)])}
        if unknown := found - ({str(stated)} if package in held else set()):
            versions[package] = sorted(unknown)
    return versions


def _installed_versions(package: str) -> list[str]:
    try:
        return [metadata.version(package)]
    except metadata.PackageNotFoundError:
        names = _distributions(tuple(sys.path)).get(package, ())
        return [found.version for name in names for found in metadata.distributions(name=name)]


@lru_cache(maxsize=1)
def _distributions(_path: tuple[str, ...]) -> Mapping[str, list[str]]:
    """Which distributions provide each package. Finding out reads all their metadata."""
    return metadata.packages_distributions()
