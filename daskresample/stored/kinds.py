"""The names under which results store the package's classes and functions.

A public name stands for itself. A private one has a kind here, which never changes. When the class moves or is renamed,
change only the right-hand side.
"""

from __future__ import annotations

import pickle
from importlib import import_module
from operator import attrgetter
from types import FunctionType
from typing import Any

_PACKAGE = "daskresample"
PUBLIC = frozenset(import_module(_PACKAGE).__all__)

KINDS = {
    # Records of a run.
    "failure": "core.errors:Failure",
    "mention": "core.errors:Mention",
    "message": "core.errors:Message",
    "decline": "core.errors:Decline",
    "worker_lost": "engine.backends.base:WorkerLost",
    "worker_silent": "engine.backends.base:WorkerSilent",
    "data_lost": "engine.backends.base:DataLost",
    "overdue": "engine.runtime.deadline:Overdue",
    "code": "stored.bytecode:read_code",
    "named_values": "stored.values:build",
    # Data and designs.
    "cache": "core.cache:Cache",
    "fit_params": "core.fit_params:FitParams",
    "sample": "core.sample:Sample",
    "reassignments": "schemes.arrangements:Reassignments",
    "swaps": "schemes.arrangements:Swaps",
    "pairings": "schemes.arrangements:Pairings",
    "block_resamples": "schemes.blocks:BlockResamples",
    "hash_design": "schemes.by_hash:HashDesign",
    "poisson_design": "schemes.by_hash:PoissonDesign",
    "summed_splits": "schemes.by_hash:SummedSplits",
    "deletions": "schemes.deletions:Deletions",
    "hashed_folds": "schemes.hash_folds:HashedFolds",
    "random_holdouts": "schemes.holdout:RandomHoldouts",
    "fixed_test": "schemes.holdout:FixedTest",
    "folds": "schemes.kfold:Folds",
    "each_row": "schemes.leave_one_out:EachRow",
    "each_group": "schemes.leave_one_out:EachGroup",
    "pairs": "schemes.leave_pair_out:Pairs",
    "listed_splits": "schemes.listed:ListedSplits",
    "simulations": "schemes.parametric:Simulations",
    "poisson_copies": "schemes.poisson:PoissonCopies",
    "crossed_copies": "schemes.poisson:CrossedCopies",
    "with_replacement": "schemes.resamples:WithReplacement",
    "new_errors": "schemes.residuals:NewErrors",
    "new_errors_test_weights": "schemes.residuals:NewErrors.test_weights",
    "origins": "schemes.rolling_origin:Origins",
    "layout": "schemes.splits:Layout",
    "training_sizes": "schemes.training_sizes:TrainingSizes",
    "one_size": "schemes.training_sizes:OneSize",
    "units": "schemes.units:Units",
    "units_totals": "schemes.units:Units.totals",
    # Statistics and models.
    "function_statistic": "evaluators.bound_statistics:FunctionStatistic",
    "builtin_statistic": "evaluators.bound_statistics:BuiltinStatistic",
    "sums_statistic": "evaluators.bound_statistics:SumsStatistic",
    "components": "evaluators.components:Components",
    "fitter": "evaluators.fitter:Fitter",
    "scores": "evaluators.fixed_scores:Scores",
    "encoder_folds": "evaluators.inner_folds:EncoderFolds",
    "function_of_totals": "collections.bootstrap:FunctionOfTotals",
    "parameters": "evaluators.parameters:Parameters",
    "first_fit": "evaluators.refit:FirstFit",
    "model_statistic": "evaluators.refit:ModelStatistic",
    "relabelled": "evaluators.relabelled:Relabelled",
    "relabelling": "evaluators.relabelling:Relabelling",
    "statsmodels_design": "evaluators.statsmodels.design:Design",
    "statsmodels_formula": "evaluators.statsmodels.formula:Formula",
    "statsmodels_regressor": "evaluators.statsmodels.estimators:StatsmodelsRegressor",
    "statsmodels_classifier": "evaluators.statsmodels.estimators:StatsmodelsClassifier",
    "on_results": "evaluators.statsmodels.estimators:OnResults",
    "from_results": "evaluators.statsmodels.estimators:FromResults",
    "two_samples": "evaluators.two_samples:TwoSamples",
    "with_group_sizes": "collections.group_sizes:WithGroupSizes",
    "replication": "planning.replication:Replication",
    "replication_acceleration": "planning.replication:Replication.acceleration",
    "replication_standard_errors": "planning.replication:Replication.standard_errors",
    "mean": "statistics.moments:Mean",
    "variance": "statistics.moments:Variance",
    "standard_deviation": "statistics.moments:StandardDeviation",
    "correlation": "statistics.moments:Correlation",
    "ratio": "statistics.moments:Ratio",
    "paired_difference": "statistics.moments:PairedDifference",
    "independent_difference": "statistics.moments:IndependentDifference",
    "output_shape": "statistics.output_shape:OutputShape",
    "quantile": "statistics.quantile:Quantile",
    "quantile_difference": "statistics.quantile:QuantileDifference",
    "from_sums": "statistics.sums:FromSums",
    # Metrics and held-out predictions.
    "summed_held_out": "evaluators.cells:SummedHeldOut",
    "at_time": "metrics.at_time:AtTime",
    "brier_at": "metrics.at_time:BrierAt",
    "cell_costs": "evaluators.thresholds:CellCosts",
    "call": "metrics.custom:_call",
    "filled": "metrics.custom:filled",
    "held_out": "metrics.held_out:HeldOut",
    "measure": "metrics.measure:Measure",
    "scored": "metrics.measure:Scored",
    "mean_loss_of_rows": "metrics.measure:_Mean",
    "one_class": "metrics.one_class:OneClass",
    "negated": "metrics.measure:_negated",
    "score_model": "metrics.scorers:_score_model",
    "score_stored": "metrics.scorers:_score_stored",
    "own_score": "metrics.scorers:own_score",
    "of_cells": "metrics.tallies:OfCells",
    "mean_loss": "metrics.tallies:MeanLoss",
    "second_moments": "metrics.tallies:SecondMoments",
    "confusion": "metrics.tallies:Confusion",
    "ranking": "metrics.tallies:Ranking",
    "first_column": "metrics.tallies:_first_column",
    # Intervals.
    "intervals": "intervals.replicates:Intervals",
    "expansion": "intervals.expansion:Expansion",
    "left_out": "inference.jackknife:LeftOut",
    "skewed_t": "intervals.shapes:SkewedT",
    "abc": "intervals.shapes:Abc",
    "validation_shapes": "intervals.of_validation:ValidationShapes",
    "rate": "intervals.rates:Rate",
    "sum_of_rates": "intervals.rates:SumOfRates",
    "paired_rates": "intervals.rates:PairedRates",
    "quantile_score": "intervals.rates:QuantileScore",
    "f1_score": "intervals.rates:F1Score",
    "auc_score": "intervals.rates:AucScore",
    "least_squares": "evaluators.least_squares:LeastSquares",
    "wild_draws": "intervals.wild:WildDraws",
    "wild_test": "intervals.wild:WildTest",
    "score_differences": "intervals.of_rates:ScoreDifferences",
    "described": "intervals.of_folds:Described",
    # Parts of results.
    "stability": "results.bootstrap_model:Stability",
    "subtract": "results.bootstrap_score:_subtract",
    "candidate_scores": "results.candidate_scores:CandidateScores",
    "partitioned_result": "results.partitions:PartitionedResult",
    "raced_scores": "results.raced_scores:RacedScores",
    "resampled": "intervals.resampled:Resampled",
    "assessment": "results.selection:Assessment",
    "subject": "results.subject:Subject",
}
# The formulas of metrics are stored under their own names.
_FORMULAS = ("metrics.labels", "metrics.probabilities", "metrics.regression", "metrics.survival")
KINDS |= {
    name: f"{module}:{name}"
    for module in _FORMULAS
    for name, value in vars(import_module(f"{_PACKAGE}.{module}")).items()
    if isinstance(value, FunctionType)
    and value.__module__.endswith(module)
    and not name.startswith("_")
    and name not in KINDS
}
_BY_PLACE = {f"{_PACKAGE}.{place}": kind for kind, place in KINDS.items()}


def kind_of(value: Any) -> str | None:
    """The kind of one of the package's classes or functions, or ``None`` if it has none."""
    module, name = str(value.__module__), value.__qualname__
    if not module.startswith(f"{_PACKAGE}."):
        return None
    return name if name in PUBLIC and find(name) is value else _BY_PLACE.get(f"{module}:{name}")


def find(kind: str) -> Any:
    """Today's class or function of this kind."""
    if kind in KINDS:
        module, name = KINDS[kind].split(":")
        return attrgetter(name)(import_module(f"{_PACKAGE}.{module}"))
    if kind not in PUBLIC:
        raise pickle.UnpicklingError(
            f"This result holds a {kind!r}, which this release of daskresample does not know. "
            "Open it with the release that stored it, or a later one."
        )
    return getattr(import_module(_PACKAGE), kind)
