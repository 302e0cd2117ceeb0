"""The values of each parameter of a grid, and the candidates that they make."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from daskresample.core.arguments import did_you_mean
from daskresample.core.rows import Array
from daskresample.evaluators.fast_clone import with_numbers

MAX_CANDIDATES = 100_000
# A label and a value for each parameter.
Point = tuple[tuple[str, Any], ...]


def quantiles_of(options: Any) -> Any:
    """A distribution's quantile function, under either of SciPy's names for it."""
    return getattr(options, "ppf", None) or getattr(options, "icdf", None)


def values_at(name: str, axis: Any, shares: Array) -> list[tuple[str, Any]]:
    """The labelled value at each of these shares of a list or a distribution."""
    if isinstance(axis, list):
        return [axis[at] for at in (shares * len(axis)).astype(int).tolist()]
    found = np.asarray(quantiles_of(axis)(shares), dtype=float)
    if found.shape != shares.shape or not np.isfinite(found).all():
        raise ValueError(f"The distribution for {name} did not give one finite number. Check its arguments.")
    if hasattr(axis, "pmf") and not (found % 1).any():
        return [(f"{name}={value}", value) for value in found.astype(int).tolist()]
    digits = 4 + max(0, int(math.log10(np.abs(found).max() / np.ptp(found)))) if np.ptp(found) else 6
    return [(f"{name}={value:.{digits}g}", value) for value in found.tolist()]


def check_names(caller: str, model: Any, values: Mapping[str, Any]) -> None:
    if isinstance(model, type) or not hasattr(model, "set_params"):
        raise TypeError(f"{caller} needs an estimator with set_params(). Got {model!r}. Pass one such as Ridge().")
    if not values:
        raise ValueError(f"{caller} needs at least one parameter. Add one, such as alpha=[10, 1, 0.1].")
    known = model.get_params()
    for name in values:
        if name not in known and not any(name.startswith(f"{other}__") for other in values):
            nested = " or ".join(repr(other) for other in known if other.endswith(f"__{name}"))
            raise ValueError(
                f"Each keyword must be a parameter of {type(model).__name__}. Got {name}."
                + (f" Did you mean {nested}?" if nested else did_you_mean(name, known) or " See model.get_params().")
            )


def candidates_at(model: Any, names: list[str], points: Iterable[Point]) -> dict[str, Any]:
    from sklearn.base import clone

    base, candidates = clone(model), {}
    for point in points:
        labels, chosen = zip(*point, strict=True)
        settings = dict(zip(names, chosen, strict=True))
        if (candidate := with_numbers(base, settings)) is None:
            candidate = clone(base).set_params(**clone(settings, safe=False))
        candidates[", ".join(labels)] = candidate
    return candidates


def labelled(name: str, options: Any) -> list[tuple[str, Any]]:
    """Each value with its label, which is short unless that would make two alike."""
    if isinstance(options, str | Mapping | set) or not isinstance(options, Iterable) or hasattr(options, "fit"):
        raise TypeError(f"Each parameter needs a list of values. Got {name}={options!r}. Put them in a list.")
    values = [v.item() if isinstance(v, np.generic) else v for v in itertools.islice(options, MAX_CANDIDATES + 1)]
    if not values:
        raise ValueError(f"Each parameter needs at least one value, and {name} has none.")
    labels = [f"{v:.6g}" if isinstance(v, float) else str(getattr(v, "__name__", v)) for v in values]
    if len(set(labels)) < len(labels):
        labels = [repr(value) for value in values]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"A parameter's values must differ. Got {name}={twice[0]} more than once. List it once.")
    return [(f"{name}={' '.join(label.split())}", value) for label, value in zip(labels, values, strict=True)]
