"""Statistics that group by a label, or align on an index, which a resample repeats."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import daskresample as dr

FEW = {"resamples": 60, "engine": dr.Engine(workers=1)}
FRAME = pd.DataFrame({"g": [10, 10, 20, 20, 30, 30], "v": [1.0, 1, 4, 4, 7, 7]})
ROWS = pd.DataFrame({"v": np.arange(12.0) ** 2})
TEXT = FRAME.assign(g=list("aabbcc"))


def mean_total(d):
    return d.groupby("g", observed=True).v.sum().mean()


def of_arrays(g, v):
    return np.sum(v) / len(set(g))


LAYOUTS = {
    "column": (FRAME, mean_total, {"groups": "g"}),
    "series": (FRAME, mean_total, {"groups": FRAME.g}),
    "list": (TEXT, mean_total, {"groups": list("aabbcc")}),
    "categories": (TEXT.astype({"g": "category"}), mean_total, {"groups": "g"}),
    "two columns": (FRAME.assign(h=0), lambda d: d.groupby(["h", "g"]).v.sum().mean(), {"groups": ["h", "g"]}),
    "index": (TEXT.set_index("g"), mean_total, {"groups": TEXT.g.to_numpy()}),
    "level": (TEXT.set_index("g", append=True), mean_total, {"groups": TEXT.g.to_numpy()}),
    "polars": (pl.from_pandas(TEXT), lambda d: of_arrays(d["g"], d["v"].to_numpy()), {"groups": "g"}),
    "matrix": (FRAME.to_numpy(), lambda d: of_arrays(*d.T), {"groups": FRAME.g}),
    "records": (FRAME.to_records(), lambda d: of_arrays(d.g, d.v), {"groups": FRAME.g}),
    "tuple": ((list("aabbcc"), FRAME.v), of_arrays, {"groups": TEXT.g, "paired": True}),
    "samples": ((FRAME, TEXT), lambda a, b: mean_total(a) + 0 * len(b), {"groups": "g", "paired": False}),
    "sums": (FRAME, dr.from_sums("v", lambda t: t.v[t.v > 0].mean(), by="g"), {"groups": "g"}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_each_copy_of_a_group_counts_as_a_group(layout):
    data, statistic, design = LAYOUTS[layout]
    with pytest.raises(ValueError, match=r"drawn twice keeps its label.*relabel=True"):
        dr.bootstrap(data, statistic, **design, **FEW)
    merged = dr.bootstrap(data, statistic, **design, relabel=False, **FEW)
    apart = dr.bootstrap(data, statistic, **design, relabel=True, **FEW)
    assert apart.estimate == 8 and apart.replicates.max() <= 14 < merged.replicates.max()
    np.testing.assert_allclose(apart.replicates, 2 * dr.bootstrap(FRAME.v, "mean", groups=FRAME.g, **FEW).replicates)


@pytest.mark.parametrize("scheme", [None, dr.Blocks(3)])
def test_a_frame_gets_a_fresh_index(scheme):
    def aligned(d):
        return (d.v - d.v.sort_values()).size

    with pytest.raises(ValueError, match="repeats in the index"):
        dr.bootstrap(ROWS, aligned, scheme=scheme, **FEW)
    assert set(dr.bootstrap(ROWS, aligned, scheme=scheme, relabel=True, **FEW).replicates) == {12}


def test_a_draw_that_fails_on_a_repeated_index_names_the_remedy():
    def reindexed(d):
        return d.v.reindex(d.index[::-1].unique()).mean()

    with pytest.raises(dr.DrawError, match="Pass relabel=True"):
        dr.bootstrap(ROWS, reindexed, **FEW)
    assert dr.bootstrap(ROWS, reindexed, relabel=True, **FEW).se == pytest.approx(
        dr.bootstrap(ROWS.v, "mean", **FEW).se
    )


def test_statistics_that_ignore_labels_or_look_rows_up_are_left_in_peace():
    prices = {10: 1.0, 20: 2.0, 30: 5.0}
    plain = dr.bootstrap(FRAME, lambda d: d.v.mean(), groups="g", **FEW).replicates
    by_index = dr.bootstrap(FRAME, lambda d: FRAME.v.loc[d.index].mean(), groups="g", **FEW)
    np.testing.assert_array_equal(by_index.replicates, plain)
    for statistic in (lambda d: d.g.map(prices).mean(), lambda d: prices[d.g.iloc[0]], lambda d: d.g.mean()):
        assert dr.bootstrap(FRAME, statistic, groups="g", **FEW).se > 0
    with pytest.warns(dr.ResamplingWarning, match="only renamed"):
        dr.bootstrap(FRAME, lambda d: FRAME.v.loc[d.index].iloc[:2].mean(), groups="g", relabel=True, **FEW)


def test_relabelled_draws_have_their_own_checkpoint_and_survive_workers_and_pickle(tmp_path):
    options = {"groups": "g", "resamples": 30, "engine": dr.Engine(workers=1, checkpoint=tmp_path)}
    dr.bootstrap(FRAME, mean_total, relabel=False, **options)
    result = dr.bootstrap(FRAME, mean_total, relabel=True, **options)
    assert result.run.resumed == 0
    lazy = dr.bootstrap(FRAME, mean_total, groups="g", resamples=30, relabel=True, lazy=True).compute(scheduler="sync")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(lazy)).replicates, result.replicates)


class MeanTotal(BaseEstimator):
    def fit(self, X, y):
        self.total_ = y.groupby(X.g).sum().mean()
        return self


def test_a_model_that_reads_its_groups():
    options = {"groups": FRAME.g, "extract": lambda model: model.total_, **FEW}
    with pytest.raises(ValueError, match="relabel=True"):
        dr.bootstrap_model(MeanTotal(), FRAME[["g"]], FRAME.v, **options)
    result = dr.bootstrap_model(MeanTotal(), FRAME[["g"]], FRAME.v, relabel=True, **options)
    np.testing.assert_allclose(result.replicates, 2 * dr.bootstrap(FRAME.v, "mean", groups=FRAME.g, **FEW).replicates)
    model = make_pipeline(FunctionTransformer(np.sqrt), LinearRegression())
    assert dr.bootstrap_model(model, ROWS, np.arange(12.0), **FEW).estimate.iloc[1] == pytest.approx(1)


class GroupEffects(RegressorMixin, BaseEstimator):
    """Predicts a known group's total, and 0 for any other."""

    def fit(self, X, y):
        self.totals_ = y.groupby(self._labels(X)).sum().to_dict()
        return self

    def predict(self, X):
        return np.array([self.totals_.get(label, 0.0) for label in self._labels(X)])

    def _labels(self, X):
        return np.asarray(X.g if "g" in X else X.index, dtype=object)


@pytest.mark.parametrize(
    "labels",
    [[2, 1, 0, 3], list("abcd"), pd.Categorical(list("abcd")), pd.date_range("2020-01-01", periods=4)],
    ids=["numbers", "text", "categories", "dates"],
)
@pytest.mark.parametrize("in_index", [False, True])
@pytest.mark.slow
def test_validation_fits_on_copies_told_apart_and_scores_the_rows_as_they_are(labels, in_index):
    frame = pd.DataFrame({"g": labels, "v": 1.0}).iloc[[0, 0, 1, 1, 2, 2, 3, 3]]
    groups, frame = frame.g.to_numpy(), frame.set_index("g") if in_index else frame
    seen, test = (frame[:6], 2 * frame.v[:6] + [-1, 1, -2, 2, -1, 1]), (frame[6:], 5 * frame.v[6:])
    options = {"groups": groups[:6], "test": test, "metric": "mae", **FEW}
    with pytest.raises(ValueError, match="relabel=True"):
        dr.bootstrap_validate(GroupEffects(), *seen, **options)
    merged = dr.bootstrap_validate(GroupEffects(), *seen, relabel=False, **options)
    assert merged.all_scores["resample", "mae"].max() == 10
    scores = dr.bootstrap_validate(GroupEffects(), *seen, relabel=True, **options).all_scores.droplevel(1, axis=1)
    assert set(scores["resample"]) == set(scores["oob"].dropna()) == {2}
    assert set(scores["holdout"]) == {5}


def test_validation_is_quiet_for_a_model_that_takes_the_label_for_a_number():
    model = make_pipeline(FunctionTransformer(np.sqrt), LinearRegression())
    frame = ROWS.assign(g=np.arange(12) // 2 * 7)
    call = partial(dr.bootstrap_validate, model, frame, np.sin(np.arange(12.0)), groups=frame.g, **FEW)
    assert call().estimate == call(relabel=False).estimate
    with pytest.warns(dr.ResamplingWarning, match="only renamed"):
        call(relabel=True)


@pytest.mark.parametrize("model", [DecisionTreeRegressor(), GaussianNB()], ids=["rounding", "counts of errors"])
def test_validation_is_quiet_where_scores_change_by_chance(model):
    groups = np.arange(60) // 5
    for seed in range(6):
        x, noise = np.random.default_rng(seed).normal(size=(2, 60))
        y = x + noise > 0 if isinstance(model, GaussianNB) else x + noise
        call = partial(dr.bootstrap_validate, model, np.c_[groups, x], y, groups=groups, resamples=4, seed=seed)
        assert call().estimate == call(relabel=False).estimate


def test_validation_refuses_a_classifier_with_an_effect_for_each_label():
    groups, y = np.arange(60) // 5, np.arange(60) % 7 < 3
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    call = partial(dr.bootstrap_validate, model, groups[:, None], y, groups=groups, resamples=4, metric="brier")
    with pytest.raises(ValueError, match="relabel=True"):
        call()
    assert call(relabel=True).estimate != call(relabel=False).estimate
