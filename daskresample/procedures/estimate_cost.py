"""What cross-validation will cost, from a few pilot fits."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from daskresample.core.arguments import check_choice, check_seed
from daskresample.core.sample import check_sample
from daskresample.core.types import CV, Estimator, Rows
from daskresample.engine.cost.forecast import Capacity
from daskresample.engine.settings import Engine, check_engine
from daskresample.planning.costing import APPROXIMATE, CostProbes, design_plans
from daskresample.results.cost import CostEstimate
from daskresample.results.subject import Subject
from daskresample.shortcuts.dispatch import approximated

WORKERS = (1, 2, 4, 8, 16, 32, 64)


def estimate_cost(
    model: Estimator | Mapping[Any, Estimator],
    X: Rows,
    y: Rows | None = None,
    *,
    cv: CV = "loo",
    groups: Rows | None = None,
    approximate: bool = False,
    seed: int | None = 0,
    engine: Engine | None = None,
) -> CostEstimate:
    """Predict the time and memory of ``cross_validate`` or ``select``, and say whether a shortcut applies.

    A few folds are fitted, on the workers that would fit them all. The result also prices a holdout, 5-fold
    and 10-fold cross-validation and LOOCV, on this engine and on other numbers of workers.

    Args:
        model: The model, as for ``cross_validate``. Or a dict of candidates, as for ``select``, whose folds are then
            priced without the winner's refit.
        X: The features: an array, a pandas or Polars frame, a sparse matrix or a list.
        y: The target, if the model has one.
        cv: The splits to price.
        groups: A label per row. A group's rows stay together.
        approximate: Whether to price the shortcut that ``cross_validate`` allows under the same name.
        seed: The seed of the run to price.
        engine: The engine to price it on. Its checkpoint is neither read nor written.

    Returns:
        The seconds and memory of the design, beside those of the others.

    Raises:
        TypeError: If an argument is of the wrong kind.
        ValueError: If the data, splits and model do not suit each other.
        DrawError: If a pilot fit fails.

    Examples:
        >>> import daskresample as dr
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> dr.estimate_cost(Ridge(), *load_diabetes(return_X_y=True), engine=dr.Engine(workers=1)).run.shortcut
        'ridge'
    """
    began, engine = time.perf_counter(), check_engine(engine)
    sample = check_sample(X, y, groups=groups)
    plans, asked = design_plans(model, sample, cv, groups, check_seed(seed))
    approximate = check_choice("approximate", approximate, (False, True)) and engine.shortcuts
    offered = engine.shortcuts and not (approximate or isinstance(model, Mapping)) and "LOOCV" in plans
    if offered and (quicker := approximated(plans["LOOCV"])).shortcut:
        plans[APPROXIMATE] = quicker
    probes = CostProbes(engine, plans, asked, approximate and not isinstance(model, Mapping))
    probes.measure()
    capacity = Capacity.of(engine)  # Asked again, since the pilot may have started the pool.
    works = {name: probes.work(name) for name in plans}
    designs = pd.DataFrame(
        {
            "fits": work.draws,
            "seconds": capacity.seconds(work),
            "memory": capacity.memory(work),
            "shortcut": probes.ready[name].shortcut,
            "refit_seconds": capacity.seconds(probes.refits(name)),
        }
        for name, work in works.items()
    ).set_axis(pd.Index(works, name="design"))
    counts = pd.Index(sorted({*WORKERS, capacity.workers}), name="workers")
    lines = [[capacity.with_workers(count).seconds(work) for count in counts] for work in works.values()]
    chosen = probes.ready[asked]
    run = replace(probes.run(), seconds=time.perf_counter() - began, shortcut=chosen.shortcut, declined=chosen.declined)
    subject = Subject.of(list(model.values()) if isinstance(model, Mapping) else [model], sample)
    return CostEstimate(asked, designs, pd.DataFrame(lines, designs.index, counts), capacity.workers, run, subject)
