"""Answers a call from the package's exact shortcuts, where scikit-learn would give the same.

Whatever is unusual, a failed fit or score included, raises ``Decline``. The refits then meet it in
scikit-learn's own way.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import ClassifierMixin, RegressorMixin

from daskresample.compat.refits import Call
from daskresample.core.errors import Decline, DrawError
from daskresample.core.plan import Plan
from daskresample.core.rows import Array, library_of
from daskresample.core.sample import check_sample
from daskresample.core.sklearn_adapter import calls_own_score, named_scorers, scorer_parts
from daskresample.engine.graph.nodes import Job, choose_shortcuts
from daskresample.engine.runtime.captured_warnings import capture_warnings, reissue_warnings
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step, parts_of
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import METHODS, Measure
from daskresample.metrics.scorers import from_scorer, from_scorer_name
from daskresample.metrics.table import METRICS
from daskresample.planning.model_task import fold_plan
from daskresample.shortcuts.dispatch import solved
from daskresample.shortcuts.registry import steps_of

_SIMPLE_STEPS = ("StandardScaler", "PolynomialFeatures", "Normalizer", "Binarizer", "FunctionTransformer")
_DEFAULT_SCORERS = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}

# These are scored for all folds at once, by the package's own version of the metric.
_OWN_MEASURES = {
    (metrics.accuracy_score, 1): METRICS["accuracy"],
    (metrics.mean_absolute_error, -1): from_scorer_name("neg_mean_absolute_error"),
    (metrics.mean_squared_error, -1): from_scorer_name("neg_mean_squared_error"),
    (metrics.root_mean_squared_error, -1): from_scorer_name("neg_root_mean_squared_error"),
}


def shortcut_scores(call: Call, scorer: Any) -> dict[str, Array]:
    """``cross_validate``'s result. The times are the whole run's, shared equally among the folds."""
    scorers: Mapping[str, Any] = named_scorers(scorer) or {"score": scorer}
    measures = {name: _measure(one, call.estimator) for name, one in scorers.items()}
    began = time.perf_counter()
    held = _held_out(call, {measure.response for measure in measures.values()})
    fitted = time.perf_counter()
    with capture_warnings() as caught:
        try:
            scores = {f"test_{name}": held.fold_scores(measure).astype(float) for name, measure in measures.items()}
        except Exception as error:
            raise Decline(f"scoring failed: {error}") from error
    reissue_warnings(caught)
    shares = np.full(call.splits.n_draws, 1 / call.splits.n_draws)
    return {"fit_time": shares * (fitted - began), "score_time": shares * (time.perf_counter() - fitted), **scores}


def shortcut_predictions(call: Call, method: str) -> Array:
    """``cross_val_predict``'s result, for splits that are a partition."""
    response = next((response for response, name in METHODS.items() if name == method), method)
    held = _held_out(call, {response})
    return held.responses[response][np.argsort(held.rows)]


def _measure(scorer: Any, estimator: Any) -> Measure:
    """The measure that gives a scorer's value from stored predictions."""
    default = _DEFAULT_SCORERS.get(getattr(type(final_step(estimator)), "score", None))
    if calls_own_score(scorer) and default:
        scorer = metrics.get_scorer(default)
    parts = scorer_parts(scorer)
    if parts is None or not getattr(parts.function, "__module__", "").startswith("sklearn.metrics"):
        raise Decline("the scorer is the user's own")
    measure = from_scorer(scorer)
    own = _OWN_MEASURES.get((parts.function, parts.sign))
    suits = own is not None and (own.task == "classification") == isinstance(final_step(estimator), ClassifierMixin)
    if own and suits and measure.response == "label" and not parts.kwargs:
        measure = own
    usable = [response for response in measure.responses if hasattr(estimator, METHODS.get(response, ""))]
    if not usable:
        raise Decline("the model lacks the scorer's response")
    return replace(measure, responses=(usable[0],))


def _held_out(call: Call, responses: Collection[str]) -> HeldOut:
    """Every held-out prediction of these kinds, by a shortcut."""
    if not call.engine.shortcuts or call.verbose > 1 or not call.splits.complement:
        raise Decline("the call asks for each fit")
    if library_of(final_step(call.estimator)) != "sklearn" or np.ndim(call.y) != 1:
        raise Decline("the model or the target is not of a known kind")
    try:
        sample = check_sample(call.X, np.asarray(call.y))
        fitter = Fitter(call.estimator, sample)
    except (TypeError, ValueError) as error:
        raise Decline(str(error)) from error
    if not set(responses) <= set(fitter.responses) or sample.target.dtype != np.asarray(call.y).dtype:
        raise Decline("the response or the target's type is not one that shortcuts give")
    evaluator = FitPredict(fitter, 0, tuple(response for response in fitter.responses if response in responses))
    plan = fold_plan(evaluator, sample, call.splits, call.identity())
    job = choose_shortcuts(Job((replace(plan, accelerate=_matching_sklearn),)), allowed=True)
    if job.plans[0].shortcut is None:
        raise Decline(job.plans[0].declined)
    with capture_warnings() as caught:
        try:
            partial, _ = call.run(replace(job.plans[0], identity=plan.identity))
        except DrawError as error:
            raise Decline(str(error)) from error
    if caught or job.captured:
        raise Decline("a fit warned")
    held = evaluator.held_out(partial, sample)
    if set(responses) != {"label"} and _holds_out_a_class(held):
        raise Decline("a training set lacks a class")
    return held


def _matching_sklearn(plan: Plan) -> Plan:
    """The plan with a solver, unless that would change scikit-learn's numbers.

    An iterative model's optimum stands in for its refits only in LOOCV of a logistic or Poisson regression behind
    the simplest steps. A model without a ``random_state`` would draw on our seed, not on NumPy's.
    """
    evaluator = solved(plan)
    answers = evaluator.answers
    model = answers.models[0]
    simple = all(type(step).__name__ in _SIMPLE_STEPS for step in steps_of(model)[:-1])
    if answers.converged and not (answers.request.one_out and simple and answers.name in ("logistic", "Poisson")):
        raise Decline("the model's own iterations stop short of the optimum")
    if any(hasattr(part, "splitter") and part.random_state is None for part, _ in parts_of(model)):
        raise Decline("the tree has no random_state")
    return replace(plan, evaluator=evaluator, shortcut=answers.name)


def _holds_out_a_class(held: HeldOut) -> bool:
    assert held.target is not None
    _, codes, totals = np.unique(held.target, return_inverse=True, return_counts=True)
    cells = np.repeat(held.folds, held.sizes) * len(totals) + codes[held.rows]
    found, counts = np.unique(cells, return_counts=True)
    return bool((counts >= totals[found % len(totals)]).any())
