"""Further rounds of k-fold, which show an interval how stable a model is. They are made only where nearly free."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from daskresample.core.errors import Decline
from daskresample.core.plan import Partial, Plan
from daskresample.core.rows import library_of
from daskresample.core.sample import Sample
from daskresample.engine.execute import execute
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import parts_of
from daskresample.metrics.held_out import HeldOut
from daskresample.metrics.measure import Measure
from daskresample.reducers import CONCATENATE
from daskresample.schemes.kfold import KFold
from daskresample.schemes.splits import Layout, Splits
from daskresample.shortcuts.dispatch import solved

MOST_ROWS, MOST_CELLS = 5_000, 250_000
_FOLDS = 10
# A tree has a shortcut for leave-one-out only, but on such data its real fits take milliseconds.
_QUICK = {"DecisionTreeClassifier", "DecisionTreeRegressor", "Pipeline", "ColumnTransformer"}
_QUICK |= {"StandardScaler", "MinMaxScaler", "SimpleImputer", "OneHotEncoder", "OrdinalEncoder"}


def extra_rounds(
    fitter: Fitter, sample: Sample, splits: Splits, measures: Sequence[Measure], seed: int, shortcuts: bool
) -> Callable[[], HeldOut | None] | None:
    """A function that makes the rounds from a copy of the data, or ``None`` where they are of no use or may be slow.

    Whether they are made depends on the model and the data alone, so an interval is the same on any engine.
    """
    scored = [measure for measure in measures if measure.response != "model"]
    shape = getattr(sample.X, "shape", None)
    if not scored or splits.kind not in ("kfold", "loo") or library_of(fitter.template) != "sklearn":
        return None
    if shape is None or sample.params or sample.n_rows > MOST_ROWS or math.prod(shape) > MOST_CELLS:
        return None
    evaluator = FitPredict.for_measures(fitter, seed, scored)
    return partial(_make, evaluator, copy.deepcopy(sample), splits, shortcuts)


def _make(evaluator: FitPredict, sample: Sample, splits: Splits, shortcuts: bool) -> HeldOut | None:
    """One more round like the result's own; or two, if its folds are too small to vary what is left out with a unit."""
    layout = Layout(sample.n_rows, sample.groups, sample.target, evaluator.fitter.classifying)
    most = min(_FOLDS, layout.n_units // 2)
    if most < 2 or (splits.in_rounds and splits.test_sizes().sum() > splits.n_rows):
        return None
    scheme = KFold(splits.n_draws) if 2 <= splits.n_draws <= most else KFold(most, repeats=2)
    # The interval does without the rounds if a fit fails, and the result has already given any warnings.
    with suppress(Exception), capture_warnings():
        plan = Plan(sample, scheme.bind(layout, evaluator.seed ^ 1), evaluator, CONCATENATE, evaluator.seed)
        try:
            fast = solved(plan)
            plan = replace(plan, evaluator=fast) if shortcuts else plan
        except Decline:
            if not all(type(part).__name__ in _QUICK for part, _ in parts_of(evaluator.fitter.template)):
                return None
        merged: Partial = execute([plan], lambda partials, run: partials[0], Engine(workers=1, progress=False))
        return evaluator.held_out(merged, sample)
    return None
