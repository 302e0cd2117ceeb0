"""Gives models without a seed the numbers that they would draw from NumPy's generator, were they fitted in turn.

After ``np.random.seed``, scikit-learn's results depend on the order of its fits. Where each fit's draws can be
foreseen, it gets a copy of the generator as it would have found it, and the fits can then run in any order.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from daskresample.core.errors import Decline
from daskresample.core.rows import library_of
from daskresample.core.sklearn_adapter import validate_params
from daskresample.evaluators.model_parts import draws_from_numpy, final_step, parts_of
from daskresample.shortcuts.fits.trees.growers import LARGEST_SEED
from daskresample.shortcuts.registry import QUICK, recognise

State = Any  # As np.random.get_state gives it.
_ALWAYS_DRAWING = ("GraphicalLasso", "GraphicalLassoCV", "Isomap", "SGDOneClassSVM")  # No random_state stops them.


def follows_global_seed(*parts: Any) -> bool:
    """Whether ``np.random.seed`` was called, and these models or splitters draw from that generator."""
    return is_seeded() and any(_draws(part) for part, _ in parts_of(parts))


def _draws(part: Any) -> bool:
    """Coordinate descent takes a seed even where it has no use for one. In a seeded script, what follows shows that."""
    descends = hasattr(part, "selection") and getattr(part, "random_state", 0) is None
    idly = (descends or type(part).__name__ in _ALWAYS_DRAWING) and library_of(part) == "sklearn" and is_seeded()
    return idly or draws_from_numpy(part)


def is_seeded() -> bool:
    """Whether ``np.random.seed`` was called."""
    return np.random.get_bit_generator().seed_seq is None  # type: ignore[attr-defined]


def seeds_each_clone(value: Any) -> bool:
    """Whether a model holds one of XGBoost's with a generator, which gives a new seed at each look at its settings."""
    if type(value) in (list, tuple):
        return any(map(seeds_each_clone, value))
    if library_of(value) == "xgboost":
        return isinstance(getattr(value, "random_state", None), np.random.RandomState | np.random.Generator)
    wraps = library_of(value) in ("sklearn", "imblearn") and hasattr(value, "fit") and not isinstance(value, type)
    return wraps and seeds_each_clone([part for name, part in vars(value).items() if name == name.strip("_")])


def seeds_drawn(model: Any, y: Any) -> int | None:
    """How many seeds a fit takes from the generator, or ``None`` if that cannot be foreseen."""
    drawing, last = [part for part, _ in parts_of(model) if _draws(part)], final_step(model)
    if not drawing:
        return 0
    if len(drawing) > 1 or drawing[0] is not last:
        return None
    if type(last).__name__ in ("Lasso", "ElasticNet"):
        return int(np.prod(np.shape(y)[1:]))
    try:
        known = recognise(last, QUICK)
        validate_params(last)
    except Decline:
        return None
    except ValueError:
        return 0
    if known.name == "network":  # It shuffles in each epoch, and may stop early.
        return None
    if known.name != "boosting":
        return int(getattr(last, "n_estimators", 1))
    if hasattr(last, "max_bins"):  # Histogram boosting seeds two generators of its own.
        return 2
    if getattr(last, "subsample", 0) != 1 or last.n_iter_no_change is not None:
        return None
    classes = len(set(np.ravel(y).tolist())) if is_classifier(last) else 1
    return int(last.n_estimators) * (classes if classes > 2 else 1)


def set_aside(seeds: int) -> tuple[State, State]:
    """Take a fit's draws from the generator. Returns its state before and after."""
    before = np.random.get_state()
    np.random.randint(LARGEST_SEED, size=seeds)
    return before, np.random.get_state()


@contextmanager
def drawing_from(model: Any, states: tuple[State, State], wrong: list[bool]) -> Iterator[None]:
    """Within the block the model draws from a generator in the first state. If it does not leave that in the second,
    ``wrong`` gets an entry."""
    last = final_step(model)
    generator: Any = np.random.RandomState(0)
    generator.set_state(states[0])
    last.random_state = generator
    try:
        yield
    finally:
        last.random_state = None
        if not all(map(np.array_equal, generator.get_state()[1:3], states[1][1:3])):
            wrong.append(True)
