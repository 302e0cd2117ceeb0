import itertools

import numpy as np
import pytest
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import daskresample as dr


def test_names_order_and_parameters():
    model = Ridge(tol=0.5)
    made = dr.grid(model, alpha=np.array([10, 0.1]), solver=["svd", "lsqr"])
    assert list(made) == [f"alpha={a}, solver={s}" for a in (10, 0.1) for s in ("svd", "lsqr")]
    assert made["alpha=0.1, solver=svd"].get_params() == Ridge(0.1, solver="svd", tol=0.5).get_params()
    assert model.get_params() == Ridge(tol=0.5).get_params()


def test_candidates_are_unfitted_and_share_nothing():
    assert not hasattr(dr.grid(Ridge().fit([[0], [1]], [0, 1]), alpha=[2])["alpha=2"], "coef_")
    pipeline, last = Pipeline([("scale", StandardScaler()), ("model", Ridge())]), Lasso()
    made = list(dr.grid(pipeline, model=[last], model__alpha=[2, 3]).values())
    assert [each[-1].alpha for each in made] == [2, 3]
    assert last.alpha == 1
    assert made[0][0] is not made[1][0]


def test_a_steps_parameter_is_offered_by_its_full_name():
    with pytest.raises(ValueError, match="Did you mean 'final_estimator__alpha'"):
        dr.grid(Pipeline([("scale", StandardScaler()), ("final_estimator", Ridge())]), alpha=[1])


def test_close_values_get_distinct_names():
    assert list(dr.grid(Ridge(), alpha=[1, 1 + 1e-9])) == ["alpha=1", "alpha=1.000000001"]


@pytest.mark.parametrize(
    ("error", "message", "values"),
    [
        (ValueError, "at least one parameter", {}),
        (ValueError, "Did you mean 'alpha'", {"alhpa": [1]}),
        (ValueError, "at least one value", {"alpha": []}),
        (ValueError, "more than once", {"alpha": [1, 1]}),
        (TypeError, "list of values", {"alpha": 1}),
        (TypeError, "list of values", {"solver": "svd"}),
        (ValueError, "at most 100,000", {"alpha": itertools.count()}),
    ],
)
def test_bad_values(error, message, values):
    with pytest.raises(error, match=message):
        dr.grid(Ridge(), **values)
