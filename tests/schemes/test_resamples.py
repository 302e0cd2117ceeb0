"""The bootstrap's schemes."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import daskresample as dr
from daskresample.inference.block_length import block_length
from daskresample.schemes.deletions import Deletions
from daskresample.schemes.poisson import label_ids, poisson_weights, position_ids
from daskresample.schemes.resamples import Population, bind_scheme
from daskresample.schemes.units import Units

SCHEMES = [None, dr.Poisson(), dr.Subsample(9), dr.Blocks(4.5), dr.Blocks(4, "moving"), dr.Blocks(4, "circular")]
SERIAL = dr.Engine(workers=1)


def bind(scheme, n=30, groups=None, strata=None):
    return bind_scheme(scheme, Population(Units(n, groups, strata)), 1000, 7)


@pytest.mark.parametrize("scheme", SCHEMES, ids=repr)
def test_a_draw_ignores_earlier_draws_and_agrees_with_its_counts(scheme):
    used = bind(scheme)
    table = used.counts(range(3, 8))
    for counts, i in zip(table, range(3, 8), strict=True):
        np.testing.assert_array_equal(used.rows(i), bind(scheme).rows(i))
        np.testing.assert_array_equal(counts, np.bincount(used.rows(i), minlength=30))
    assert len(np.unique(table, axis=0)) == 5


def test_counts_survive_rejections():
    scheme = bind(None, n=300_000)  # About 15 slots of each draw are rejected at first.
    np.testing.assert_array_equal(scheme.counts(range(1, 2))[0], np.bincount(scheme.rows(1), minlength=300_000))


def test_strata_keep_their_number_of_groups_and_groups_stay_whole():
    groups = pd.factorize(np.random.default_rng(0).integers(12, size=80))[0]
    scheme = bind(None, 80, groups, groups % 3)
    for i in range(20):
        copies = pd.Series(np.bincount(scheme.rows(i), minlength=80)).groupby(groups)
        assert (copies.nunique() == 1).all()
        assert copies.first().groupby(np.arange(12) % 3).sum().tolist() == [4, 4, 4]


def test_fixed_blocks_are_runs_and_only_circular_ones_wrap():
    steps = {
        kind: np.diff([bind(dr.Blocks(5, kind)).rows(i).reshape(6, 5) for i in range(50)])
        for kind in ("moving", "circular")
    }
    assert set(steps["moving"].ravel()) == {1}
    assert set(steps["circular"].ravel()) == {1, -29}


def test_stationary_blocks_have_geometric_lengths():
    lengths = bind(dr.Blocks(4), n=80_000).blocks(0)[1]
    assert lengths.sum() == 80_000
    np.testing.assert_allclose(np.bincount(lengths)[1:6] / len(lengths), stats.geom(0.25).pmf(range(1, 6)), atol=0.01)


def test_automatic_blocks_recover_the_error_of_an_autoregressive_mean():
    series = signal.lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=4000))
    theory = (2 * 0.6 / (1 - 0.6**2)) ** (2 / 3) * 4000 ** (1 / 3)
    assert block_length(series, stationary=True) == pytest.approx(theory, rel=0.3)
    assert block_length(series, stationary=False) == pytest.approx(block_length(series, True) * 1.5 ** (1 / 3))
    result = dr.bootstrap(series, "mean", scheme=dr.Blocks(), resamples=500, engine=SERIAL)
    assert result.se == pytest.approx(1 / 0.4 / np.sqrt(4000), rel=0.2)
    assert result.method == "expanded"
    with pytest.raises(ValueError, match="needs independent rows"):
        result.ci(method="bca")


def test_a_subsample_is_rescaled_to_the_full_size():
    x = np.random.default_rng(0).normal(size=400)
    assert dr.bootstrap(x, "mean", scheme=dr.Subsample(0.1)).se == pytest.approx(x.std() / 20, rel=0.03)
    assert len(bind(dr.Subsample(9), strata=np.arange(30) % 2).rows(0)) == 9


def test_poisson_weights_are_poisson_and_independent():
    weights = poisson_weights(3, range(1, 5), position_ids(0, 100_000))
    np.testing.assert_allclose(
        np.bincount(weights.ravel())[:6] / weights.size, stats.poisson(1).pmf(range(6)), atol=3e-3
    )
    np.testing.assert_allclose(np.corrcoef([*weights, np.roll(weights[0], 1)]), np.eye(5), atol=0.015)
    np.testing.assert_array_equal(poisson_weights(3, range(2, 4), position_ids(50, 60)), weights[1:3, 50:60])


@pytest.mark.parametrize(
    ("labels", "dtypes"),
    [
        (["b", "a", "b", "é"], [object, "string", "category"]),
        ([3, -1, 3, 70], ["int32", "Int64", float, object, "category"]),
    ],
)
def test_a_labels_id_ignores_its_dtype_and_its_neighbours(labels, dtypes):
    ids = label_ids(labels)
    assert len(set(ids)) == 3
    for dtype in dtypes:
        np.testing.assert_array_equal(label_ids(pd.Series(labels[:0:-1], dtype=dtype)), ids[:0:-1])


def test_numbered_groups_of_two_samples_get_independent_poisson_weights():
    labels, options = np.arange(100) // 2, {"paired": False, "scheme": dr.Poisson(), "resamples": 1_000}
    first, second = 1.0 * (labels == 1), 1.0 * (labels == 0)
    result = dr.bootstrap((first, second), "mean_difference", groups=(labels, labels), **options)
    assert result.se == pytest.approx(2**0.5 / 50, rel=0.15)


def test_numbered_columns_of_crossed_groups_get_independent_poisson_weights():
    cells = pd.MultiIndex.from_product([range(40), range(40)]).to_frame(index=False, name=["firm", "year"])
    values = 1.0 * (cells["firm"] == 1) - (cells["year"] == 0)
    result = dr.bootstrap(values, "mean", groups=cells, scheme=dr.Poisson(crossed=True), resamples=1_000)
    assert result.se == pytest.approx(2**0.5 / 40, rel=0.15)


def test_poisson_groups_ignore_the_order_of_rows():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=120), "g": np.arange(120) % 40})
    a, b = (dr.bootstrap(f, "mean", groups="g", scheme=dr.Poisson(), resamples=50) for f in (frame, frame[::-1]))
    np.testing.assert_allclose(a.replicates, b.replicates)


@pytest.mark.parametrize("n_strata", [1, 3, 100])
def test_a_short_jackknife_leaves_each_unit_out_once(n_strata):
    scheme = Deletions(Units(1000, strata=np.arange(1000) % n_strata), 0, 200)
    table = scheme.counts(range(scheme.n_draws))
    assert 190 < scheme.n_draws <= 200
    assert ((table == 0).sum(axis=0) == 1).all()
    assert np.ptp((table == 0).sum(axis=1)) <= 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dr.Blocks(0), "at least 1"),
        (lambda: dr.Blocks(2.5, "moving"), "whole"),
        (lambda: dr.Blocks("long"), "number of rows"),
        (lambda: dr.Blocks(kind="circle"), "circular"),
        (lambda: dr.Subsample(1.5), "between 0 and 1"),
        (lambda: dr.Subsample(5, rate=0), "above 0"),
        (lambda: bind(dr.Blocks(30)), "shorter than the series"),
        (lambda: bind(dr.Subsample(31)), "cannot outgrow"),
        (lambda: bind("poisson"), "scheme must be"),
    ],
)
def test_bad_schemes_are_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()
