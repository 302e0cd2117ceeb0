import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskresample.inference.multiplicity import CORRECTIONS

PVALUES = np.array([0.04, 0.01, 0.3, 0.03])
BY_HAND = {
    "holm": [0.09, 0.04, 0.3, 0.09],
    "bonferroni": [0.16, 0.04, 1, 0.12],
    "fdr": [0.16 / 3, 0.04, 0.3, 0.16 / 3],
    "none": PVALUES,
}


@pytest.mark.parametrize("name", sorted(CORRECTIONS))
def test_values_worked_by_hand(name):
    np.testing.assert_allclose(CORRECTIONS[name](PVALUES), BY_HAND[name])


@pytest.mark.parametrize("name", sorted(CORRECTIONS))
@given(st.lists(st.floats(0, 1), min_size=1, max_size=9))
def test_adjusting_keeps_the_order_and_never_lowers(name, values):
    raw = np.array(values)
    adjusted = CORRECTIONS[name](raw)
    assert np.all((raw * (1 - 1e-12) <= adjusted) & (adjusted <= 1))
    assert np.all(np.diff(adjusted[np.argsort(raw)]) >= 0)
