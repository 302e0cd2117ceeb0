"""Paired comparison of models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from daskresample import collections
from daskresample.core.arguments import check_choice, check_seed, check_share
from daskresample.core.plan import Partial
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Column, Estimator, Metrics, Rows
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.inference.multiplicity import CORRECTIONS
from daskresample.planning.candidates import Candidates
from daskresample.planning.k_fold_check import k_fold_check
from daskresample.planning.own_data import own_data
from daskresample.results.comparison import ComparisonResult, check_test
from daskresample.results.cross_validation import RowLabels
from daskresample.schemes.hash_folds import HashFolds
from daskresample.schemes.kfold import KFold
from daskresample.schemes.rounds import Round

MAX_MODELS = 500
_REPEATED, _HASHED = KFold(10, repeats=5), HashFolds(10, repeats=5)


def compare(
    models: Mapping[Any, Estimator],
    X: Rows | None = None,
    y: Rows | None = None,
    *,
    cv: CV = _REPEATED,
    metric: Metrics | None = None,
    correction: str | None = "holm",
    level: float = 0.95,
    method: str = "auto",
    groups: Column | None = None,
    weights: ArrayLike | None = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ComparisonResult:
    """Test whether models differ in each metric, pair by pair, on the same folds.

    Folds share training rows, so a plain t-test of their scores rejects far too often. By default this is the
    corrected t-test (Nadeau and Bengio 2003; Bouckaert and Frank 2004), with a larger variance for classifiers. One
    round of k-fold, leave-one-out and one holdout get Wald's test of the paired losses (Bayle et al. 2020), or the
    folds' paired t for a metric such as AUC.
    A time-ordered design gets the test of Diebold and Mariano (1995), which allows for autocorrelation.

    ``X`` and ``y`` may be Dask frames or arrays, which are read a partition at a time. ``groups`` and ``weights`` may
    then name columns of ``X``. The manual's "Larger than memory" lists the models and options that apply.

    Args:
        models: From 2 to 500 models, by name. Models of statsmodels need no ``X`` and ``y``, and are compared on the
            rows that all of them have.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target. Without one, the metric is each model's own ``score``.
        cv: The folds, in any form that ``cross_validate`` takes. By default 10 folds, with 5 repeats.
        metric: One metric or several, as for ``cross_validate``. All are tested, and the first is the main one.
        correction: For the number of pairs: ``"holm"``, ``"bonferroni"``, ``"fdr"`` (Benjamini-Hochberg), or
            ``"none"``. With the first two, the intervals hold for all pairs at once.
        level: The intervals' confidence level.
        method: ``"auto"``, or ``"corrected_t"`` for that test as published, on any k-fold or repeated holdouts.
        groups: A label per row. A group's rows stay together, and count as one unit in the tests.
        weights: A sampling weight per row. They reach the scores and the final step's fit.
        fit_weights: ``False`` keeps the weights from the fit.
        seed: Fixes the folds, and any ``random_state`` that is ``None``. ``None`` picks a fresh one.
        engine: Where and how to run.
        lazy: Whether to return a ``dask.delayed.Delayed`` of the result, and fit nothing yet.

    Returns:
        Each model's own ``estimates``, the main metric's differences in ``table``, and every metric's in ``tables``.

    Raises:
        ValueError: If there are too few or too many models, or fewer than two have a score.
        TypeError: If ``models`` is not a dict of estimators.
        DrawError: If a fit fails, unless the engine skips failures.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> models = {"light": Ridge(0.1), "heavy": Ridge(10)}
        >>> result = dr.compare(models, *load_diabetes(return_X_y=True), metric=["mse", "mae"])
        >>> bool(result.tables["mae"].loc[("light", "heavy"), "pvalue"] < 0.001)
        True
    """
    chosen = check_choice("correction", "none" if correction is None else correction, CORRECTIONS)
    level, seed = check_share("level", level), check_seed(seed)
    method = check_choice("method", method, ("auto", "corrected_t"))
    if isinstance(models, Mapping) and len(models) > MAX_MODELS:
        raise ValueError(f"compare takes at most {MAX_MODELS} models. Got {len(models):,}. Use select to choose.")
    if own := own_data(models, X, y, several=True):
        models, X, y, (groups, weights) = own.models, own.X, own.y, own.columns(groups=groups, weights=weights)
    if data := collections.of(X, y, groups, weights):
        options, cv = collections.Options(metric, fit_weights, seed, engine, lazy), _HASHED if cv is _REPEATED else cv
        return collections.compare(models, data, options, cv, chosen, level, method)
    sample = check_sample(X, y, groups=groups, weights=weights)
    task = Candidates(models, sample, metric, groups, fit_weights, seed, argument="models", least=2)
    splits, design = task.bind(cv)
    check_test(method, splits.kind, splits.n_draws, splits.label)
    plan = task.plan([Round(splits)], [design])

    def finish(merged: list[Partial], run: Run) -> ComparisonResult:
        candidate_scores = task.candidate_scores(plan, task.unpack(merged[0]))
        candidate_scores.require(2)
        candidate_scores.warn_of_marks()
        k_fold = k_fold_check(task, candidate_scores.held if splits.leaves_one_out else {}, engine, lazy)
        return ComparisonResult(
            candidate_scores, chosen, level, run, k_fold, method, task.subject, RowLabels.of(sample, groups)
        )

    return execute([plan], finish, engine, lazy)
