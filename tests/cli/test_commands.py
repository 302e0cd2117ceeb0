import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import daskresample as dr
from daskresample.cli import main
from daskresample.cli.models import MODELS

CURVE = "Auto.csv --target mpg --features horsepower"
TEXTBOOK = f"cv {CURVE} --model linear --degree 2 --cv loo"
OWN = """
import os, pathlib, time, warnings
from sklearn.dummy import DummyRegressor

class Noisy(DummyRegressor):
    def fit(self, X, y):
        print("fitting")
        warnings.warn("two\\nlines")
        return super().fit(X, y)

class Fussy(DummyRegressor):
    def fit(self, X, y):
        if 0 not in X.index:
            raise ValueError("no first row")
        return super().fit(X, y)

class Slow(DummyRegressor):
    def fit(self, X, y):
        pathlib.Path("started").touch()
        time.sleep(200)

def spread(column):
    return column.max() - column.min()
"""


@pytest.fixture
def own(cli):
    Path("own_models.py").write_text(OWN)


@pytest.mark.slow
def test_textbook_loocv_here_and_on_a_cluster(cli, client):
    result = cli(TEXTBOOK)
    assert "19.248" in result.stdout
    assert "95% interval" in result.stdout
    assert (result.exit_code, result.stderr) == (0, "")
    remote = cli.json(TEXTBOOK, "--scheduler", client.scheduler.address)
    assert remote["estimate"] == pytest.approx(19.248213)
    assert remote["run"]["backend"] == "cluster"
    assert cli.json(f"cv {CURVE} --no-shortcuts")["run"]["declined"] == "shortcuts are off"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.slow
def test_every_model_beats_guessing(cli, auto, name):
    auto.assign(thrifty=np.where(auto["mpg"] > 23, "yes", "no")).to_csv("Auto.csv", index=False)
    line = f"cv Auto.csv --model {name} --features weight,year,origin --categorical origin --cv 3"
    line += " --param n_estimators=5" * (name == "forest") + " --param max_iter=20" * (name == "boosting")
    if MODELS[name].regressor:
        assert cli.json(line, "--target", "mpg")["estimate"] < auto["mpg"].var() / 2
    else:
        assert "whole numbers that repeat" in cli.refusal(line, "--target", "mpg")
    if MODELS[name].classifier:
        assert cli.json(line, "--target", "thrifty")["estimate"] < 0.25
    else:
        assert "predicts numbers" in cli.refusal(line, "--target", "thrifty")


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--model knn --param n_neighbors=7", make_pipeline(StandardScaler(), KNeighborsRegressor(7))),
        ("--model sklearn.svm:SVR --param C=3.5 --param kernel=rbf --param tol=1e-9", SVR(C=3.5, tol=1e-9)),
    ],
)
def test_same_as_scikit_learn(cli, auto, options, model):
    X = auto[["weight", "acceleration"]].astype(float)
    expected = cross_val_score(
        model, X, auto["mpg"], cv=dr.KFold(4, repeats=2, seed=5), scoring="neg_mean_absolute_error"
    )
    line = f"cv Auto.csv --target mpg --features weight --features acceleration {options}"
    result = cli.json(f"{line} --cv 4 --repeats 2 --seed 5 --metric mae,r2")
    assert result["estimate"] == pytest.approx(-expected.mean())
    assert list(result["estimates"]) == ["mae", "r2"]


def test_groups_stay_together_and_are_no_feature(cli):
    line = "cv Auto.csv --target mpg --exclude name --groups year --cv loo"
    assert cli.json(line)["run"]["draws"] == 13
    assert "year" not in cli(line).stdout


def test_bootstrap_of_columns(cli, auto, own):
    line = "bootstrap Auto.csv --resamples 200 --column"
    result = cli.json(f"{line} mpg --statistic median --strata origin")
    assert result["se"] == pytest.approx(dr.bootstrap(auto["mpg"], "median", resamples=200, strata=auto["origin"]).se)
    for options, expected in {
        "mpg": auto["mpg"].mean(),
        "mpg --statistic quantile=0.9": auto["mpg"].quantile(0.9),
        "mpg,weight --statistic corr": auto["mpg"].corr(auto["weight"]),
        "mpg --statistic own_models:spread": 37.6,
    }.items():
        assert cli.json(f"{line} {options}")["estimate"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["thrifty.csv", "capitals.csv", "thrifty.parquet", "thrifty.xlsx"])
def test_the_mean_of_true_and_false_is_a_rate(cli, name):
    data = pd.DataFrame({"thrifty": np.arange(40) % 5 == 0, "year": np.arange(40) % 7})
    written = data.assign(thrifty=np.where(data["thrifty"], "TRUE", "FALSE")) if name == "capitals.csv" else data
    {".csv": written.to_csv, ".parquet": written.to_parquet, ".xlsx": written.to_excel}[Path(name).suffix](name)
    line = f"bootstrap {name} --resamples 20 --column"
    assert cli.json(line, "thrifty")["estimate"] == pytest.approx(0.2)
    assert cli.json(line, "thrifty,year", "--statistic", "corr")["estimate"] == pytest.approx(data.corr().iloc[0, 1])


def test_coefficients_are_in_the_files_units(cli, auto):
    line = "bootstrap Auto.csv --target mpg --resamples 20 --features"
    straight = cli.json(line, "horsepower")["estimate"]
    assert straight == pytest.approx({"intercept": 39.935861, "horsepower": -0.15784473})
    x, z, origin = auto["horsepower"], auto["year"], auto["origin"]
    terms = {"horsepower": x, "year": z, "horsepower^2": x**2, "horsepower * year": x * z, "year^2": z**2}
    terms |= {"origin=2": origin == 2, "origin=3": origin == 3}
    expected = np.linalg.lstsq(np.column_stack([x * 0 + 1, *terms.values()]), auto["mpg"])[0]
    curved = cli.json(line, "origin,horsepower,year", "--categorical", "origin", "--degree", 2)["estimate"]
    assert curved == pytest.approx(dict(zip(["intercept", *terms], expected, strict=True)), rel=1e-6)


def test_logistic_has_no_penalty(cli, default):
    default[:2000].to_csv("Default.csv", index=False)
    X = np.column_stack([default["balance"], default["student"] == "Yes"])[:2000]
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(X, default["default"][:2000])
    found = cli.json("bootstrap Default.csv --target default --features balance,student --resamples 5")["estimate"]
    assert list(found) == ["intercept", "balance", "student=Yes"]
    assert list(found.values()) == pytest.approx([*fit.intercept_, *fit.coef_[0]], rel=1e-6)


@pytest.mark.parametrize(("options", "C"), [("", np.inf), ("--param C=0.02", 0.02)])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.slow
def test_logistic_takes_c_without_a_warning_in_every_release(cli, auto, options, C):
    auto.assign(thrifty=auto["mpg"] > 23).to_csv("Auto.csv", index=False)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10))
    X, y = auto[["weight", "year"]].to_numpy(), auto["mpg"] > 23
    expected = log_loss(y, cross_val_predict(model, X, y, cv=LeaveOneOut(), method="predict_proba"))
    line = "cv Auto.csv --target thrifty --features weight,year --cv loo --metric log_loss --json"
    result = cli(f"{line} {options}")
    assert json.loads(result.stdout)["estimate"] == pytest.approx(expected)
    assert result.stderr == ""


def test_logistic_refuses_two_penalties(cli):
    line = "cv Auto.csv --target origin --features weight --model logistic --param C=2 --param alpha=1"
    assert ("Got both" if hasattr(LogisticRegression(), "alpha") else "no parameter 'alpha'") in cli.refusal(line)


@pytest.mark.parametrize("options", ["--model tree", "--model tree --degree 2", "--model lda", "--model logistic"])
def test_bootstrap_names_every_feature(cli, options):
    line = "bootstrap Auto.csv --target origin --features weight,year --resamples 5"
    assert any("weight" in name for name in cli.json(f"{line} {options}")["estimate"])
    assert "x0" not in cli(f"{line} {options}").stdout


def test_separated_classes_are_warned_of(cli, auto):
    auto.assign(heavy=auto["weight"] > 3000).to_csv("Auto.csv", index=False)
    assert "--param C=1" in cli("bootstrap Auto.csv --target heavy --features weight --resamples 3").stderr


def test_select(cli):
    result = cli.json(f"select {CURVE} --grid degree=1:3 --cv loo")
    assert result["best"] == "degree=2"
    assert [row["validation"] for row in result["table"].values()] == pytest.approx([24.231514, 19.248213, 19.334984])
    result = cli.json(f"select {CURVE} --model knn --grid n_neighbors=9:1:-4 --grid p=1,2 --cv 3 --outer 2")
    assert list(result["table"])[:3] == ["n_neighbors=9, p=1", "n_neighbors=9, p=2", "n_neighbors=5, p=1"]
    assert (len(result["table"]), result["method"]) == (6, "nested")
    assert list(cli.json(f"select {CURVE} --grid model=linear,tree --cv 3")["table"]) == ["model=linear", "model=tree"]


def test_race(cli):
    result = cli.json(f"select {CURVE} --model ridge --grid alpha=1e6,1e5,1 --race")
    assert [row["folds"] for row in result["table"].values()] == [3, 3, 10]
    assert "--race cannot be nested. Got --outer 2" in cli.refusal(f"select {CURVE} --grid degree=1:2 --race --outer 2")


def test_timeout(cli):
    assert "--timeout 0.0" in cli.refusal(f"cv {CURVE} --timeout 0")
    assert cli.json(f"cv {CURVE} --timeout 60")["estimate"] == pytest.approx(cli.json(f"cv {CURVE}")["estimate"])


def test_cost(cli):
    result = cli.json("cost Auto.csv --target mpg --model tree")
    assert result["fits"] == 392
    assert result["estimate"] > 0


@pytest.mark.slow
def test_demo(cli):
    X, y = load_diabetes(return_X_y=True)
    result = cli.json("demo --workers 2")
    shortcut, refits = result["loocv"]
    assert result["estimate"] == pytest.approx(np.corrcoef(X[:, 2], y)[0, 1])
    assert shortcut["estimate"] == pytest.approx(dr.loocv(LinearRegression(), X, y).estimate)
    assert shortcut["run"]["shortcut"]
    assert (refits["run"]["backend"], refits["run"]["shortcut"], result["run"]["draws"]) == ("processes", None, 10_000)


def test_checkpoint_resumes(cli):
    line = f"cv {CURVE} --model tree --checkpoint kept"
    first, second = cli.json(line), cli.json(line)
    assert (first["run"]["resumed"], second["run"]["resumed"], second["estimate"]) == (0, 10, first["estimate"])


def test_report_is_written_and_never_over_the_data(cli):
    assert cli.json(TEXTBOOK, "--report", "out.html")["estimate"] == pytest.approx(19.248213)
    assert "19.248" in Path("out.html").read_text(encoding="utf-8")
    before = Path("Auto.csv").read_bytes()
    os.link("Auto.csv", "same.html")
    assert "must not replace the data" in cli.refusal(TEXTBOOK, "--report", "same.html")
    assert ".html" in cli.refusal(TEXTBOOK, "--report", "Auto.csv")
    assert Path("Auto.csv").read_bytes() == before


@pytest.mark.parametrize("folder", ["out.html", "out.html/kept", "~/out.html"])
def test_the_checkpoint_cannot_take_the_reports_name(cli, monkeypatch, folder):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, os.getcwd())
    assert "a name of their own" in cli.refusal(TEXTBOOK, "--report", "out.html", "--checkpoint", folder)
    assert not Path("out.html").exists()


BAD = {
    "cv nowhere.csv --target mpg": "does not exist",
    "cv Auto.csv": "--target",
    "cv Auto.csv --target mgp": "'mpg'",
    "cv Auto.csv --target mpg --features horsepowr": "Did you mean 'horsepower'",
    "cv Auto.csv --target mpg --features mpg": "cannot be a feature",
    "cv Auto.csv --target name": "301 different values",
    "cv Auto.csv --target mpg --degree 20": "at most 10,000 terms",
    "cv Auto.csv --target mpg --features name --degree 2": "numeric feature",
    f"cv {CURVE} --model forrest": "Did you mean 'forest'",
    f"cv {CURVE} --model nowhere:Model": "No module named",
    f"cv {CURVE} --model math:pi": "must name an estimator",
    f"cv {CURVE} --model knn --param n_neighbours=3": "Did you mean 'n_neighbors'",
    f"cv {CURVE} --model sklearn.svm:SVR --param kernal=rbf": "Did you mean 'kernel'",
    f"select {CURVE} --model ridge --grid alhpa=1,2": "Did you mean 'alpha'",
    f"cv {CURVE} --model knn --param n_neighbors=many": "must be an int",
    f"cv {CURVE} --param alpha": "name=value",
    f"cv {CURVE} --cv 1": "2 or more folds",
    f"cv {CURVE} --cv 999": "392",
    f"cv {CURVE} --cv loo --repeats 2": "--repeats",
    f"cv {CURVE} --test-size 0.2": "--cv holdout",
    f"cv {CURVE} --cv holdout --test-size 2": "between 0 and 1",
    f"cv {CURVE} --metric auc": "classifiers",
    f"cv {CURVE} --seed -1": "--seed -1",
    f"cv {CURVE} --workers 0": "at least 1",
    f"cv {CURVE} --workers 2 --scheduler 127.0.0.1:1": "--workers counts local cores, so it cannot go with --scheduler",
    f"cv {CURVE} --scheduler tcp://": "host and a port",
    f"cv {CURVE} --scheduler http://127.0.0.1:1": "tcp://HOST",
    f"bootstrap {CURVE} --model sklearn.svm:SVR": "coef_ with a column per feature",
    f"cv {CURVE} --encoding klingon": "--encoding",
    f"cv {CURVE} --encoding hex": "--encoding",
    f"cv {CURVE} --report missing/out.html": "missing or read-only",
    f"cv {CURVE} --checkpoint Auto.csv": "is a file",
    f"cv {CURVE} --checkpoint Auto.csv/kept": "folder",
    "cv Auto.csv --target origin --features weight --model lda --cv loo --metric auc": "--cv pairs",
    "bootstrap Auto.csv": "neither",
    f"bootstrap {CURVE} --column mpg": "both kinds",
    f"bootstrap {CURVE} --model knn": "neither",
    "bootstrap Auto.csv --column name": "needs numbers",
    "bootstrap Auto.csv --column mpg --statistic meen": "Did you mean 'mean'",
    "bootstrap Auto.csv --column mpg --statistic corr": "--statistic corr needs two columns. Got 1. Write --column A,B",
    "bootstrap Auto.csv --column mpg --statistic quantile=90": "from 0 to 1. Got 'quantile=90'",
    "bootstrap Auto.csv --column mpg --statistic math:pi": "--statistic must be one of",
    "bootstrap Auto.csv --column mpg --statistic quantile": "quantile=0.9",
    "bootstrap Auto.csv --column mpg --resamples 99999999999": "--resamples",
    f"select {CURVE} --model knn --grid n_neighbors=1:999999999999": "at most 10,000 candidates",
    f"select {CURVE} --model ridge --grid alpha=0.1:1": "whole numbers",
    f"select {CURVE} --degree 2 --grid degree=1:3": "cannot be fixed too",
    f"select {CURVE} --grid degree=0:3": "at least 1",
}


@pytest.mark.parametrize("line", BAD)
def test_bad_input(cli, line):
    assert BAD[line] in cli.refusal(line)


def test_a_failed_fit(cli, own):
    line = f"cv {CURVE} --model own_models:Fussy"
    message = cli.refusal(line, status=1)
    assert "no first row" in message
    assert "--skip-failures" in message
    assert "in fit" in cli(line, "--traceback").stderr
    assert len(cli.json(line, "--skip-failures")["run"]["failures"]) == 1


def test_only_json_on_stdout_and_a_line_per_warning(cli, own):
    result = cli(f"cv {CURVE} --model own_models:Noisy --cv 2 --json")
    assert json.loads(result.stdout)["run"]["draws"] == 2
    assert result.stderr.splitlines() == [
        "fitting",
        "fitting",
        "warning: two lines [2 times in this run, in draws 0, 1]",
    ]


def test_names_cannot_steer_the_terminal(cli, auto):
    auto.assign(origin="\x1b[2J\u202e\nrow" + auto["origin"].astype(str)).rename(
        columns={"weight": "\x1b]0;w\x07"}
    ).to_csv("Auto.csv", index=False)
    for line in ("bootstrap Auto.csv --target mpg --resamples 5", "cv Auto.csv --target nothing"):
        output = cli(line).output
        assert r"\x1b]0;w\x07" in output
        assert all(line.isprintable() and not line.startswith("row") for line in output.split("\n"))


def test_help_has_examples_and_imports_nothing_heavy():
    script = (
        "import sys; from daskresample.cli import main\n"
        "for name in [[], *([name] for name in main.commands)]: main([*name, '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pandas', 'sklearn', 'dask'} & set(sys.modules)"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert shown.count("Examples:") == len(main.commands) + 1


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
@pytest.mark.slow
def test_ctrl_c(cli, own):
    line = [sys.executable, "-m", "daskresample", *f"cv {CURVE} --model own_models:Slow --workers 1".split()]
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not Path("started").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("error: Interrupted.\n", 130)
