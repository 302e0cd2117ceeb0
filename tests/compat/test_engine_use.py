import threading
import tracemalloc

import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import daskresample as dr
from daskresample import compat
from daskresample.compat.arguments import choose_engine

X = np.random.default_rng(0).normal(size=(30, 3))
Y = X @ [1, 2, 3] + np.random.default_rng(1).normal(size=30)
MSE = "neg_mean_squared_error"


@pytest.fixture
def global_seed():
    before = np.random.get_bit_generator()
    np.random.set_bit_generator(np.random.MT19937())
    yield np.random.seed
    np.random.set_bit_generator(before)


@pytest.mark.parametrize("shortcuts", [True, False])
def test_textbook_loocv(auto, shortcuts, capsys):
    engine = dr.Engine(workers=1, shortcuts=shortcuts)
    data = LinearRegression(), auto[["horsepower"]].to_numpy(), auto["mpg"]
    scores = compat.cross_val_score(*data, cv=ms.LeaveOneOut(), scoring=MSE, engine=engine, verbose=1)
    assert -scores.mean() == pytest.approx(24.231514, abs=1e-6)
    assert ("shortcut" in capsys.readouterr().err) == shortcuts


def test_leave_one_out_takes_linear_memory():
    rng = np.random.default_rng(0)
    features, target = rng.normal(size=(50_000, 2)), rng.normal(size=50_000)
    tracemalloc.start()
    predictions = compat.cross_val_predict(LinearRegression(), features, target, cv=ms.LeaveOneOut(), n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert predictions[0] == pytest.approx(LinearRegression().fit(features[1:], target[1:]).predict(features[:1])[0])


def test_a_globally_seeded_script_keeps_its_numbers(global_seed):
    results = []
    for module in (ms, compat):
        global_seed(3)
        scores = module.cross_val_score(ExtraTreesRegressor(3), X, Y, cv=ms.KFold(3, shuffle=True))
        results.append([*scores, np.random.random()])
    assert results[0] == results[1]


def test_only_a_seeded_random_model_stays_in_this_process(global_seed):
    assert choose_engine(None, None, 0, ExtraTreesRegressor()).workers is None
    global_seed(3)
    assert choose_engine(None, None, 0, ExtraTreesRegressor()).workers == 1
    for model in (
        ExtraTreesRegressor(random_state=0),
        LogisticRegression(),
        ms.GridSearchCV(Ridge(), {}, cv=ms.KFold()),
    ):
        assert choose_engine(None, None, 0, model).workers is None


@pytest.mark.parametrize(
    ("engine", "n_jobs", "workers"),
    [(None, -1, None), (None, 1, 1), (None, 3, 3), (dr.Engine(workers=2), 5, 2), (dr.Engine(batch_size=1), 3, 3)],
)
def test_n_jobs_counts_unless_the_engine_says_where(engine, n_jobs, workers):
    assert choose_engine(engine, n_jobs, 0, Ridge()).workers == workers


def test_what_cannot_be_pickled_runs_here():
    lock = threading.Lock()
    assert compat.cross_val_score(Ridge(), X, Y, cv=2, scoring=lambda *_: float(lock.locked())).tolist() == [0, 0]


def test_skipping_is_refused():
    with pytest.raises(ValueError, match="error_score"):
        compat.cross_val_score(Ridge(), X, Y, engine=dr.Engine(on_error="skip"))


@pytest.mark.parametrize("cv", [3, ms.LeaveOneOut()])
@pytest.mark.parametrize("model", [LinearRegression(), ExtraTreesRegressor(1, random_state=0)])
def test_checkpoints_resume_the_same_call_only(model, cv, tmp_path, capsys):
    engine = dr.Engine(workers=1, checkpoint=tmp_path)
    for scoring, resumed in ((MSE, False), (MSE, True), ("neg_max_error", None)):
        scores = compat.cross_val_score(model, X, Y, cv=cv, scoring=scoring, engine=engine, verbose=1)
        np.testing.assert_allclose(scores, ms.cross_val_score(model, X, Y, cv=cv, scoring=scoring))
        assert resumed in (None, "resumed" in capsys.readouterr().err)
