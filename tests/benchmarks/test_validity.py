import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, f1_score, recall_score, roc_auc_score

from benchmarks.validity.problems import Nearest, Problem
from benchmarks.validity.study import run_cell, summarise
from benchmarks.validity.survival import Exponential, Survival
from benchmarks.validity.trials import CELLS, Cell, Finding

ONE_OF_EACH = {cell.trial: cell for cell in CELLS if "Cox" not in cell.settings}


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"task": "regression", "noise": "exponential", "persistence": 0.5}, None),
        ({"task": "classification", "positives": 0.3}, None),
        ({"task": "classification", "positives": 0.3}, Nearest(0, 1)),
    ],
)
def test_true_errors_match_a_huge_test_set(options, model):
    rng, problem = np.random.default_rng(0), Problem(rows=20, **options)
    fitted = (model or problem.model(0, 2, 4)).fit(*problem.draw(rng)[:2])
    X, y, _ = Problem(rows=100_000, **options).draw(rng)
    losses = (fitted.predict(X) - y) ** 2 if problem.task == "regression" else fitted.predict(X) != y
    assert problem.score(fitted) == pytest.approx(losses.mean(), rel=0.03)


def test_other_true_scores_match_too():
    rng, problem = np.random.default_rng(0), Problem("classification", 100_000, positives=0.3)
    X, y, _ = problem.draw(rng)
    fitted = LinearDiscriminantAnalysis().fit(X[:50], y[:50])
    labels = fitted.predict(X)
    expected = [f1_score(y, labels), recall_score(y, labels), roc_auc_score(y, fitted.decision_function(X))]
    assert [problem.score(fitted, name) for name in ("f1", "recall", "auc")] == pytest.approx(expected, abs=0.01)


def test_the_true_confusion_at_a_threshold_matches_too():
    problem = Problem("classification", 100_000, positives=0.3)
    X, y, _ = problem.draw(np.random.default_rng(0))
    fitted = LinearDiscriminantAnalysis().fit(X[:50], y[:50])
    table = confusion_matrix(y > 0, fitted.predict_proba(X)[:, 1] >= 0.2, labels=[True, False], normalize="all")
    assert problem.confusion(fitted, 0.2) == pytest.approx(table.ravel(), abs=0.005)


def test_true_survival_scores_match_rows_that_are_not_censored():
    problem = Survival(100_000, censoring=1e-9)
    X, y, _ = problem.draw(np.random.default_rng(0))
    fitted, failed = Exponential().fit(X[:50], y[:50]), y["time"] <= problem.time
    risks = 1 - fitted.predict_survival_function(X)[:, 1]
    expected = [np.mean((risks - failed) ** 2), roc_auc_score(failed, risks)]
    assert problem.scores(fitted) == pytest.approx(expected, abs=0.003)


def test_a_miss_is_counted_and_kept_cells_are_reused(tmp_path):
    seeds = []

    def half_right(problem, rng, seed):
        seeds.append(seed)
        yield Finding("coin", "default", "mean", seed == 0, seed % 2, seed % 2, 2, 0.5)

    cell = Cell(half_right, Problem("values", 100))
    for _ in range(2):
        [row] = summarise(cell, run_cell(cell, 4, tmp_path))
        assert [row[name] for name in ("value", "width", "oracle_width", "warned")] == [0.5, 1.5, 1, 0.25]
    assert seeds == [0, 1, 2, 3]


@pytest.mark.parametrize("cell", ONE_OF_EACH.values(), ids=lambda cell: cell.trial.__name__)
@pytest.mark.slow
def test_every_trial_yields_shares(cell):
    rows = summarise(cell, run_cell(cell, 2))
    assert rows and all(0 <= row["value"] <= 1 for row in rows)
