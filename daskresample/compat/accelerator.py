"""Makes scikit-learn's own names run on this package."""

from __future__ import annotations

import sys
import threading
from contextlib import AbstractContextManager
from functools import wraps
from types import ModuleType
from typing import Any

from daskresample.compat import functions
from daskresample.compat.arguments import ACCELERATING
from daskresample.compat.estimators import METHODS
from daskresample.engine.settings import Engine, check_engine

_FUNCTIONS = {name: ours for name, ours in vars(functions).items() if hasattr(ours, "original")}
_LIBRARY_METHODS = {(owner, name): vars(owner)[name] for owner, name in METHODS}
_lock = threading.RLock()


def accelerate(engine: Engine | None = None) -> AbstractContextManager[None]:
    """From now on, scikit-learn's names for all of ``daskresample.compat`` run on this package.

    Names that were imported already change too. The searches stay scikit-learn's own classes, so a fitted one can be
    pickled, and opened where this package is not installed.

    Args:
        engine: Where and how those calls run.

    Returns:
        A context manager. Use it in a ``with`` to accelerate only that block.

    Raises:
        TypeError: If ``engine`` is not an ``Engine``.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_wine
        >>> from sklearn.ensemble import RandomForestClassifier
        >>> from sklearn.model_selection import cross_val_score
        >>> with dr.accelerate():
        ...     scores = cross_val_score(RandomForestClassifier(20, random_state=0), *load_wine(return_X_y=True))
        >>> print(scores.mean().round(1))
        1.0
    """
    check_engine(engine)
    with _lock:
        ACCELERATING.append(engine)
        _exchange(on=True)
    return _Accelerated(engine)


class _Accelerated:
    def __init__(self, engine: Engine | None) -> None:
        self._engine = engine

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        with _lock:
            del ACCELERATING[max(at for at, engine in enumerate(ACCELERATING) if engine is self._engine)]
            if not ACCELERATING:
                _exchange(on=False)

    def __repr__(self) -> str:
        return "<scikit-learn's model selection runs on daskresample>"


def _stand_in(ours: Any) -> Any:
    """Under the library's name, so that a pickle names the library's function, and this block's end can tell it from
    one that the user took from ``compat``."""

    @wraps(ours.original)
    def function(*arguments: Any, **keywords: Any) -> Any:
        return (ours if ACCELERATING else ours.original)(*arguments, **keywords)

    vars(function)["original"] = ours.original
    return function


_STAND_INS = {name: _stand_in(ours) for name, ours in _FUNCTIONS.items()}


def _exchange(on: bool) -> None:
    for (owner, name), own in _LIBRARY_METHODS.items():
        ours = METHODS[owner, name]
        setattr(owner, name, wraps(own)(lambda *given, _ours=ours, **named: _ours(*given, **named)) if on else own)
    for module in list(sys.modules.values()):
        names = object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
        for name, stand_in in _STAND_INS.items():
            old, new = (stand_in.original, stand_in)[:: 1 if on else -1]
            if names.get(name) is old:
                names[name] = new
