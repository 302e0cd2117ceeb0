import re
import threading
import tracemalloc
import warnings

import joblib
import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge, SGDRegressor
from sklearn.neural_network import MLPRegressor

import daskresample as dr
from daskresample import compat
from daskresample.compat.arguments import Settings
from daskresample.compat.report import Report
from daskresample.engine.scheduling import placement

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
@pytest.mark.slow
def test_textbook_loocv(auto, shortcuts, capsys):
    engine = dr.Engine(workers=1, shortcuts=shortcuts)
    data = LinearRegression(), auto[["horsepower"]].to_numpy(), auto["mpg"]
    scores = compat.cross_val_score(*data, cv=ms.LeaveOneOut(), scoring=MSE, engine=engine, verbose=1)
    assert -scores.mean() == pytest.approx(24.231514, abs=1e-6)
    assert ("shortcut" in capsys.readouterr().err) == shortcuts


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("model", "in_turn"),
    [(SGDRegressor(), True), (SGDRegressor(random_state=0), False), (ExtraTreesRegressor(2), False), (Ridge(), False)],
)
def test_only_draws_that_cannot_be_foreseen_keep_the_fits_in_turn(model, in_turn, global_seed, monkeypatch):
    run, calls = Settings.run_in_order, []
    monkeypatch.setattr(Settings, "run_in_order", lambda *given: calls.append(1) or run(*given))
    compat.cross_val_score(model, X, Y, cv=2)
    global_seed(3)
    compat.cross_val_score(model, X, Y, cv=2)
    assert len(calls) == in_turn


@pytest.mark.parametrize(
    ("engine", "n_jobs", "workers"),
    [(None, -1, None), (None, 1, 1), (None, 3, 3), (dr.Engine(workers=2), 5, 2), (dr.Engine(batch_size=1), 3, 3)],
)
def test_n_jobs_counts_unless_the_engine_says_where(engine, n_jobs, workers):
    assert Settings.read(engine, n_jobs, 0, None).engine.workers == workers


def test_what_cannot_be_pickled_runs_here():
    lock = threading.Lock()
    assert compat.cross_val_score(Ridge(), X, Y, cv=2, scoring=lambda *_: float(lock.locked())).tolist() == [0, 0]


@pytest.mark.parametrize(("n_jobs", "workers"), [(None, None), (-1, None), (2, None), (4, 1)])
def test_a_model_that_fills_the_cores_itself_gets_no_second_pool(n_jobs, workers, monkeypatch):
    monkeypatch.setattr(placement, "own_cores", lambda: 4)
    settings = Settings.read(None, None, 0, Report("cross_validate"))
    assert settings.for_cargo(BaggingRegressor(n_jobs=n_jobs)).engine.workers == workers
    assert settings.for_cargo(ExtraTreesRegressor(n_jobs=n_jobs)).engine.workers is None


def test_warnings_that_name_different_settings_stay_apart():
    search = compat.GridSearchCV(MLPRegressor(random_state=0), {"max_iter": [3, 6]}, cv=2, refit=False)
    with warnings.catch_warnings(record=True, action="always") as caught:
        search.fit(X, Y)
    said = sorted(re.search(r"\((\d)\).*\[(\d) times", str(each.message)).groups() for each in caught)
    assert said == [("3", "2"), ("6", "2")]


def test_skipping_is_refused():
    with pytest.raises(ValueError, match="error_score"):
        compat.cross_val_score(Ridge(), X, Y, engine=dr.Engine(on_error="skip"))


@pytest.mark.parametrize("cv", [3, ms.LeaveOneOut()])
@pytest.mark.parametrize("model", [LinearRegression(), ExtraTreesRegressor(1, random_state=0)])
@pytest.mark.slow
def test_checkpoints_resume_the_same_call_only(model, cv, tmp_path, capsys):
    engine = dr.Engine(workers=1, checkpoint=tmp_path)
    for scoring, resumed in ((MSE, False), (MSE, True), ("neg_max_error", None)):
        scores = compat.cross_val_score(model, X, Y, cv=cv, scoring=scoring, engine=engine, verbose=1)
        np.testing.assert_allclose(scores, ms.cross_val_score(model, X, Y, cv=cv, scoring=scoring))
        assert resumed in (None, "resumed" in capsys.readouterr().err)


class Wary(Ridge):
    def fit(self, X, y):
        if y[0] != Y[0]:
            warnings.warn("the first row is missing", DeprecationWarning, stacklevel=1)
        return super().fit(X, y)


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("module", "failed"), [("", True), (__name__, True), ("elsewhere", False)])
def test_a_warning_that_is_an_error_fails_its_fold(n_jobs, module, failed):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", category=DeprecationWarning, module=module)
        theirs = ms.cross_val_score(Wary(), X, Y, cv=3)
        np.testing.assert_allclose(compat.cross_val_score(Wary(), X, Y, cv=3, n_jobs=n_jobs), theirs)
    assert np.isnan(theirs).tolist() == [failed, False, False]


@pytest.mark.parametrize("call", [{"estimator": Wary(), "cv": 3}, {"estimator": Ridge(), "cv": ms.LeaveOneOut()}])
def test_with_all_warnings_as_errors_the_same_one_is_raised(call):
    raised = []
    for module in (ms, compat):
        with warnings.catch_warnings(action="error"), pytest.raises(Warning) as caught:
            module.cross_val_score(X=X, y=Y, **call)
        raised.append(caught.type)
    assert raised[0] is raised[1]


def test_joblibs_threading_backend_keeps_side_effects_in_this_process():
    sizes = []
    with joblib.parallel_config(backend="threading"):
        compat.cross_val_score(Ridge(), X, Y, cv=3, n_jobs=2, scoring=lambda _, X, y: sizes.append(len(y)) or 0.0)
    assert sizes == [10] * 3


def test_a_failed_fit_s_traceback_is_no_sign_of_other_state():
    from daskresample.engine.graph.agreement import agree

    here = {"fit_error": 'File "<stdin>", line 1\n  fit()', "test_scores": np.nan}
    assert agree(here, {"fit_error": 'File "<stdin>", line 1', "test_scores": np.nan})
    assert not agree(here, {"fit_error": None, "test_scores": 0.5})
