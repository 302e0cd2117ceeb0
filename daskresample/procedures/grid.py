"""Candidates from a grid of parameter values, or from random ones."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from daskresample.core.arguments import check_count, check_seed, did_you_mean
from daskresample.core.rows import Array
from daskresample.core.stream import Purpose, draw_key, subkey, uniforms
from daskresample.core.types import Distribution, Estimator
from daskresample.evaluators.fast_clone import with_numbers

MAX_CANDIDATES = 100_000
# Random points are drawn a block at a time, and up to so many times as many as are wanted, since some repeat.
_BLOCK, _TRIES = 256, 30

# A label and a value for each parameter.
Point = tuple[tuple[str, Any], ...]


def grid(model: Estimator, /, **values: Iterable[object]) -> dict[str, Estimator]:
    """Make a candidate for each combination of parameter values, named like ``"alpha=0.1, solver=svd"``.

    Candidates keep the order of the values, and the last parameter changes fastest. ``select`` takes earlier
    candidates to be simpler, so list strong penalties and many neighbours first.

    Args:
        model: A scikit-learn estimator. It is not changed.
        **values: The values of each parameter. A pipeline's are named ``step__parameter``.

    Returns:
        The candidates by name, for ``select``, ``compare`` or ``permutation_test``.

    Raises:
        TypeError: If the model is no estimator, or some values are no list.
        ValueError: If a keyword is no parameter, a value repeats, or there are over 100,000 candidates.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.linear_model import Ridge
        >>> dr.grid(Ridge(), alpha=[10, 0.1])
        {'alpha=10': Ridge(alpha=10), 'alpha=0.1': Ridge(alpha=0.1)}
    """
    _check_names("grid", model, values)
    axes = [_labelled(name, options) for name, options in values.items()]
    if (count := math.prod(map(len, axes))) > MAX_CANDIDATES:
        raise ValueError(f"A grid can have at most {MAX_CANDIDATES:,} candidates. Got {count:,}. Use fewer values.")
    return _candidates(model, list(values), itertools.product(*axes))


def random_grid(
    model: Estimator, /, n: int, *, seed: int | None = 0, **values: Iterable[object] | Distribution
) -> dict[str, Estimator]:
    """Make ``n`` different candidates whose parameters are drawn at random, named as by ``grid``.

    There are fewer only if the values allow no more. A larger ``n`` keeps the candidates of a smaller one.

    Args:
        model: A scikit-learn estimator. It is not changed.
        n: How many candidates.
        seed: Fixes the draws. ``None`` picks a fresh one.
        **values: For each parameter, a list to pick from, or a SciPy distribution such as ``loguniform(0.01, 1)``.

    Returns:
        The candidates by name. Their order is random, so it says nothing of which are simpler.

    Raises:
        TypeError: If the model is no estimator, or some values are neither a list nor a distribution.
        ValueError: If a keyword is no parameter, a value repeats, or ``n`` is not from 1 to 100,000.

    Examples:
        >>> import daskresample as dr
        >>> from scipy.stats import loguniform
        >>> from sklearn.linear_model import Ridge
        >>> len(dr.random_grid(Ridge(), 20, alpha=loguniform(0.01, 100), fit_intercept=[True, False]))
        20
    """
    _check_names("random_grid", model, values)
    n, seed = check_count("n", n, most=MAX_CANDIDATES), check_seed(seed)
    axes = {name: own if _quantiles_of(own) else _labelled(name, own) for name, own in values.items()}
    n = min(n, math.prod(len(own) if isinstance(own, list) else n for own in axes.values()))
    points: dict[tuple[str, ...], Point] = {}
    for block in range(_TRIES * -(-n // _BLOCK)):
        key = draw_key(seed, Purpose.MODEL, block)
        drawn = [_drawn(name, own, uniforms(subkey(key, at), _BLOCK)) for at, (name, own) in enumerate(axes.items())]
        for point in zip(*drawn, strict=True):
            points.setdefault(tuple(label for label, _ in point), point)
        if len(points) >= n:
            break
    return _candidates(model, list(values), itertools.islice(points.values(), n))


def _quantiles_of(options: Any) -> Any:
    """A distribution's quantile function, under either of SciPy's names for it."""
    return getattr(options, "ppf", None) or getattr(options, "icdf", None)


def _drawn(name: str, axis: Any, shares: Array) -> list[tuple[str, Any]]:
    """The labelled value at each of these shares of a list or a distribution."""
    if isinstance(axis, list):
        return [axis[at] for at in (shares * len(axis)).astype(int).tolist()]
    found = np.asarray(_quantiles_of(axis)(shares), dtype=float)
    if found.shape != shares.shape or not np.isfinite(found).all():
        raise ValueError(f"The distribution for {name} did not give one finite number. Check its arguments.")
    if hasattr(axis, "pmf") and not (found % 1).any():
        return [(f"{name}={value}", value) for value in found.astype(int).tolist()]
    digits = 4 + max(0, int(math.log10(np.abs(found).max() / np.ptp(found)))) if np.ptp(found) else 6
    return [(f"{name}={value:.{digits}g}", value) for value in found.tolist()]


def _check_names(caller: str, model: Any, values: Mapping[str, Any]) -> None:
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


def _candidates(model: Any, names: list[str], points: Iterable[Point]) -> dict[str, Any]:
    from sklearn.base import clone

    base, candidates = clone(model), {}
    for point in points:
        labels, chosen = zip(*point, strict=True)
        settings = dict(zip(names, chosen, strict=True))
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
        raise ValueError(f"Each parameter needs at least one value, and {name} has none.")
    labels = [f"{v:.6g}" if isinstance(v, float) else str(getattr(v, "__name__", v)) for v in values]
    if len(set(labels)) < len(labels):
        labels = [repr(value) for value in values]
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise ValueError(f"A parameter's values must differ. Got {name}={twice[0]} more than once. List it once.")
    return [(f"{name}={' '.join(label.split())}", value) for label, value in zip(labels, values, strict=True)]
