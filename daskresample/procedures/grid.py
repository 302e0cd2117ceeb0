"""Candidates from a grid of parameter values."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from daskresample.core.arguments import did_you_mean
from daskresample.evaluators.fast_clone import with_numbers

MAX_CANDIDATES = 100_000


def grid(model: Any, /, **values: Any) -> dict[str, Any]:
    """Make a candidate for each combination of parameter values, named like ``"alpha=0.1, solver=svd"``.

    Candidates keep the order of the values, and the last parameter changes fastest. ``select`` takes earlier
    candidates to be simpler, so list strong penalties and many neighbours first.

    Args:
        model: A scikit-learn estimator. It is not changed.
        values: The values of each parameter. A pipeline's are named ``step__parameter``.
    """
    from sklearn.base import clone

    if isinstance(model, type) or not hasattr(model, "set_params"):
        raise TypeError(f"grid needs an estimator with set_params(). Got {model!r}. Pass one such as Ridge().")
    if not values:
        raise ValueError("grid needs at least one parameter. Got none. Try grid(Ridge(), alpha=[10, 1, 0.1]).")
    known = model.get_params()
    for name in values:
        if name not in known and not any(name.startswith(f"{other}__") for other in values):
            nested = " or ".join(repr(other) for other in known if other.endswith(f"__{name}"))
            raise ValueError(
                f"Each keyword must be a parameter of {type(model).__name__}. Got {name}."
                + (f" Did you mean {nested}?" if nested else did_you_mean(name, known) or " See model.get_params().")
            )
    axes = [_labelled(name, options) for name, options in values.items()]
    if (count := math.prod(map(len, axes))) > MAX_CANDIDATES:
        raise ValueError(f"A grid can have at most {MAX_CANDIDATES:,} candidates. Got {count:,}. Use fewer values.")
    base, candidates = clone(model), {}
    for point in itertools.product(*axes):
        labels, chosen = zip(*point, strict=True)
        settings = dict(zip(values, chosen, strict=True))
        if (candidate := with_numbers(base, settings)) is None:
            candidate = clone(base).set_params(**clone(settings, safe=False))
        candidates[", ".join(labels)] = candidate
    return candidates


def _labelled(name: str, options: Any) -> list[tuple[str, Any]]:
    """Each value with its label, which is short unless that would make two alike."""
    if isinstance(options, str | Mapping | set) or not isinstance(options, Iterable) or hasattr(options, "fit"):
        raise TypeError(f"Each parameter needs a list of values. Got {name}={options!r}. Put them in a list.")
    values = [v.item() if isinstance(v, np.generic) else v for v in itertools.islice(options, MAX_CANDIDATES + 1)]
    if not values:
        raise ValueError(f"Each parameter needs at least one value. Got none for {name}. List some.")
    labels = [f"{v:.6g}" if isinstance(v, float) else str(getattr(v, "__name__", v)) for v in values]
    if len(set(labels)) < len(labels):
        labels = [repr(value) for value in values]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"A parameter's values must differ. Got {name}={twice[0]} more than once. List it once.")
    return [(f"{name}={' '.join(label.split())}", value) for label, value in zip(labels, values, strict=True)]
