"""Answers scikit-learn's tasks from the package's solvers, where the tasks would give the same.

A candidate with anything unusual, a failed fit or score included, is left to its tasks, which meet that in
scikit-learn's own way.
"""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier

from daskresample.compat.arguments import Settings
from daskresample.compat.fit_list import Fits
from daskresample.compat.scorers import default_scorer, quick_scorer
from daskresample.core.errors import Decline, DrawError
from daskresample.core.plan import Batch, Evaluator, Partial, Plan
from daskresample.core.sample import Sample, check_sample
from daskresample.core.sklearn_adapter import calls_own_score, named_scorers, scorer_parts
from daskresample.engine.graph.nodes import Job, choose_shortcuts
from daskresample.engine.runtime.captured_warnings import capture_warnings, reissue_warnings
from daskresample.evaluators.candidates import CandidateGroup, by_candidate
from daskresample.evaluators.fast_clone import clone_fitter
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import METHODS, Measure
from daskresample.metrics.scorers import from_scorer, from_scorer_name
from daskresample.metrics.table import METRICS
from daskresample.planning.model_task import fold_plan
from daskresample.shortcuts.dispatch import solved
from daskresample.shortcuts.evaluators.candidates import solved_candidates
from daskresample.shortcuts.registry import CONTAINERS, MODELS, recognise

# Over many folds, these are scored for all at once, by the package's own version of the metric.
_MANY_FOLDS = 100
_OWN_MEASURES = {
    (metrics.accuracy_score, 1): METRICS["accuracy"],
    (metrics.mean_absolute_error, -1): from_scorer_name("neg_mean_absolute_error"),
    (metrics.mean_squared_error, -1): from_scorer_name("neg_mean_squared_error"),
    (metrics.root_mean_squared_error, -1): from_scorer_name("neg_root_mean_squared_error"),
}


def solved_results(fits: Fits, settings: Settings) -> tuple[dict[int, list[Any]], dict[int, str]]:
    """For the candidates that solvers serve, what the task of each split would return. For others, why not."""
    options, began = fits.options, time.perf_counter()
    reasons: dict[int, str] = {}
    try:
        sample = _sample(fits, settings)
        evaluators, measures = _evaluators(fits, sample, reasons)
        partials = _partials(fits, settings, sample, evaluators, reasons)
    except Decline as reason:
        return {}, dict.fromkeys(range(len(fits.models)), str(reason)) | reasons
    seconds, results = (time.perf_counter() - began) / len(partials) / fits.splits.n_draws, {}
    for at, partial in partials.items():
        try:
            held = evaluators[at].held_out(partial, sample)
            if evaluators[at].responses != ("label",) and _holds_out_a_class(held):
                raise Decline("a training set lacks a class")
            if "method" in options:
                results[at] = np.split(held.responses[evaluators[at].responses[0]], np.cumsum(held.sizes)[:-1])
            else:
                results[at] = _scores(held, partial.get("train_scores"), measures[at], options, seconds)
        except Decline as reason:
            reasons[at] = str(reason)
    return results, reasons


def _sample(fits: Fits, settings: Settings) -> Sample:
    options = fits.options
    if not settings.engine.shortcuts:
        raise Decline("shortcuts are off")
    if not any(type(final_step(model)).__name__ in {*MODELS, *CONTAINERS} for model in fits.models):
        raise Decline(f"no shortcut is known for {type(final_step(fits.models[0])).__name__}")
    if options.get("verbose", 0) > 1 or any(map(options.get, ("fit_params", "score_params", "return_estimator"))):
        raise Decline("the call has params, or asks to see each fit")
    nullable = hasattr(getattr(fits.y, "dtype", None), "numpy_dtype")
    if fits.scores_changed_rows or (nullable and "method" in options):
        raise Decline("the library would change the rows, or the target's type")
    if not fits.splits.complement or np.ndim(fits.y) != 1:
        raise Decline("the training sets leave out rows, or the target is not one column")
    try:
        sample = check_sample(fits.X, y := np.asarray(fits.y))
    except (TypeError, ValueError) as error:
        raise Decline(str(error)) from error
    if sample.target.dtype != y.dtype:
        raise Decline("the target's type is not one that shortcuts give")
    return sample


def _evaluators(fits: Fits, sample: Sample, reasons: dict[int, str]) -> tuple[dict[int, FitPredict], dict[int, Any]]:
    """The plain evaluator of each candidate that may have a solver, and its measures by name."""
    options, evaluators, measures, fitter = fits.options, {}, {}, None
    scorers = {} if "method" in options else named_scorers(options["scorer"]) or {"score": options["scorer"]}
    for at, model in enumerate(fits.models):
        try:
            last = final_step(model)
            recognise(last, {**MODELS, **CONTAINERS})
            if hasattr(last, "splitter") and (last.random_state is None or fits.splits.kind != "loo"):
                raise Decline("a tree's solver needs a random_state, and leave-one-out")
            if hasattr(last, "cache_size") and fits.splits.kind == "loo":
                raise Decline("leave-one-out of a support vector machine is only as near as its own tolerance")
            fitter = (fitter and clone_fitter(fitter, model)) or Fitter(model, sample)
            own = measures[at] = {name: measure_of(one, model, fits.splits.n_draws) for name, one in scorers.items()}
            wanted: set[str] = {one.response for one in own.values()}
            wanted = wanted or {response for response, name in METHODS.items() if name == options["method"]}
            if not wanted or not wanted <= set(fitter.responses):
                raise Decline("the response is not one that shortcuts give")
            on_train = tuple(own.values()) if options.get("return_train_score") else ()
            evaluators[at] = FitPredict(
                fitter, 0, tuple(name for name in fitter.responses if name in wanted), (), on_train
            )
        except (Decline, TypeError, ValueError) as reason:
            reasons[at] = str(reason)
    if not evaluators:
        raise Decline("no candidate has a solver")
    return evaluators, measures


def measure_of(scorer: Any, estimator: Any, n_folds: int) -> Measure:
    """The measure that gives a scorer's value from stored predictions."""
    if calls_own_score(scorer):
        scorer = default_scorer(estimator)
    if (parts := scorer_parts(scorer)) is None:
        raise Decline("the scorer is the user's own")
    measure = from_scorer(quick_scorer(scorer, alone=False))
    own = _OWN_MEASURES.get((parts.function, parts.sign)) if n_folds > _MANY_FOLDS else None
    suits = own is not None and (own.task == "classification") == is_classifier(final_step(estimator))
    if own and suits and measure.response == "label" and not parts.kwargs:
        measure = own
    usable = [response for response in measure.responses if hasattr(estimator, METHODS.get(response, ""))]
    if not usable or not getattr(parts.function, "__module__", "").startswith("sklearn.metrics"):
        raise Decline("the scorer is the user's own, or the model lacks its response")
    return replace(measure, responses=(usable[0],))


@dataclass(frozen=True)
class _Solved(Evaluator):
    """A draw is one fold of all the candidates that solvers serve."""

    group: CandidateGroup

    threaded = property(lambda self: self.group.threaded)
    seconds = property(lambda self: self.group.seconds and self.group.seconds * len(self.group.members))
    stride = property(lambda self: self.group.stride)
    max_batch = property(lambda self: self.group.max_batch)

    def evaluate(self, data: Sample, scheme: Any, batch: Batch) -> Partial:
        found = self.group.evaluate(data, scheme, dict.fromkeys(self.group.members, batch))
        return {f"{member}/{name}": values for member, own in found.items() for name, values in own.items()}


def _partials(
    fits: Fits, settings: Settings, sample: Sample, evaluators: Mapping[int, FitPredict], reasons: dict[int, str]
) -> dict[int, Partial]:
    """The held-out predictions of the candidates that solvers serve."""
    numbers, plains = list(evaluators), list(evaluators.values())

    def accelerate(plan: Plan) -> Plan:
        if len(fits.models) == 1:
            evaluator = solved(plan)
            return replace(plan, evaluator=evaluator, shortcut=evaluator.answers.name)
        declined: dict[int, str] = {}
        group = solved_candidates(plains, sample, fits.splits, declined)
        reasons.update({numbers[member]: reason for member, reason in declined.items()})
        if group is None:
            raise Decline("no candidate has a solver")
        return replace(plan, evaluator=_Solved(group), shortcut=group.shortcut)

    plan = fold_plan(plains[0], sample, fits.splits, {"cv": fits.cv()})
    job = choose_shortcuts(Job((replace(plan, accelerate=accelerate),)), allowed=True)
    if (chosen := job.plans[0]).shortcut is None:
        raise Decline(chosen.declined)
    identity, group = dict(plan.identity), getattr(chosen.evaluator, "group", None)
    if group is not None:
        identity["solved"] = {member: plains[member].identity() for member in group.members}
    with capture_warnings() as caught:
        try:
            merged = settings.run(replace(chosen, identity=identity))
        except (DrawError, Warning) as error:
            raise Decline(str(error)) from error
    if caught or job.captured:
        raise Decline("a fit warned")
    partials = [merged] if group is None else by_candidate(merged, len(plains))
    return {at: partial for at, partial in zip(numbers, partials, strict=True) if partial}


def _scores(held: HeldOut, on_train: Any, measures: Mapping[str, Measure], options: Any, seconds: float) -> list[Any]:
    """The results of ``_fit_and_score``. The times are the whole run's, shared equally."""
    began, scores = time.perf_counter(), None
    with capture_warnings() as caught, suppress(Exception):
        scores = np.column_stack([held.fold_scores(measure) for measure in measures.values()]).astype(float)
    sides: dict[str, Any] = {"test_scores": scores} | ({} if on_train is None else {"train_scores": on_train})
    if scores is None or any(np.isnan(values).any() for values in sides.values()):
        raise Decline("a score failed")  # scikit-learn says why.
    try:
        reissue_warnings(caught)
    except Warning as error:  # A warning that is an error fails its own fold, in the tasks.
        raise Decline(str(error)) from error
    common: dict[str, Any] = {"fit_error": None}
    if options.get("return_times"):
        common |= {"fit_time": seconds, "score_time": (time.perf_counter() - began) / len(scores)}
    sized, several = options.get("return_n_test_samples"), named_scorers(options["scorer"]) is not None
    results = [common | ({"n_test_samples": size} if sized else {}) for size in held.sizes.tolist()]
    for side, values in sides.items():
        for result, row in zip(results, values.tolist(), strict=True):
            result[side] = dict(zip(measures, row, strict=True)) if several else row[0]
    return results


def _holds_out_a_class(held: HeldOut) -> bool:
    assert held.target is not None
    _, codes, totals = np.unique(held.target, return_inverse=True, return_counts=True)
    cells = np.repeat(held.folds, held.sizes) * len(totals) + codes[held.rows]
    found, counts = np.unique(cells, return_counts=True)
    return bool((counts >= totals[found % len(totals)]).any())
