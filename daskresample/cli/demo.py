"""A first run, on the diabetes data of Efron, Hastie, Johnstone and Tibshirani (2004) that scikit-learn bundles."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import TextIO

from sklearn.datasets import load_diabetes
from sklearn.linear_model import BayesianRidge, LinearRegression

import daskresample as dr
from daskresample.cli.session import start, write_report
from daskresample.cli.terminal import say
from daskresample.engine.scheduling.placement import local_workers

_NEXT = "Now try your own file: daskresample cv FILE --target COLUMN"


def demo(options: SimpleNamespace, stdout: TextIO) -> None:
    """Run two LOOCVs and a bootstrap. The JSON and the report are the bootstrap's; the JSON lists the others too."""
    run = start(options)
    engine, seed = run["engine"], run["seed"]
    X, y = load_diabetes(return_X_y=True, scaled=False)
    # Left to itself, the engine would finish so short a job before it started any process.
    pool = engine if options.scheduler else replace(engine, workers=local_workers(engine))
    steps: dict[str, Callable[[], dr.Result]] = {
        f"How well does least squares predict a new patient? One fit can stand for {len(y)} refits.": partial(
            dr.loocv, LinearRegression(), X, y, seed=seed, engine=engine
        ),
        f"And Bayesian ridge regression? No shortcut applies, so it is refitted {len(y)} times.": partial(
            dr.loocv, BayesianRidge(), X, y, seed=seed, engine=pool
        ),
        "How sure is the correlation of body mass index with progression?": partial(
            dr.bootstrap, (X[:, 2], y), "corr", seed=seed, engine=engine
        ),
    }
    tell = (lambda text: None) if options.json else partial(say, stream=stdout)
    tell(f"Diabetes: {len(y)} patients, {X.shape[1]} measurements, and the disease's progression a year later.")
    results = []
    for number, (question, step) in enumerate(steps.items(), 1):
        tell(f"\n{number}. {question}\n")
        results.append(step())
        tell("\n".join(f"   {line}" for line in repr(results[-1]).splitlines()))
    tell(f"\n{_NEXT}")
    *validations, last = results
    if options.json:
        say(json.dumps({**last.to_dict(), "loocv": [result.to_dict() for result in validations]}), stdout)
    write_report(last, options, stdout)
