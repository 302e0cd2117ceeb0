"""A model's callbacks see what they would under scikit-learn."""

import pytest
from sklearn import model_selection
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import daskresample as dr
from daskresample import compat
from daskresample.evaluators.model_parts import holds_users_code

callback = pytest.importorskip("sklearn.callback")


@pytest.mark.parametrize("watched", [lambda model: model, lambda model: model[0]], ids=["pipeline", "step"])
def test_a_pipelines_callbacks_see_every_fit(watched):
    seen = []

    class Counter(callback.FitCallback):
        def setup(self, estimator, context): ...

        def teardown(self, estimator, context): ...

        def on_fit_task_begin(self, estimator, context): ...

        def on_fit_task_end(self, estimator, context):
            seen.append(context.task_name)

    model = make_pipeline(StandardScaler(), LogisticRegression())
    watched(model).set_callbacks(Counter())
    assert holds_users_code(model)  # So an unedited script keeps these fits in its own process.
    grid, data = {"logisticregression__tol": [0.1, 0.01]}, load_iris(return_X_y=True)
    model_selection.GridSearchCV(model, grid, cv=2).fit(*data)
    expected, seen[:] = seen[:], []
    compat.GridSearchCV(model, grid, cv=2, engine=dr.Engine(workers=1)).fit(*data)
    assert seen == expected
