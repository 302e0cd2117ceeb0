"""What LOOCV costs, and what it buys over k-fold. Run ``python -m benchmarks.cost_study [part ...]``.

Each part draws its plot in docs/images/ and prints the table behind it. ``bias`` involves no timing, so it gives
the same figures on any machine.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, ScalarFormatter
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import daskresample as dr
from benchmarks.shortcuts import MODELS, make_data
from benchmarks.timing import CORES, seconds

IMAGES = Path(__file__).parent.parent / "docs" / "images"
STUDIED = {
    "least squares": LinearRegression(),
    **{name: model for name, (model, _) in MODELS.items()},
    "decision tree": DecisionTreeRegressor(random_state=0),
}
ROWS, COLUMNS = (250, 500, 1_000, 2_000, 4_000), (5, 20, 80)

# How long a sample of refits should run, and roughly what a fold costs besides its fit.
SAMPLE_SECONDS, FOLD_SECONDS = 0.8, 1e-3


def loocv_seconds(model: Any, n: int, p: int) -> dict[str, float]:
    """The time of LOOCV on all cores, each way. Refits are timed on a sample of the folds, and scaled up."""
    X, y = make_data(model, n, p)

    def folds(count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        rows = np.linspace(0, n - 1, count).astype(int)
        return [(np.delete(np.arange(n), row), np.array([row])) for row in rows]

    def score(fitted: Any, X: np.ndarray, y: np.ndarray) -> float:
        return float(np.mean(fitted.predict(X) == y))

    engine = dr.Engine(workers=CORES, shortcuts=False)
    ways: dict[str, Callable[..., object]] = {
        "scikit-learn": partial(cross_validate, model, X, y, scoring=score, n_jobs=-1),
        "daskresample, refits": partial(dr.cross_validate, model, X, y, engine=engine),
    }
    fit = seconds(partial(clone(model).fit, X, y))
    count = min(n, CORES * max(2, int(SAMPLE_SECONDS / (fit + FOLD_SECONDS))))
    times = {way: seconds(partial(run, cv=folds(count))) * n / count for way, run in ways.items()}
    if not isinstance(model, DecisionTreeRegressor):
        times["daskresample, shortcut"] = min(seconds(partial(dr.loocv, model, X, y)) for _ in range(2))
    return times


def against_size(axis: str, sizes: dict[int, tuple[int, int]], title: str) -> tuple[pd.DataFrame, Figure]:
    """A panel per model of time against one dimension of the data."""
    figure = Figure(figsize=(12, 5.2), layout="constrained")
    panels, tables = figure.subplots(2, 5, sharex=True, sharey=True), {}
    for ax, (name, model) in zip(panels.flat, STUDIED.items(), strict=True):
        loocv_seconds(model, 40, 2)  # The workers import the model.
        tables[name] = pd.DataFrame({size: loocv_seconds(model, *shape) for size, shape in sizes.items()})
        tables[name].T.plot(ax=ax, loglog=True, marker="o", markersize=4, legend=False, title=name, grid=True)
        _plain_ticks(ax, list(sizes)[:: 1 + len(sizes) // 5])
        ax.set(xlabel=axis, ylabel="seconds")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(f"{title}, on {CORES} cores")
    return pd.concat(tables), figure


def against_workers() -> tuple[pd.DataFrame, Figure]:
    """The speed-up of refits, and of the costliest shortcut, over one worker."""
    jobs = {
        "decision tree, refits, n=600": ("decision tree", 600),
        "logistic, shortcut, n=12,000": ("logistic", 12_000),
    }
    counts = sorted({CORES, *(2**power for power in range(CORES.bit_length()))})

    def best(name: str, n: int, workers: int) -> float:
        model = STUDIED[name]
        job = partial(dr.loocv, model, *make_data(model, n), engine=dr.Engine(workers=workers))
        with threadpool_limits(1):  # One worker means one core.
            return min(seconds(job) for _ in range(2))

    times = pd.DataFrame({label: [best(*job, workers) for workers in counts] for label, job in jobs.items()}, counts)
    table = (times.iloc[0] / times).rename_axis("workers")
    figure = Figure(figsize=(5.5, 4), layout="constrained")
    ax = table.plot(ax=figure.subplots(), marker="o", xticks=counts, ylabel="speed-up", title="LOOCV against workers")
    ax.plot(counts, counts, "k:", label="ideal")
    ax.legend()
    return table, figure


def simulate(n: int, p: int, folds: list[int], samples: int) -> Iterator[dict[str, float]]:
    """Each sample's estimates, less the true error of the least-squares fit on that sample.

    The features are standard normal and the noise has variance 1, so that error is 1 plus the squared distance
    of the fitted coefficients from the true ones.
    """
    rng = np.random.default_rng(0)
    for sample in range(samples):
        X = rng.normal(size=(n, p))
        y = X.sum(axis=1) + rng.normal(size=n)
        fitted = LinearRegression().fit(X, y)
        truth = 1 + fitted.intercept_**2 + ((fitted.coef_ - 1) ** 2).sum()
        for k in folds:
            cv = "loo" if k == n else k
            result = dr.cross_validate(LinearRegression(), X, y, cv=cv, seed=sample, engine=dr.Engine(workers=1))
            yield {"p": p, "k": k, "estimate": result.estimate, "error": result.estimate - truth}


def against_folds(n: int = 100, samples: int = 400) -> tuple[pd.DataFrame, Figure]:
    """Cost, bias and variance of k-fold cross-validation, up to LOOCV at k = n."""
    folds = [2, 3, 5, 10, 20, n]
    runs = pd.DataFrame([run for p in (5, 25) for run in simulate(n, p, folds, samples)]).groupby(["p", "k"])
    table = runs.agg(bias=("error", "mean"), bias_se=("error", "sem"), variance=("estimate", "var"))
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    cost, bias, variance = figure.subplots(1, 3, sharex=True)
    cost.loglog(folds, np.array(folds) - 1, "ko-")
    cost.set(title="Cost of refits", ylabel="rows fitted, in multiples of n")
    for p, part in table.groupby("p"):
        bias.errorbar(folds, part["bias"], 2 * part["bias_se"], marker="o", capsize=3, label=f"p={p}")
        variance.semilogy(folds, part["variance"], marker="o", label=f"p={p}")
    bias.axhline(0, color="grey", linewidth=0.8)
    bias.set(title="Bias", ylabel="mean of estimate − true MSE")
    variance.set(title="Variance", ylabel="variance of the estimate")
    for ax in (cost, bias, variance):
        ax.set(xscale="log", xlabel=f"k ({n} is LOOCV)")
        _plain_ticks(ax, folds)
    bias.legend()
    figure.suptitle(f"Least squares on {samples} simulated samples of {n} rows")
    return table, figure


def _plain_ticks(ax: Any, ticks: list[int]) -> None:
    ax.set_xticks(ticks)
    ax.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())


PARTS: dict[str, Callable[[], tuple[pd.DataFrame, Figure]]] = {
    "rows": partial(against_size, "rows, n", {n: (n, 20) for n in ROWS}, "LOOCV against n, at p=20"),
    "columns": partial(against_size, "columns, p", {p: (1_000, p) for p in COLUMNS}, "LOOCV against p, at n=1,000"),
    "workers": against_workers,
    "bias": against_folds,
}


def main(names: list[str]) -> None:
    """Run the named parts, or all of them."""
    if unknown := set(names) - set(PARTS):
        raise SystemExit(f"The parts are {', '.join(PARTS)}. Got {', '.join(sorted(unknown))}.")
    IMAGES.mkdir(exist_ok=True)
    for name in names or PARTS:
        table, figure = PARTS[name]()
        figure.savefig(IMAGES / f"cost-{name}.png", dpi=100)
        print(f"{name}\n{table.to_string(float_format='{:.3g}'.format)}\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
