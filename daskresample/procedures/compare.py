"""Paired comparison of models."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from daskresample.core.arguments import check_choice, check_seed, check_share
from daskresample.core.plan import Partial
from daskresample.core.rows import warn_of_crossed_groups
from daskresample.core.run import Run
from daskresample.core.sample import check_sample
from daskresample.engine.execute import execute
from daskresample.engine.settings import Engine
from daskresample.inference.multiplicity import CORRECTIONS
from daskresample.procedures.candidates import Candidates
from daskresample.results.comparison import ComparisonResult
from daskresample.results.cv_intervals import refuse_time_order
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.kfold import KFold
from daskresample.schemes.rounds import Round

MAX_MODELS = 500
_REPEATED = KFold(10, repeats=5)


def compare(
    models: Mapping[Any, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any = _REPEATED,
    metric: Any = None,
    correction: str | None = "holm",
    level: float = 0.95,
    groups: Any = None,
    weights: Any = None,
    fit_weights: bool = True,
    seed: int | None = 0,
    engine: Engine | None = None,
    lazy: bool = False,
) -> ComparisonResult:
    """Test whether models differ in the main metric, pair by pair, on the same folds.

    Folds share training rows, so a plain t-test of their scores rejects far too often. This is the corrected
    t-test (Nadeau and Bengio 2003, "Inference for the generalization error"; Bouckaert and Frank 2004 for
    repeated k-fold). Under leave-one-out or one holdout it is Wald's test of the paired losses (Bayle et al. 2020).
    The other arguments are those of ``cross_validate``.

    Args:
        models: At least two models, by name.
        correction: For the number of pairs: ``"holm"``, ``"bonferroni"``, ``"fdr"`` (Benjamini-Hochberg), or
            ``"none"``. With the first two, the intervals hold for all pairs at once.
        level: The intervals' confidence level.
    """
    chosen = check_choice("correction", "none" if correction is None else correction, CORRECTIONS)
    level, seed = check_share("level", level), check_seed(seed)
    if isinstance(models, Mapping) and len(models) > MAX_MODELS:
        raise ValueError(f"compare takes at most {MAX_MODELS} models. Got {len(models):,}. Use select to choose.")
    sample = check_sample(X, y, groups=groups, weights=weights)
    warn_of_crossed_groups(sample.groups, groups)
    field = Candidates("models", models, 2, sample, metric, fit_weights, seed)
    splits, design = bind_cv(cv, sample, field.classifying, seed, groups)
    field.check_design(splits)
    refuse_time_order(splits, "A test of a difference", "Compare the .scores of cross_validate, in time order.")
    plan = field.plan([Round(splits)], [design])

    def finish(merged: list[Partial], run: Run) -> ComparisonResult:
        candidate_scores = field.candidate_scores(plan, field.unpack(merged[0]))
        candidate_scores.require(2)
        candidate_scores.warn_of_marks()
        return ComparisonResult(candidate_scores, chosen, level, run)

    result: ComparisonResult = execute([plan], finish, engine, lazy)
    return result
