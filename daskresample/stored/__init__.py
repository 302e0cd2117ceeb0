"""The format of stored results, and the readers of older results and checkpoints. See ``docs/saving.md``.

A result pickles as a call of ``load``, so neither this module nor that function may move.
"""

from __future__ import annotations

import pickle
import sys
from typing import Any

from daskresample.core.version import __version__

FORMAT = 2


def reduce(result: Any) -> tuple[Any, ...]:
    """A result's ``__reduce__``: ``load``, with the format, the Python version and the result's values."""
    from daskresample.stored.values import write

    return load, (FORMAT, sys.implementation.cache_tag, write(result))


def load(version: int, *stored: Any) -> Any:
    """Open a result that this release or an earlier one stored."""
    from daskresample.stored import older_results, values

    if version > FORMAT:
        raise pickle.UnpicklingError(
            f"This result has format {version}, from a later release. daskresample {__version__} reads formats up "
            f"to {FORMAT}. Upgrade with: pip install --upgrade daskresample"
        )
    return values.read(*stored) if version == FORMAT else older_results.read(*stored)


def load_unversioned(kind: type, state: bytes) -> Any:
    """Open a result of format 0, which has no number and no Python version."""
    from daskresample.stored import older_results

    return older_results.read(None, state, kind)
