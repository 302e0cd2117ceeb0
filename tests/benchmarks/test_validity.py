import numpy as np
import pytest

from benchmarks.validity.problems import Problem
from benchmarks.validity.study import run_cell, tables
from benchmarks.validity.trials import CELLS, EFFECTS, Covers


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_true_errors_match_a_huge_test_set(task):
    rng, problem = np.random.default_rng(0), Problem(task, 20)
    fitted = problem.model(0, 2, 4).fit(*problem.draw(rng, EFFECTS)[:2])
    X, y, _ = Problem(task, 100_000, 4).draw(rng, EFFECTS)
    losses = (fitted.predict(X) - y) ** 2 if task == "regression" else fitted.predict(X) != y
    assert problem.error(fitted, EFFECTS) == pytest.approx(losses.mean(), rel=0.03)


def test_a_miss_is_printed_and_kept_cells_are_reused(tmp_path):
    seeds = []

    def half_right(problem, rng, seed):
        seeds.append(seed)
        yield Covers("coin", "mean", lambda: (seed % 2, 2), 0.5)

    for _ in range(2):
        lines = list(tables([run_cell(half_right, Problem("values", 100), 4, tmp_path)]))
        assert "| coin | mean | values, n=100 | 50.0% | 1.500 | **missed** |" in lines
    assert seeds == [0, 1, 2, 3]


@pytest.mark.parametrize("simulate", CELLS, ids=lambda simulate: simulate.__name__)
def test_every_family_yields_numbers(simulate):
    assert "nan" not in "".join(tables([run_cell(simulate, CELLS[simulate][0], 2)]))
