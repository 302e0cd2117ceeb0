"""The methods paragraph is true of the result in hand."""

import html
import pickle
import re
import tarfile
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import daskresample as dr
from daskresample.core.sample import Sample
from daskresample.results import methods, phrases, subject
from daskresample.results.references import REFERENCES

pytestmark = pytest.mark.filterwarnings("ignore")

HERE = {"engine": dr.Engine(workers=1)}
FEW = {"resamples": 40, **HERE}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3))
y = X[:, 0] + RNG.normal(size=60)
ILL = pd.Series(np.where(y >= np.sort(y)[-21], "yes", "no"), name="ill")
GROUPS = np.arange(60) // 3
SURVIVAL = np.array(list(zip(np.arange(60) % 3 > 0, np.exp(-y), strict=True)), [("event", bool), ("time", float)])
RIDGES = dr.grid(Ridge(), alpha=[0.1, 10, 1_000])
IN_TIME = dr.RollingOrigin(30, horizon=5)
OWN = "daskresample's own"
CITATION = re.compile(r"((?:[A-Z]\w+ and )?[A-Z]\w+(?: et al\.)?) \(?((?:19|20)\d\d)[);]")


class Fails(DummyRegressor):
    def fit(self, X, target):
        if y[0] not in target:
            raise RuntimeError("no first row")
        return super().fit(X, target)


class Risk(sklearn.base.BaseEstimator):
    def fit(self, X, target):
        return self

    def predict(self, X):
        return X[:, 0]


def folds(model=None, target=y, **options):
    return dr.cross_validate(Ridge() if model is None else model, X, target, **{"cv": 5, **HERE, **options})


def validated(method, metric="auc"):
    return dr.bootstrap_validate(GaussianNB(), X, ILL, method=method, metric=metric, **FEW)


# Each call, what its paragraph must say, and what it must not.
CASES = {
    "folds": (
        lambda: folds(Ridge(alpha=3), cv=dr.KFold(4, repeats=2), groups=GROUPS, weights=np.ones(60), seed=7),
        "60 rows of 3 columns in 20 groups|No values were missing|had weights|Ridge(alpha=3)|mean squared error|"
        f'4-fold cross-validation by group (Stone 1974), repeated 2 times|"adjusted" method, which is {OWN}|overlap|'
        f"seed was 7.|daskresample {dr.__version__}|scikit-learn {sklearn.__version__}|NumPy {np.__version__}",
        "event|autocorrelation",
    ),
    "events": (
        lambda: folds(GaussianNB(), ILL, metric="auc"),
        "ill, had 21 events (35.0%), coded yes|Wilson",
        "Hall|weights",
    ),
    "the other class": (
        lambda: folds(GaussianNB(), ILL, metric=dr.Metric("recall", positive="no", threshold=0.3)),
        "39 events (65.0%), coded no|at a threshold of 0.3",
        "yes",
    ),
    "three classes": (lambda: folds(GaussianNB(), GROUPS % 3), "0 in 21 rows, 1 in 21 rows and 2 in 18 rows", "event"),
    "survival": (
        lambda: folds(Risk(), SURVIVAL, cv=3, metric=dr.Metric("auc", time=1)),
        "40 had an event and 20 were censored|ROC curve at time 1|Uno",
        "Graf",
    ),
    "holdout": (lambda: folds(cv=dr.Holdout(0.25, seed=4)), "holdout of 15 rows|the splits was 4", "overlap|averaged"),
    "time": (lambda: folds(cv=IN_TIME), "rolling origin|horizon of 5|autocorrelation", "overlap|Stone"),
    "failure": (
        lambda: folds(Fails(), engine=dr.Engine(workers=1, on_error="skip")),
        "left out 1 split that failed",
        "partial",
    ),
    "approximate": (
        lambda: dr.loocv(RandomForestRegressor(20), X, y, approximate=True, **HERE),
        "not refitted for each row",
        "rounded",
    ),
    "partitions": (
        lambda: dr.cross_validate(
            Ridge(), dd.from_pandas(pd.DataFrame(X), 2), dd.from_pandas(pd.Series(y), 2), cv=3, **HERE
        ),
        "60 rows of 3 columns|hashed 3-fold",
        "missing",
    ),
    "threshold": (
        lambda: folds(GaussianNB(), ILL).choose_threshold("f1"),
        "best by the F1 score.|Tsamardinos",
        "order",
    ),
    "threshold in time": (
        lambda: folds(GaussianNB(), ILL, cv=IN_TIME).choose_threshold("f1"),
        "in time order",
        "Tsamardinos|interval",
    ),
    "race": (
        lambda: dr.select(RIDGES, X, y, cv=6, race=True, rule="one_se", **HERE),
        "3 candidates|raced|one standard error|Tsamardinos|percentile",
        "nested|adjusted",
    ),
    "choice of a rate": (
        lambda: dr.select({"a": GaussianNB(), "b": GaussianNB(var_smoothing=1)}, X, ILL, cv=3, **HERE),
        "Tsamardinos|adjusted|Wilson",
        "percentile|raced",
    ),
    "nested": (lambda: dr.select(RIDGES, X, y, cv=3, outer=4, **HERE), "Varma|within 4-fold", "Tsamardinos"),
    "choice in time": (lambda: dr.select(RIDGES, X, y, cv=IN_TIME, **HERE), "in time order", "Tsamardinos|interval"),
    "comparison": (
        lambda: dr.compare(RIDGES, X, y, cv=5, level=0.9, **HERE),
        f"3 models|90% confidence|Bayle|increased by 20%|addition is {OWN}|Holm",
        "Nadeau",
    ),
    "repeated comparison": (
        lambda: dr.compare(RIDGES, X, y, cv=dr.KFold(5, repeats=2), correction="fdr", **HERE),
        "Nadeau|Benjamini",
        f"{OWN}|Holm",
    ),
    "comparison in time": (lambda: dr.compare(RIDGES, X, y, cv=IN_TIME, **HERE), "Diebold", "increased"),
    "optimism": (
        lambda: validated("optimism", ["auc", "calibration_slope"]),
        f"40 bootstrap resamples|Harrell|ROC curve are by a method that is {OWN}|slope are location-shifted",
        "rule",
    ),
    ".632+": (lambda: validated(".632+"), f".632+ rule|{OWN}", "Harrell|Noma"),
    "mean": (
        lambda: dr.bootstrap(y, "mean", groups=GROUPS, strata=GROUPS % 2, **FEW),
        f'in 20 groups, in 2 strata|40 resamples of 20 groups|each stratum|"expanded" method, which is {OWN}|BCa',
        "model|scikit-learn",
    ),
    "two samples": (lambda: dr.bootstrap((y[:25], y[25:]), "mean_difference", **FEW), "25 and 35 rows", "strata"),
    "gaps": (lambda: dr.bootstrap(np.r_[y, np.nan, np.nan], np.nanmean, **FEW), "2 missing values", "No values"),
    "rate": (lambda: dr.bootstrap(y > 0, "mean", **FEW), "Wilson", "expanded"),
    "blocks": (lambda: dr.bootstrap(y, "mean", scheme=dr.Blocks(4, kind="moving"), **FEW), "Künsch", "replacement"),
    "extreme": (lambda: dr.bootstrap(y, np.max, scheme=dr.Subsample(10, rate=1), **FEW), "10 out of 60|basic", OWN),
    "parametric": (
        lambda: dr.bootstrap(y, "mean", scheme=dr.Parametric(lambda data, rng: rng.normal(size=60)), **FEW),
        "40 parametric resamples|simulated",
        "replacement",
    ),
    "model": (lambda: dr.bootstrap_model(Ridge(), X, y, **FEW), "expanded|percentile", "BCa"),
    "wild": (
        lambda: dr.bootstrap_model(LinearRegression(), X, y, scheme=dr.Residuals(wild=True), groups=GROUPS, **FEW),
        "Wu 1986|Cameron",
        OWN,
    ),
    "difference": (
        lambda: dr.bootstrap_score(ILL, {"a": ILL, "b": np.roll(ILL, 1)}, "accuracy", **FEW).difference("a", "b"),
        "21 events|fixed predictions|difference (a - b) in the accuracy|Tango",
        "model was",
    ),
    "jackknife": (lambda: dr.jackknife(y, "mean", groups=GROUPS, **HERE), f"each of the 20 groups|ABC|{OWN}", "Wilson"),
    "exact": (
        lambda: dr.randomization_test((y[:3], y[3:7]), alternative="less", **HERE),
        "3 and 4 rows|all 35 |one-sided (less), and exact",
        "Phipson",
    ),
    "random": (lambda: dr.randomization_test((y[:30], y[30:]), permutations=99, **HERE), "99 random|Phipson", "exact"),
    "permutation": (lambda: dr.permutation_test(Ridge(), X, y, permutations=9, cv=2, **HERE), "9 permutations", OWN),
    "screen": (
        lambda: dr.screen(np.c_[X, np.ones(60)], ILL, permutations=99, control="fdr", **HERE),
        "21 events|each of 3 features|1 constant feature|Benjamini",
        "Westfall",
    ),
    "performance": (lambda: dr.performance_interval(Ridge(), X, y, folds=3, repeats=3, **HERE), "Bates", "Nadeau"),
    "curve": (lambda: dr.learning_curve(Ridge(), X, y, cv=3, **HERE), "to 40 rows|adjusted", "bootstrap"),
    "importance": (lambda: dr.importance(Ridge(), X, y, cv=3, method="drop", **HERE), "refitted without", "permuted"),
    "prediction": (lambda: dr.predict_interval(Ridge(), X, y, X[:2], **HERE), "2 new rows|Barber", "confidence"),
    "cost": (lambda: dr.estimate_cost(Ridge(), X, y, **HERE), "60 fits", "interval"),
}


def assert_well_formed(text):
    paragraph, _, listed = text.partition("\n\n")
    assert re.fullmatch(r"[A-Z][^\n{}]*\.", paragraph) and not re.search(r"  | [,.] |\.\.|None|\bnan\b", paragraph)
    cited = {(authors.split()[0], year) for authors, year in CITATION.findall(paragraph)}
    assert sorted(cited) == sorted(re.findall(r"^(\w+) [^(]*\((\d{4})\)", listed, re.MULTILINE))


@pytest.mark.parametrize("case", CASES)
def test_the_paragraph_says_what_was_done(case):
    call, said, unsaid = CASES[case]
    text = call().methods()
    paragraph = text.partition("\n")[0]
    assert [words for words in said.split("|") if words not in paragraph] == [], paragraph
    assert [words for words in unsaid.split("|") if words in paragraph] == [], paragraph
    assert_well_formed(text)


def test_every_class_of_result_has_a_paragraph():
    kinds = [getattr(dr, name) for name in dr.__all__ if name.endswith(("Result", "Estimate")) and name != "Result"]
    assert [kind for kind in kinds if not {base.__name__ for base in kind.__mro__} & set(methods._DESIGNS)] == []


def test_the_references_are_those_that_some_sentence_cites():
    source = "".join(Path(module.__file__).read_text("utf-8") for module in (methods, phrases))
    cited = re.findall(r"((?:[A-Z]\w+ and )?[A-Z]\w+(?: et al\.)?) \(?((?:19|20)\d\d)\b", source)
    assert {" ".join(each) for each in cited} == set(REFERENCES)


def test_versions_are_those_of_the_run(monkeypatch):
    monkeypatch.setattr(subject, "__version__", "0.0.7")
    stored = pickle.dumps(folds())
    monkeypatch.undo()
    assert "daskresample 0.0.7," in pickle.loads(stored).rescore("mae").methods()


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parents[1].glob("released/format_*.tar.xz")), ids=lambda path: path.name
)
@pytest.mark.slow
def test_results_of_earlier_releases_have_a_paragraph(archive):
    with tarfile.open(archive) as files:
        stored = [files.extractfile(each).read() for each in files if re.match("new/(?!.*lambda)", each.name)]
    assert stored
    for text in (pickle.loads(each).methods() for each in stored):
        assert "version was not recorded" in text and "missing" not in text
        assert_well_formed(text)


@pytest.mark.parametrize("kind", ["array", "pandas", "polars", "sparse"])
def test_missing_values_are_counted(kind):
    gaps = X.copy()
    gaps[[3, 9, 9], [0, 1, 2]] = np.nan
    convert = {"array": np.asarray, "pandas": pd.DataFrame, "sparse": sparse.csr_array}.get(kind)
    data = (convert or pytest.importorskip("polars").DataFrame)(gaps)
    result = dr.cross_validate(make_pipeline(SimpleImputer(), Ridge()), data, y, cv=2, **HERE)
    assert "3 missing values" in result.methods()


def test_data_that_cannot_be_counted_are_passed_over():
    sequences = pd.Series([[0], [0, 1]] * 30)
    found = subject.Subject.of([], Sample(SURVIVAL, sequences, 60))
    assert (found.rows, found.classes, found.missing) == (60, (), None)


def test_a_formula_model_has_its_own_name_and_counts_its_dropped_rows():
    class Formula:
        described, dropped = "OLS of y ~ x", 12

    result = folds()
    result._subject = subject.Subject.of([Formula()], Sample(np.arange(60)[:, None], y, 60))
    assert result._subject.notes() == ["12 of 72 rows have missing values, and were dropped."]
    assert result.methods().startswith(
        "The data were 60 rows. Another 12 rows had missing values, and we dropped them. The model was OLS of y ~ x."
    )


def test_a_report_ends_with_the_methods_as_text(tmp_path):
    result = folds(target=pd.Series(y, name="<b>y</b>"))
    page = result.report(tmp_path / "report.html").read_text("utf-8")
    ending = re.findall(r"<p[^>]*>(.*)</p>", page.partition("<h2>Methods</h2>")[2])
    assert list(map(html.unescape, ending)) == list(filter(None, result.methods().split("\n")))
    assert "<b>" not in page and "<b>y</b>" in result.methods()


def test_a_splitter_of_scikit_learn_is_given_with_its_own_seed():
    folds = KFold(4, shuffle=True, random_state=42)
    result = pickle.loads(pickle.dumps(dr.cross_validate(GaussianNB(), X, ILL, cv=folds, **HERE)))
    for text in (result.methods(), result.choose_threshold("f1").methods()):
        assert "KFold(n_splits=4, random_state=42, shuffle=True)" in text
        assert "The random seed was" not in text
