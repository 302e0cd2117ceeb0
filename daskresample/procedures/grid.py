"""Candidates from a grid of parameter values, or from random ones."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from daskresample.core.arguments import check_count, check_seed
from daskresample.core.stream import Purpose, draw_key, subkey, uniforms
from daskresample.core.types import Distribution, Estimator
from daskresample.planning.axes import (
    MAX_CANDIDATES,
    Point,
    candidates_at,
    check_names,
    labelled,
    quantiles_of,
    values_at,
)

# Random points are drawn a block at a time, and up to so many times as many as are wanted, since some repeat.
_BLOCK, _TRIES = 256, 30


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
    check_names("grid", model, values)
    axes = [labelled(name, options) for name, options in values.items()]
    if (count := math.prod(map(len, axes))) > MAX_CANDIDATES:
        raise ValueError(f"A grid can have at most {MAX_CANDIDATES:,} candidates. Got {count:,}. Use fewer values.")
    return candidates_at(model, list(values), itertools.product(*axes))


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
    check_names("random_grid", model, values)
    n, seed = check_count("n", n, most=MAX_CANDIDATES), check_seed(seed)
    axes = {name: own if quantiles_of(own) else labelled(name, own) for name, own in values.items()}
    n = min(n, math.prod(len(own) if isinstance(own, list) else n for own in axes.values()))
    points: dict[tuple[str, ...], Point] = {}
    for block in range(_TRIES * -(-n // _BLOCK)):
        key = draw_key(seed, Purpose.MODEL, block)
        drawn = [values_at(name, own, uniforms(subkey(key, at), _BLOCK)) for at, (name, own) in enumerate(axes.items())]
        for point in zip(*drawn, strict=True):
            points.setdefault(tuple(label for label, _ in point), point)
        if len(points) >= n:
            break
    return candidates_at(model, list(values), itertools.islice(points.values(), n))
