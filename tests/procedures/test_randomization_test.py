"""randomization_test, against SciPy's permutation test and against counting by hand."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import daskresample as dr
from daskresample.schemes.arrangements import Pairings, Reassignments, Swaps
from daskresample.schemes.units import Units
from daskresample.shortcuts.kernels import arrangements, compiled

RNG = np.random.default_rng(0)
A, B = RNG.gamma(2, size=(2, 24)).round(1) + np.array([[0.8], [0]])
SERIAL, PLAIN = dr.Engine(workers=1), dr.Engine(workers=1, shortcuts=False)
FUNCTIONS = {
    "mean_difference": lambda a, b, axis=-1: a.mean(axis) - b.mean(axis),
    "median": lambda a, b, axis=-1: np.median(a, axis) - np.median(b, axis),
    "var": lambda a, b, axis=-1: a.var(axis, ddof=1) - b.var(axis, ddof=1),
    "ratio": lambda a, b, axis=-1: a.sum(axis) / b.sum(axis),
    "corr": lambda a, b, axis=-1: stats.pearsonr(a, b, axis=axis).statistic,
}


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *itertools.product(["mean_difference", "median", "var"], ["independent", "samples"]),
        ("ratio", "samples"),
        ("corr", "pairings"),
    ],
)
def test_exact_tests_equal_scipys(name, kind, alternative):
    a, b = A[:6], B[: 4 if kind == "independent" else 6]
    data, function = (
        ((b,), lambda b, axis: FUNCTIONS[name](a, b, axis)) if name == "corr" else ((a, b), FUNCTIONS[name])
    )
    theirs = stats.permutation_test(data, function, permutation_type=kind, alternative=alternative)
    ours = dr.randomization_test((a, b), name, paired=kind == "samples", alternative=alternative, engine=SERIAL)
    assert ours.exact and (ours.estimate, ours.pvalue) == pytest.approx((theirs.statistic, theirs.pvalue))
    np.testing.assert_allclose(np.sort(ours.null), np.sort(theirs.null_distribution), atol=1e-12)


def test_groups_trade_whole_and_within_strata():
    a, b = (
        pd.DataFrame({"v": A[:7], "g": list("aabbbcd"), "s": list("xxyyyxy")}),
        pd.DataFrame({"v": B[:5], "g": list("abbcd"), "s": list("yxxyx")}),
    )
    both = pd.concat([a, b.assign(g=b["g"].str.upper())])
    subsets = (itertools.combinations(own["g"].unique(), 2) for _, own in both.groupby("s"))
    firsts = (both["g"].isin(x + y) for x, y in itertools.product(*subsets))
    expected = sorted(both["v"][first].mean() - both["v"][~first].mean() for first in firsts)
    for statistic in ("mean_difference", lambda a, b: a["v"].mean() - b["v"].mean()):
        result = dr.randomization_test((a, b), statistic, groups="g", strata="s", engine=SERIAL)
        np.testing.assert_allclose(np.sort(result.null), expected, atol=1e-12)


@pytest.mark.parametrize("compiling", [False, True])
@pytest.mark.parametrize("statistic", ["mean_difference", "std", dr.quantile([0.2, 0.5]), "ratio", "corr"], ids=str)
def test_kernels_give_the_plain_values(statistic, compiling, monkeypatch):
    monkeypatch.setattr(arrangements, "worth_compiling", lambda work: compiling)
    labels, weights = np.arange(24) * np.arange(24) // 40, 1 + B
    designs = [{"paired": True}, {"paired": True, "weights": weights, "strata": labels % 2}]
    designs += [{"paired": True, "groups": labels}] * (statistic != "corr")
    if statistic not in ("ratio", "corr"):
        designs += [{}, {"groups": (labels, labels), "strata": (labels % 3, labels % 2)}, {"weights": (weights, A)}]
    for design in designs:
        fast, plain = (
            dr.randomization_test((A, B), statistic, permutations=30, engine=engine, **design)
            for engine in (SERIAL, PLAIN)
        )
        assert fast.run.shortcut or (statistic == "corr" and "weights" in design)
        np.testing.assert_allclose(fast.null, plain.null, atol=1e-12)
        np.testing.assert_array_equal(fast.pvalue, plain.pvalue)


def test_the_compiled_table_is_the_plain_one_for_long_and_lopsided_strata():
    sizes, takes = np.array([40_000, 3, 700, 5, 2_000]), np.array([17_000, 0, 1, 5, 1_999])
    scheme = Reassignments(Units(sizes.sum(), strata=np.repeat(np.arange(5), sizes)), takes, 9, 1)
    table = compiled.reassignments(scheme.keys(range(3, 9)), sizes, takes)
    np.testing.assert_array_equal(table, scheme.table(range(3, 9)))
    assert (np.add.reduceat(table.astype(int), scheme.units.starts, axis=1) == takes).all()


@pytest.mark.parametrize(
    ("scheme", "count"),
    [(Reassignments(Units(6), np.array([2]), 3, 0), 15), (Swaps(Units(4), 3, 0), 16), (Pairings(Units(4), 3, 0), 24)],
)
def test_random_arrangements_are_uniform(scheme, count):
    seen = np.unique(scheme.table(range(6_000)), axis=0, return_counts=True)[1]
    assert len(seen) == count and stats.chisquare(seen).pvalue > 0.001


def test_the_data_count_among_random_arrangements_and_ties_as_extreme():
    result = dr.randomization_test((A + 100, B), alternative="greater", permutations=99)
    assert (result.exact, result.pvalue) == (False, 0.01)
    assert dr.randomization_test((np.full(9, 0.1), np.full(20, 0.1))).pvalue == 1
    events = np.arange(8) < 6, np.arange(7) < 2
    fisher = stats.fisher_exact([[6, 2], [2, 5]], alternative="greater").pvalue
    assert dr.randomization_test(tuple(1e9 + e for e in events), alternative="greater").pvalue == pytest.approx(fisher)


def test_containers_engines_and_checkpoints_agree(tmp_path):
    def gap(a, b):
        return float(np.mean(list(a)) - np.mean(list(b)))

    expected = dr.randomization_test((A, B), permutations=20).null
    for kind in (list, pd.Series, pl.Series):
        np.testing.assert_allclose(
            dr.randomization_test((kind(A), kind(B)), gap, permutations=20, engine=SERIAL).null, expected
        )
    lazy = dr.randomization_test((A, B), permutations=20, lazy=True).compute(scheduler="sync")
    np.testing.assert_allclose(lazy.null, expected)
    kept = dr.Engine(workers=1, checkpoint=tmp_path)
    dr.randomization_test((A[:4], B[:4]), permutations=20, engine=kept)
    assert dr.randomization_test((A[:4], B[:4]), engine=kept).null.mean() == pytest.approx(0)


def test_a_result_prints_pickles_and_reports(tmp_path):
    result = dr.randomization_test(
        (A, B), lambda a, b: {"<b>": a.max() - b.max(), "sum": a.sum()}, permutations=50, engine=SERIAL
    )
    copy = pickle.loads(pickle.dumps(result))
    assert json.loads(json.dumps(copy.to_dict()))["pvalue"] == result.pvalue.to_dict()
    assert "50 reassignments of 48 rows" in repr(copy) and "&lt;b&gt;" in copy._repr_html_()
    assert "data:image/svg" in copy.report(tmp_path / "test.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (A, {}, "tuple of two samples"),
        ((A, B[:5]), {"paired": True}, "same number of rows"),
        ((A, B), {"alternative": "larger"}, "alternative must be"),
        ((A, B), {"permutations": 0}, "at least 1"),
        ((A, B), {"statistic": "ratio"}, "paired=True"),
        ((A, B), {"statistic": np.mean}, "must take two samples"),
        ((A, B), {"statistic": "corr", "groups": A}, "cannot keep groups whole"),
        ((A, B), {"groups": A}, "must be a tuple"),
        ((A, B), {"strata": (np.zeros(24), np.ones(24))}, "must hold both samples"),
        ((A, [np.nan, 1]), {}, "finite"),
        ((A, np.eye(3)), {"statistic": max}, "same columns"),
    ],
)
def test_bad_input_is_refused(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        dr.randomization_test(data, **options)
