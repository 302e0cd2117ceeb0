"""``validate``, odds ratios, and what a command's report says of missing values."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import daskresample as dr

LOGISTIC = "bootstrap ill.csv --target ill --resamples 40"


@pytest.fixture
def ill(cli):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"dose": rng.normal(500, 100, 300), "sex": rng.choice(["f", "m"], 300)})
    data["ill"] = np.where(rng.logistic(size=300) < (data["dose"] - 500) / 100 + (data["sex"] == "m"), "yes", "no")
    data.to_csv("ill.csv", index=False)
    return data


def report():
    return html.unescape(Path("r.html").read_text("utf-8"))


def test_validate_subtracts_the_optimism_of_plain_refits(cli, auto):
    found = cli.json("validate Auto.csv --target mpg --features horsepower,weight --resamples 30 --seed 3")
    X, y = auto[["horsepower", "weight"]].to_numpy(float), auto["mpg"].to_numpy()

    def optimism(rows):
        errors = (LinearRegression().fit(X[rows], y[rows]).predict(X) - y) ** 2
        return errors[rows].mean() - errors.mean()

    refits = dr.bootstrap(np.arange(len(y)), optimism, resamples=30, seed=3, engine=dr.Engine(workers=1))
    apparent = np.mean((LinearRegression().fit(X, y).predict(X) - y) ** 2)
    assert found["method"] == "optimism"
    assert found["estimate"] == pytest.approx(apparent - refits.replicates.mean())


def test_validate_takes_the_options_of_its_siblings(cli, ill):
    line = "validate ill.csv --target ill --resamples 20 --method .632+ --metric recall,auc --positive no --strata sex"
    found = cli.json(line, "--threshold", 0.3, "--report", "r.html")
    assert (found["method"], found["positive"], found["threshold"]) == (".632+", "no", 0.3)
    assert "20 bootstrap resamples of the rows within strata" in report()
    assert "no --scheduler" in cli.refusal(line, "--detach", "job")


def test_a_model_that_memorises_is_pointed_to_the_option(cli, ill):
    assert "Use --method .632+" in cli("validate ill.csv --target ill --model tree --resamples 10").stderr


@pytest.mark.parametrize("option", ["", "--no-shortcuts"])
def test_odds_ratios_are_those_of_statsmodels(cli, ill, option):
    formulas = pytest.importorskip("statsmodels.formula.api")
    fit = formulas.logit("ill ~ dose + sex", ill.assign(ill=(ill["ill"] == "yes") * 1)).fit(disp=0)
    found = cli.json(f"{LOGISTIC} {option}")
    ratios = pd.DataFrame(found["odds_ratios"])
    assert list(ratios) == ["dose", "sex=m"]
    np.testing.assert_allclose(ratios.loc["odds_ratio"], np.exp(fit.params[["dose", "sex[T.m]"]]), 1e-6)
    for end in ("low", "high"):
        np.testing.assert_allclose(np.log(ratios.loc[end]), pd.Series(found["ci"][end])[list(ratios)])


def test_odds_ratios_are_printed_and_reported_for_the_named_class(cli, ill):
    printed = cli(LOGISTIC, "--report", "r.html").stdout
    figure = printed.partition("Odds ratios of yes, per unit")[2].partition("sex=m")[2].split()[0]
    assert float(figure) > 1 and f"<td>{figure}</td>" in report().partition("Odds ratios of yes")[2]


@pytest.mark.parametrize("option", ["--param C=1", "--model lasso", "--model ridge", "--model lda", "--degree 2"])
@pytest.mark.slow
def test_other_models_have_no_odds_ratios(cli, ill, option):
    assert "odds_ratios" not in cli.json(f"{LOGISTIC} {option}")


@pytest.mark.slow
def test_jobs_give_the_same_odds_ratios_and_validation(cli, ill, client):
    where = "--scheduler", client.scheduler.address
    for line, key in ((LOGISTIC, "odds_ratios"), ("validate ill.csv --target ill --resamples 10", "table")):
        cli(line, *where, "--detach", key)
        fetched = cli.json("jobs", *where, key, "--forget")
        pd.testing.assert_frame_equal(pd.DataFrame(fetched[key]), pd.DataFrame(cli.json(line)[key]))


def test_three_classes_have_no_odds_ratios(cli):
    line = "bootstrap Auto.csv --target origin --categorical origin --features mpg --resamples 10"
    assert "odds_ratios" not in cli.json(line)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cv ill.csv --target ill --drop-missing", "Another 5 rows had missing values"),
        ("cv ill.csv --target ill --impute", "had 5 missing values"),
        ("bootstrap ill.csv --column dose --resamples 50 --drop-missing", "Another 2 rows had missing values"),
    ],
)
@pytest.mark.slow
def test_the_methods_count_the_gaps_of_the_file(cli, ill, line, said):
    ill.assign(dose=ill["dose"].mask(ill.index < 2), sex=ill["sex"].mask(ill.index > 296)).to_csv(
        "ill.csv", index=False
    )
    cli(line, "--report", "r.html")
    assert said in report() and "No values were missing" not in report()
