from itertools import islice

import numpy as np
import pandas as pd
import pytest

from benchmarks.validity.bootstrap_cells import Cell, covering
from benchmarks.validity.bootstrap_study import TABLE, cells, tabulate, trials


def test_coverage_and_widths_are_tabulated():
    def half_right(rng, n, options):
        seed = options["seed"]
        yield covering("coin", "toss", lambda: (seed % 2, 2), seed / 40, 0.5)

    cell = Cell("family", "problem", 9, half_right)
    (row,) = tabulate(cell, islice(trials(cell), 40)).itertuples()
    assert (row.value, row.width, row.oracle_width) == pytest.approx((0.5, 1.5, 0.95 * 39 / 40))


@pytest.mark.parametrize(
    "family", ["statistics", "coefficients", "scores", "validation", "survival", "bands", "parametric"]
)
def test_a_family_yields_the_columns_of_the_table(family):
    cell = next(cell for cell in cells() if cell.family == family)
    table = tabulate(cell, islice(trials(cell), 2))
    assert list(table) == list(pd.read_csv(TABLE)) and np.isfinite(table[["value", "width"]]).all(axis=None)
