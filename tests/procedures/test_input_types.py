"""The procedures that fit no model give one number, whatever holds the data and wherever they lie."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse, stats
from sklearn.metrics import f1_score, r2_score, roc_auc_score

import daskresample as dr
from daskresample.metrics.measure import Scored
from daskresample.metrics.reweighted import reweighter
from daskresample.metrics.table import METRICS

pytestmark = pytest.mark.filterwarnings("ignore::daskresample.ResamplingWarning")
HERE = dr.Engine(workers=1)
FEW = {"resamples": 40, "engine": HERE}
SHUFFLES = {"permutations": 40, "engine": HERE}
RNG = np.random.default_rng(0)
A, NOISE = RNG.normal(size=(2, 60))
B, WEIGHTS = A + NOISE, 1.0 * (np.arange(60) > 35)
FILL = 9.97e36


def test_rows_without_weight_may_hold_anything():
    a, b = np.where(WEIGHTS, A, FILL), np.where(WEIGHTS, B, FILL)
    by_hand = dr.bootstrap(A, lambda x, weights: np.average(x, weights=weights), weights=WEIGHTS, **FEW)
    np.testing.assert_allclose(dr.bootstrap(a, "mean", weights=WEIGHTS, **FEW).replicates, by_hand.replicates)
    both = {"weights": (WEIGHTS, WEIGHTS)}
    difference = dr.bootstrap((a, b), "mean_difference", **both, **FEW)
    assert difference.estimate == pytest.approx(A[36:].mean() - B[36:].mean())
    test = dr.randomization_test((a, b), "median", **both, **SHUFFLES)
    assert test.estimate == pytest.approx(np.median(A[36:]) - np.median(B[36:]))


def test_rows_without_weight_leave_an_interval_alone():
    near, far = (dr.bootstrap(x, "var", weights=WEIGHTS, **FEW) for x in (A, (A + 1.7e9) * WEIGHTS))
    np.testing.assert_allclose(far.ci(method="studentized"), near.ci(method="studentized"), rtol=1e-5)


@pytest.mark.parametrize(("a", "b"), [(A, 1.7e18 + 1e12 * B), (1e-15 * A, 9 + B)])
def test_a_correlation_takes_sides_in_any_units(a, b):
    test, plain = (dr.randomization_test(data, "corr", **SHUFFLES) for data in ((a, b), (A, B)))
    assert test.estimate == pytest.approx(stats.pearsonr(A, B).statistic)
    np.testing.assert_allclose(test.null, plain.null, atol=1e-8)


def test_a_swapped_ratio_keeps_the_digits_of_its_light_side():
    data = np.append(1e13, A[:5] + 3), B[:6] + 3
    statistics = "ratio", lambda a, b: a.sum() / b.sum()
    fast, plain = (dr.randomization_test(data, each, paired=True, **SHUFFLES).null for each in statistics)
    np.testing.assert_allclose(fast, plain, rtol=1e-9)


def test_two_samples_are_pooled_by_column_name_and_across_dtypes():
    polars = pytest.importorskip("polars")

    def gap(a, b):
        return np.asarray(a).reshape(60, -1)[:, 0].mean() - np.asarray(b).reshape(60, -1)[:, 0].mean()

    first, second = {"x": A, "y": NOISE}, polars.DataFrame({"y": NOISE + 5, "x": B})
    for frame in (pd.DataFrame(first), polars.DataFrame(first)):
        assert dr.randomization_test((frame, second), gap, **SHUFFLES).estimate == pytest.approx(A.mean() - B.mean())
    series = polars.Series("a", np.arange(60)), polars.Series("b", B)
    assert dr.randomization_test(series, gap, **SHUFFLES).estimate == pytest.approx(29.5 - B.mean())


@pytest.mark.parametrize("scheme", [dr.Blocks(), dr.Blocks(3)])
def test_blocks_see_the_dependence_in_numbers_of_any_dtype(scheme):
    series = np.cumsum(A)
    expected = dr.bootstrap(series, "median", scheme=scheme, weights=np.ones(60), **FEW).ci()
    for data in (series.astype(object), list(map(Decimal, series)), pd.Series(series, dtype="category")):
        assert dr.bootstrap(data, "median", scheme=scheme, weights=np.ones(60), **FEW).ci() == expected


def test_categories_of_durations_are_no_numbers():
    with pytest.raises(TypeError, match="needs real numbers"):
        dr.bootstrap(pd.Series(np.arange(9).astype("m8[s]"), dtype="category"), "mean")


def test_huge_whole_scores_keep_their_order():
    scores = RNG.integers(50, size=60)
    assert dr.bootstrap_score(B > 0, scores + 2**60, "auc", **FEW).estimate == pytest.approx(
        roc_auc_score(B > 0, scores)
    )


def test_light_rows_count_beside_heavy_ones():
    y, guess, weights = A > 0, B > 0, np.where(A > 0, 1e-14, 1) * np.where((A < 0) & (B > 0), 1e-14, 1)
    weights[np.argmax(y & guess)] = 1e-11
    fast = dr.bootstrap_score(y, guess, "f1", weights=weights, resamples=5, engine=HERE)
    plain = dr.bootstrap(
        (y, guess),
        lambda y, guess, weights: f1_score(y, guess, sample_weight=weights),
        paired=True,
        weights=weights,
        scheme=dr.Subsample(60),
        resamples=5,
        engine=HERE,
    )
    np.testing.assert_allclose(fast.replicates, plain.replicates)


def test_a_half_precision_target_is_reweighted_in_double():
    y = (300 * B).astype(np.float16)
    score = reweighter(METRICS["r2"], Scored(y, 300 * A), np.arange(60))(np.ones((1, 60)))
    assert score[0] == pytest.approx(r2_score(y.astype(float), 300 * A))


def test_screen_reads_durations_as_numbers():
    seconds = RNG.integers(9, size=60)
    result = dr.screen(A[:, None], seconds.astype("m8[s]"), **SHUFFLES)
    line = stats.linregress(seconds, A)
    assert (result.statistic, result.table["statistic"][0]) == ("t", pytest.approx(line.slope / line.stderr))
    with pytest.raises(ValueError, match="needs a value in every row"):
        dr.screen(np.array([*seconds[1:].tolist(), None], dtype="m8[s]")[:, None], A)


@pytest.mark.parametrize("groups", [None, np.arange(60) % 3])
def test_screen_finds_a_distant_sparse_feature(groups):
    part = np.arange(60) % 3 == 0
    X = np.column_stack([A + 1e9, (A + 1e9) * part, np.full(60, 0.1), 0.1 * part, NOISE * (NOISE > 0)])
    found, dense = (dr.screen(each, B, groups=groups, **SHUFFLES).table for each in (sparse.csr_array(X), X))
    pd.testing.assert_frame_equal(found, dense, rtol=1e-5)
    assert found["statistic"][0] > 3


def test_an_arrow_table_has_its_columns_read_by_name():
    chances = 1 / (1 + np.exp(-B))
    y, table = np.where(A > 0, "yes", "no"), pa.table({"yes": chances, "no": 1 - chances})
    assert dr.bootstrap_score(pa.array(y), table, "auc", **FEW).estimate == pytest.approx(roc_auc_score(y, chances))


def test_decimals_go_to_a_function_beside_whole_number_groups():
    found = dr.bootstrap(
        list(map(Decimal, range(40))), lambda v: float(sum(v)) / len(v), groups=np.arange(40) // 2, **FEW
    )
    assert found.estimate == 19.5


@pytest.mark.parametrize("container", [np.asarray, pd.Series])
def test_values_in_the_other_byte_order_are_the_same_values(container):
    labels = 1 * (A > 0)
    swapped_labels, swapped = (container(each.astype(each.dtype.newbyteorder())) for each in (labels, B))
    assert dr.bootstrap_score(swapped_labels, swapped, "auc", **FEW).estimate == pytest.approx(roc_auc_score(labels, B))
    expected = dr.bootstrap(B, "mean", strata=labels, **FEW).se
    assert dr.bootstrap(swapped, "mean", strata=swapped_labels, **FEW).se == expected
