import pytest
from sklearn.datasets import load_diabetes
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.tree import DecisionTreeRegressor


@pytest.fixture(scope="session")
def deploy(pytestconfig):
    return pytestconfig.rootpath / "deploy"


@pytest.fixture(scope="session")
def job_answer():
    """What deploy/job.py must print, by scikit-learn."""
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    scores = cross_val_score(tree, *load_diabetes(return_X_y=True), cv=LeaveOneOut(), scoring="neg_mean_squared_error")
    return f"{-scores.mean():.5g}"
