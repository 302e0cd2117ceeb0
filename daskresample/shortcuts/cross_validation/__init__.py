"""Exact shortcuts for cross-validation: one fit, corrected for the rows that each draw leaves out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Plan
from daskresample.core.rows import Array
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.schemes.leave_one_out import EachRow
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.cross_validation.case import read_case
from daskresample.shortcuts.cross_validation.evaluator import Corrected
from daskresample.shortcuts.cross_validation.guard import guard
from daskresample.shortcuts.cross_validation.table import find_shortcut

_FEWEST_DRAWS = 3


def accelerate(plan: Plan) -> Plan:
    """Return the plan with a faster evaluator, or raise ``Decline``."""
    plain, splits = plan.evaluator, plan.scheme
    if type(plain) is not FitPredict or not isinstance(splits, Splits):
        raise Decline("no shortcut is known for this procedure")
    shortcut = find_shortcut(plain.fitter.template)
    check_outputs(plain)
    rows = single_rows(splits)
    if rows is None and not shortcut.folds:
        raise Decline(f"the {shortcut.name} shortcut needs folds of one row")
    with np.errstate(all="ignore"):
        try:
            solver = shortcut.load()(read_case(plain.fitter, plan.data, one_row=rows is not None))
        except np.linalg.LinAlgError as error:
            raise Decline(f"the fit on all the rows could not be factorised: {error}") from None
    fast = replace(plan, evaluator=Corrected.of(plain, solver, splits, rows), shortcut=shortcut.name)
    guard(fast)
    return fast


def check_outputs(plain: FitPredict) -> None:
    """Decline unless held-out predictions are all that is wanted."""
    classes = plain.fitter.classes
    needs = {
        "extract needs each fold's fitted model": plain.extract is not None,
        "training scores need each fold's fitted model": plain.on_train,
        "a metric scores the fitted model itself": plain.on_model,
        "a metric needs decision values for more than two classes": (
            "decision" in plain.responses and classes is not None and len(classes) > 2
        ),
    }
    for reason, applies in needs.items():
        if applies:
            raise Decline(reason)


def single_rows(splits: Splits) -> Array | None:
    """The row that each draw holds out, or ``None`` if some hold out more. Declines splits that no shortcut suits."""
    if not splits.complement:
        raise Decline("the splits do not train on exactly the rows that they leave untested")
    if splits.n_draws < _FEWEST_DRAWS:
        raise Decline("so few refits cost no more than a shortcut")
    if isinstance(splits, EachRow):
        return np.arange(splits.n_rows)
    rows = []
    for i in range(splits.n_draws):
        if len(test := splits.test_rows(i)) != 1:
            return None
        rows.append(test[0])
    return np.array(rows)
