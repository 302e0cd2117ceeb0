import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import f_classif

import daskresample as dr
from daskresample.evaluators import exceedances
from daskresample.schemes.permutations import Permutations

RNG = np.random.default_rng(0)
LABELS = np.arange(24) % 2
X = RNG.normal(size=(24, 6)) + np.outer(LABELS, [3, 0, -1, 0, 0, 0])
GROUPS = np.arange(24) % 8


def screen(X=X, y=LABELS, **options):
    return dr.screen(X, y, **{"permutations": 199, "engine": dr.Engine(workers=1), **options})


def t_test(X, labels):
    return stats.ttest_ind(X[labels == 1], X[labels == 0]).statistic


@pytest.mark.parametrize("coarse", [False, True], ids=["continuous", "ties"])
@pytest.mark.slow
def test_p_values_match_westfall_and_youngs_algorithm(coarse):
    wide = np.column_stack([X, RNG.normal(size=(24, 1200)) + np.outer(LABELS, np.linspace(0, 2, 1200))])
    wide = wide.round() * 0.1 if coarse else wide
    observed = t_test(wide, LABELS)
    null = np.abs(
        [t_test(wide, LABELS[order]) for order in map(Permutations(300, 24, None, "rows", 0).order, range(300))]
    )
    bars, order = np.abs(observed) - 1e-9, np.argsort(-np.abs(observed))
    raw = (1 + (null >= bars).sum(axis=0)) / 301
    stepped = [(1 + np.sum(null[:, order[at:]].max(axis=1) >= bars[j])) / 301 for at, j in enumerate(order)]
    result = screen(wide, permutations=300)
    np.testing.assert_allclose(result.table["statistic"], observed, atol=1e-9)
    np.testing.assert_allclose(result.table["pvalue"], raw)
    np.testing.assert_allclose(result.table["adjusted"].to_numpy()[order], np.maximum.accumulate(stepped))
    assert set(result.discoveries) == set(np.flatnonzero(result.table["adjusted"] <= 0.05))
    fdr = screen(wide, permutations=300, control="fdr").table["adjusted"]
    np.testing.assert_allclose(fdr, stats.false_discovery_control(raw))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_single_precision_changes_no_count_among_near_ties(seed, n_classes, monkeypatch):
    monkeypatch.setattr(exceedances, "_TILE_FEATURES", 64)
    rng, y = np.random.default_rng(seed), np.arange(24) % n_classes
    wide = rng.normal(size=(24, 900))
    wide[:, :60] = (wide[:, :60] > 0) + 3e-8 * rng.normal(size=(24, 60))
    wide[:, :30] = (rng.random((24, 30)) < 0.15 + 0.7 * (y == 1)[:, None]) + 3e-8 * rng.normal(size=(24, 30))
    labels = pd.Series(y, dtype="category")
    # Sparse features stay in double precision.
    dense, double = (screen(data, labels, permutations=1500).table for data in (wide, sparse.csr_array(wide)))
    np.testing.assert_array_equal(dense[["pvalue", "adjusted"]], double[["pvalue", "adjusted"]])


def test_thousands_of_noise_features_give_no_discoveries():
    raw = found = 0
    for seed in range(10):
        result = screen(np.random.default_rng(seed).normal(size=(24, 8000)), permutations=99, seed=seed)
        raw += np.sum(2 * stats.t.sf(result.table["statistic"].abs(), 22) < 0.001)
        found += bool(result.discoveries)
    assert 50 < raw < 110
    assert found <= 2


def test_statistics_of_numbers_and_of_many_classes():
    numbers, classes = X[:, 0] + RNG.normal(size=24), np.arange(24) % 3
    lines = [stats.linregress(column, numbers) for column in X.T]
    np.testing.assert_allclose(screen(y=numbers).table["statistic"], [line.slope / line.stderr for line in lines])
    for y in (np.array(["a", "b", "c"])[classes], pd.Series(classes, dtype="category")):
        result = screen(y=y, permutations=2000)
        np.testing.assert_allclose(result.table["statistic"], f_classif(X, classes)[0])
        np.testing.assert_allclose(result.table["pvalue"], f_classif(X, classes)[1], atol=0.06)


def test_containers_scales_and_names():
    expected, names = screen().table.to_numpy(), list("abcdef")
    for same in (sparse.csc_matrix(X), X * 1e-200, X * 1e200, X + 1e6, X.tolist()):
        np.testing.assert_allclose(screen(same).table, expected, rtol=1e-6)
    for frame in (pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names)):
        assert screen(frame, np.array(["no", "yes"])[LABELS]).discoveries[0] == "a"


def test_groups_with_one_label_are_tested_by_their_means():
    result = screen(groups=GROUPS)
    means = pd.DataFrame(X).groupby(GROUPS).mean().to_numpy()
    assert result.permute == "between"
    np.testing.assert_allclose(result.table["statistic"], t_test(means, np.arange(8) % 2))


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_within_groups_two_rows_each_is_the_paired_t(container):
    pairs = np.arange(24) // 2
    result = screen(container(X + 10 * pairs[:, None]), groups=pairs)
    assert (result.permute, result.discoveries[0]) == ("within", 0)
    np.testing.assert_allclose(result.table["statistic"], stats.ttest_rel(X[1::2], X[0::2]).statistic)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_constant_features_are_marked(container):
    with pytest.warns(dr.ResamplingWarning, match="2 of 8 features are constant"):
        result = screen(container(np.column_stack([X, np.full(24, 0.1), np.zeros(24)])), control="fdr")
    assert result.constant == [6, 7]
    np.testing.assert_array_equal(result.table[6:], [[np.nan, 1, 1]] * 2)
    np.testing.assert_allclose(result.table[:6], screen(control="fdr").table)
    with pytest.warns(dr.ResamplingWarning, match="2 of 2 features are constant"):
        assert screen(container(np.ones((24, 2)))).discoveries == []


def test_memory_does_not_hold_permutations_by_features():
    wide = RNG.normal(size=(24, 4000))
    tracemalloc.start()
    screen(wide, permutations=3000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 3000 * 8 / 5


def test_too_few_permutations_warn():
    with pytest.warns(dr.ResamplingWarning, match="no p-value can reach"):
        screen(permutations=18)


@pytest.mark.parametrize(
    ("error", "message", "options"),
    [
        (ValueError, "1 NaN", {"X": np.where(X[0, 0] == X, np.nan, X)}),
        (TypeError, "numeric features", {"X": pd.DataFrame({"a": list("xy") * 12})}),
        (ValueError, "column per feature", {"X": X[:, 0]}),
        (ValueError, "one column", {"y": X}),
        (ValueError, "y that varies", {"y": np.ones(24)}),
        (ValueError, "more rows or groups", {"groups": LABELS}),
        (ValueError, "control must be", {"control": "bonferroni"}),
        (ValueError, "alpha must", {"alpha": 5}),
    ],
)
def test_bad_input(error, message, options):
    with pytest.raises(error, match=message):
        screen(**options)


def test_columns_of_groups_that_leave_every_row_alone():
    with pytest.raises(ValueError, match="24 of 24 groups are one row"):
        screen(groups=pd.DataFrame({"a": GROUPS, "b": np.arange(24) // 8}))
    paired = screen(groups=pd.DataFrame({"a": GROUPS, "b": LABELS}))
    pd.testing.assert_frame_equal(paired.summary(), screen(groups=GROUPS).summary())
