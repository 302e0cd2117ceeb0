"""The bootstrap against SciPy, rapidstats, arch, wildboottest and a loop of scikit-learn fits.

A slow peer is timed on a stated share of the resamples, since its time is proportional to their number.
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import rapidstats
from arch.bootstrap import StationaryBootstrap, optimal_block_length
from joblib import Parallel, delayed
from scipy import signal, stats
from sklearn.linear_model import LinearRegression
from wildboottest.wildboottest import WildboottestCL

import daskresample as dr
from benchmarks.timing import CORES, Row, best_times, duration, race, seconds

N = 10_000
RESAMPLES = 10_000
BATCHES = (1, 3, 10, 30, 100, 300, 1_000)
X = np.random.default_rng(0).lognormal(sigma=0.5, size=N)

_MILLION = """
import resource, time
import numpy as np
import daskresample as dr
x = np.random.default_rng(0).lognormal(sigma=0.5, size=1_000_000)
dr.bootstrap(x, "mean", resamples=100)
began = time.perf_counter()
dr.bootstrap(x, "mean", resamples={resamples}).ci(method="bca")
took = time.perf_counter() - began
try:  # On Linux, ru_maxrss starts from the parent's size.
    peak = next(int(line.split()[1]) * 1024 for line in open("/proc/self/status") if line.startswith("VmHWM"))
except FileNotFoundError:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(took, peak)
"""


def rows() -> Iterator[Row]:
    yield against_scipy("bootstrap mean", "mean", np.mean, "percentile", 8)
    yield mean_against_rapidstats()
    yield against_scipy("bootstrap of a plain function", rms, rms, "percentile", 0.85 * CORES, vectorized=False)
    yield against_scipy("bootstrap median", "median", np.median, "percentile", 10)
    yield against_scipy("BCa of the mean", "mean", np.mean, "bca", 10)
    yield from auc()
    yield coefficients()
    yield stationary()
    yield wild_cluster(20)
    yield wild_cluster(200)
    yield randomization()
    yield from a_million_rows()


def rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(x * x)))


def check_agree(result: dr.BootstrapResult, interval: object, method: str = "percentile") -> None:
    """Two random streams give intervals that agree to a small part of the standard error."""
    np.testing.assert_allclose(result.ci(method=method), np.ravel(interval), rtol=0, atol=0.4 * result.se)


def against_scipy(work: str, statistic: object, function: Callable, method: str, target: float, **options: bool) -> Row:
    def scipys(batch: int, resamples: int = RESAMPLES, method: str = method) -> object:
        return stats.bootstrap((X,), function, n_resamples=resamples, batch=batch, method=method, rng=0, **options)

    trials = {batch: partial(scipys, batch, RESAMPLES // 10, "percentile") for batch in BATCHES}
    best = sorted(trials, key=lambda batch: min(seconds(trials[batch]) for _ in range(2)))[:3]
    check_agree(dr.bootstrap(X, statistic, resamples=RESAMPLES), scipys(best[0]).confidence_interval, method)
    return race(
        f"{work}, n={N:,}, {RESAMPLES:,} resamples",
        lambda: dr.bootstrap(X, statistic, resamples=RESAMPLES).ci(method=method),
        {f"SciPy, batch={batch}": partial(scipys, batch) for batch in best},
        target,
    )


def rapidstats_settings(iterations: int, sampling: str = "multinomial") -> dict[str, rapidstats.Bootstrap]:
    return {
        f"rapidstats, chunksize={size}": rapidstats.Bootstrap(
            iterations, sampling_method=sampling, seed=0, chunksize=size
        )
        for size in (None, 100)
    }


def mean_against_rapidstats() -> Row:
    """rapidstats 0.4.2 crashes on many more than 1,000 resamples of a mean, so it runs ten times."""
    settings = rapidstats_settings(RESAMPLES // 10)
    check_agree(dr.bootstrap(X, "mean", resamples=RESAMPLES), next(iter(settings.values())).mean(X)[::2])
    return race(
        f"bootstrap mean, n={N:,}, {RESAMPLES:,} resamples",
        lambda: dr.bootstrap(X, "mean", resamples=RESAMPLES).ci(method="percentile"),
        {name: lambda peer=peer: [peer.mean(X) for _ in range(10)] for name, peer in settings.items()},
        2,
    )


def auc() -> Iterator[Row]:
    """The target is for the same bootstrap. rapidstats's Poisson approximation stands beside it."""
    rng, resamples = np.random.default_rng(1), RESAMPLES // 5
    y = rng.random(N) < 0.3
    scores = y + rng.normal(size=N)
    ours = partial(dr.bootstrap_score, y, scores, "auc", resamples=resamples)
    for sampling, note, target in (("multinomial", "", 15), ("poisson", ", the peer with Poisson weights", 1)):
        settings = rapidstats_settings(resamples // 2, sampling)
        peers = {name: partial(peer.roc_auc, y, scores) for name, peer in settings.items()}
        check_agree(ours(), next(iter(peers.values()))()[::2])
        work = f"AUC, n={N:,}, {resamples:,} resamples{note} (peer timed on half)"
        yield race(work, lambda: ours().ci(), peers, target, scale=2)


def refits(features: np.ndarray, y: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    picks = np.random.default_rng(seed).integers(len(y), size=(count, len(y)))
    return [LinearRegression().fit(features[rows], y[rows]).coef_ for rows in picks]


def coefficients() -> Row:
    rng, resamples = np.random.default_rng(2), RESAMPLES // 5
    features = rng.normal(size=(2_000, 20))
    y = features.sum(axis=1) + rng.normal(size=2_000)
    ours = partial(dr.bootstrap_model, LinearRegression(), features, y, resamples=resamples)

    def loop(jobs: int) -> np.ndarray:
        return np.vstack(Parallel(jobs)(delayed(refits)(features, y, resamples // jobs, k) for k in range(jobs)))

    np.testing.assert_allclose(ours().se.iloc[1:], loop(1).std(axis=0), rtol=0.15)
    peers = {f"a loop of scikit-learn fits, n_jobs={jobs}": partial(loop, jobs) for jobs in {1, CORES}}
    return race(f"least-squares coefficients, n=2,000, p=20, {resamples:,} resamples", lambda: ours().ci(), peers, 15)


def stationary() -> Row:
    series = signal.lfilter([1], [1, -0.6], np.random.default_rng(3).normal(size=N))
    ours = partial(dr.bootstrap, series, "mean", scheme=dr.Blocks(), resamples=RESAMPLES)

    def archs() -> np.ndarray:
        length = optimal_block_length(series)["stationary"].iloc[0]
        return StationaryBootstrap(length, series, seed=0).conf_int(np.mean, RESAMPLES, "percentile")

    check_agree(ours(), archs())
    work = f"stationary bootstrap of an AR(1) mean, automatic length, n={N:,}, {RESAMPLES:,} resamples"
    return race(work, lambda: ours().ci(), {"arch": archs}, 8)


def wild_cluster(clusters: int, n: int = N, resamples: int = RESAMPLES - 1) -> Row:
    """Both impose the null, with jackknifed scores and random signs."""
    rng = np.random.default_rng(4)
    groups = np.sort(rng.integers(clusters, size=n))
    features = rng.normal(size=(n, 10)) + rng.normal(size=(clusters, 10))[groups]
    y = features[:, 1:].sum(axis=1) + rng.normal(size=n) + rng.normal(size=clusters)[groups]
    design, wild = np.column_stack([features, np.ones(n)]), dr.Residuals(wild=True)

    def ours() -> float:
        result = dr.bootstrap_model(LinearRegression(), features, y, groups=groups, scheme=wild, resamples=resamples)
        return result.pvalue()["x0"]

    def theirs(parallel: bool) -> float:
        test = WildboottestCL(X=design, Y=y, cluster=groups, R=np.eye(11)[0], B=resamples, seed=0, parallel=parallel)
        test.get_scores(bootstrap_type="31", impose_null=True)
        test.get_weights(weights_type="rademacher")
        for step in (test.get_numer, test.get_denom, test.get_tboot, test.get_vcov, test.get_tstat):
            step()
        test.get_pvalue(pval_type="two-tailed")
        return test.pvalue

    np.testing.assert_allclose(ours(), theirs(False), atol=3 / resamples**0.5)
    work = f"wild cluster p-values, n={n:,}, {clusters} clusters, {resamples:,} draws (11 coefficients; the peer one)"
    return race(work, ours, {f"wildboottest, parallel={each}": partial(theirs, each) for each in (False, True)}, 1)


def randomization(n: int = N // 2, permutations: int = RESAMPLES) -> Row:
    a, b = np.random.default_rng(5).lognormal(sigma=0.5, size=(2, n))
    ours = partial(dr.randomization_test, (a, b), permutations=permutations)

    def difference(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        return a.mean(axis=axis) - b.mean(axis=axis)

    def scipys(batch: int, count: int = permutations) -> float:
        return stats.permutation_test((a, b), difference, n_resamples=count, batch=batch, vectorized=True, rng=0).pvalue

    best = sorted(BATCHES, key=lambda batch: min(seconds(partial(scipys, batch, permutations // 10)) for _ in range(2)))
    np.testing.assert_allclose(ours().pvalue, scipys(best[0]), atol=6 / permutations**0.5)
    work = f"randomization test of a difference of means, {n:,} rows a side, {permutations:,} permutations"
    return race(
        work, lambda: ours().pvalue, {f"SciPy, batch={batch}": partial(scipys, batch) for batch in best[:3]}, 10
    )


def a_million_rows() -> Iterator[Row]:
    """In a process of its own, whose peak memory is then that of this job. The kernel runs on its threads."""
    output = subprocess.check_output([sys.executable, "-c", _MILLION.format(resamples=RESAMPLES)], text=True)
    took, peak = map(float, output.split())
    small = best_times({"small": lambda: dr.bootstrap(X, "mean", resamples=RESAMPLES).ci(method="bca")})["small"]
    work, ratio = f"BCa of the mean, n=1,000,000, {RESAMPLES:,} resamples", (took / 1e6) / (small / N)
    yield Row(f"{work}: memory", f"**{peak / 1e6:.0f} MB** at the peak", "under 500 MB", peak < 500e6)
    measured = f"{duration(took)}: **{ratio:.2f}x** the time per drawn row at n={N:,}"
    yield Row(f"{work}: time", measured, "within 3x", ratio <= 3)
