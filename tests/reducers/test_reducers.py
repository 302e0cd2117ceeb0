from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from daskresample import reducers
from daskresample.core.plan import Reducer

REDUCERS = {name.lower(): value for name, value in vars(reducers).items() if isinstance(value, Reducer)}
WHOLE = {"concatenate": lambda values: values.ravel(), "sum": lambda values: values.sum(axis=0)}


@pytest.mark.parametrize("name", sorted(REDUCERS))
@given(cuts=st.lists(st.integers(0, 12), max_size=6))
def test_any_tree_gives_the_whole(name, cuts):
    values = np.arange(36.0).reshape(12, 3)
    values.flags.writeable = False
    merge, edges = REDUCERS[name].merge, [0, *sorted(cuts), 12]
    branches = [merge([{"v": row} for row in values[a:b]]) for a, b in pairwise(edges)]
    np.testing.assert_array_equal(merge(branches)["v"], WHOLE[name](values))


def test_concatenating_keeps_a_name_that_only_some_partials_have():
    merged = REDUCERS["concatenate"].merge([{"a": np.array([1])}, {}, {"b": np.array([2]), "a": np.array([3])}])
    assert {name: values.tolist() for name, values in merged.items()} == {"a": [1, 3], "b": [2]}
