"""Which of many features go with the target."""

from __future__ import annotations

import numpy as np

from daskresample.core.arguments import check_choice, check_seed, check_share
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import refuse_crossed_groups
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.evaluators.association import ScreenedFeatures, block_means
from daskresample.evaluators.exceedances import Exceedances
from daskresample.planning.screening import numeric_features, numeric_targets
from daskresample.reducers import SUM
from daskresample.results.screen import CONTROLS, ScreenResult
from daskresample.results.subject import Subject
from daskresample.schemes.permutations import Permutations, constant_by_group, read_permute


def screen(
    X: Rows,
    y: Rows,
    *,
    permutations: int = 10_000,
    control: str = "fwer",
    alpha: float = 0.05,
    permute: str = "auto",
    groups: Rows | None = None,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ScreenResult:
    """Test every feature for an association with ``y``, allowing for how many there are.

    The statistic is the two-sample t for two classes, the t of the correlation for numbers, and the one-way F
    for more classes. Tests are two-sided. Memory does not grow with ``permutations``.

    Args:
        X: Numeric features: an array, a pandas or Polars frame, or a sparse matrix.
        y: One column. Text, booleans and pandas categories are classes; numbers and durations are numbers.
        permutations: How many shuffles of ``y``.
        control: ``"fwer"`` bounds the chance of any false discovery, by step-down max-T (Westfall and Young 1993,
            "Resampling-based multiple testing"). ``"fdr"`` bounds their expected share (Benjamini and Hochberg
            1995, "Controlling the false discovery rate").
        alpha: That bound.
        permute: With groups, ``"between"`` has whole groups trade targets, and tests the groups' means if each
            has one target. ``"within"`` shuffles, and measures the association, inside groups. ``"auto"`` is the
            first where ``y`` is constant in each group.
        groups: A label per row, for rows that are not independent.
        seed: Fixes the shuffles. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and compute nothing yet.

    Returns:
        A ``table`` of each feature's statistic and p-values, and the ``discoveries``.

    Raises:
        ValueError: If a value is missing, ``y`` is not one column, or the rows or groups are too few.
        TypeError: If a feature is not numeric.

    Examples:
        >>> import numpy as np
        >>> import daskresample as dr
        >>> X = np.random.default_rng(0).normal(size=(60, 20))
        >>> list(dr.screen(X, X[:, 3] > 0, permutations=499).discoveries)
        [3]
    """
    check_choice("control", control, CONTROLS)
    alpha, seed = check_share("alpha", alpha, 0.05), check_seed(seed)
    if y is None:
        raise ValueError("screen tests features against a target. Got y=None. Pass y.")
    sample = check_sample(X, y, groups=groups)
    refuse_crossed_groups(sample.groups, groups)
    values, names = numeric_features(sample.X)
    targets, groups = numeric_targets(sample), sample.groups
    mode = read_permute(permute, sample.target, groups)
    if groups is not None and constant_by_group(targets, groups):
        values, targets, groups = block_means(values, groups), targets[np.unique(groups, return_index=True)[1]], None
    blocks = groups if groups is not None and mode == "within" else np.zeros(len(targets), dtype=np.intp)
    if len(targets) - int(blocks.max()) - 1 - targets.shape[1] < 1:
        raise ValueError(
            f"The statistics need more rows or groups than the means they fit. Got {len(targets)}. Pass more data."
        )
    features = ScreenedFeatures(values, targets, blocks)
    scheme = Permutations(permutations, len(targets), groups, "rows" if groups is None else mode, seed)
    identity = {"procedure": "screen", "X": values, "y": targets, "groups": groups, "permute": mode}
    plan = Plan(features, scheme, Exceedances((*values.shape, targets.shape[1])), SUM, seed, identity)

    def finish(partials: list[Partial], run: Run) -> ScreenResult:
        return ScreenResult(features, names, partials[0], control, alpha, mode, run, Subject.of([], sample))

    return execute([plan], finish, engine, lazy)
