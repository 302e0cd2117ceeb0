"""What a script defines reaches workers, checkpoints and other versions of Python."""

import dataclasses
import importlib
import io
import pickle
import sys
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import pytest
from cloudpickle import cloudpickle
from sklearn.dummy import DummyRegressor

import daskresample as dr
from daskresample.core import pickling
from daskresample.engine.graph.nodes import Job
from daskresample.engine.runtime.caller_state import pack_job, unpack_job
from daskresample.engine.runtime.fingerprint import fingerprint
from daskresample.engine.runtime.serialization import pack, unpack
from daskresample.stored import bytecode, classes, values


def script(text, since):
    if sys.version_info < since:
        pytest.skip("This Python lacks the syntax.")
    exec(text, names := {"__name__": "__main__"})
    return names["statistic"]


@pytest.fixture
def elsewhere(monkeypatch):
    """Opens a pickle as a process would that has not seen its classes."""

    def load(read):
        with monkeypatch.context() as patch:
            patch.setattr(cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {})
            return read()

    return load


@pytest.mark.parametrize(
    ("since", "text"),
    [
        ((3, 12), "type Vector = list[Vector]\ndef statistic(v: Vector | None): return v[0]"),
        ((3, 14), "def statistic(v: Unknown, at=0) -> Unknown: return v[at]"),
        ((3, 14), "import dataclasses\n@dataclasses.dataclass\nclass A: at: B = 0\nstatistic = lambda v: v[A().at]"),
        ((3, 15), "lazy from math import fabs\ndef statistic(v): return fabs(v[0])"),
        ((3, 15), "UNSET = sentinel('UNSET')\ndef statistic(v, at=UNSET): return v[int(at is not UNSET)]"),
    ],
)
def test_newer_syntax_is_sent_and_stored(since, text):
    assert unpack(pack(script(text, since)), 1)[0]([3, 4]) == 3
    result = dr.jackknife(np.arange(5.0), script(text, since), engine=dr.Engine(workers=1))
    assert pickle.loads(pickle.dumps(result)).estimate == 0


def test_a_metric_may_be_annotated_with_unknown_names():
    metric = script("def statistic(y: Unknown, found: Unknown): return abs(y - found).mean()", (3, 14))
    data = DummyRegressor(), np.zeros((8, 1)), np.arange(8.0)
    assert (
        dr.cross_validate(*data, cv=2, metric=metric).estimate == dr.cross_validate(*data, cv=2, metric="mae").estimate
    )


def test_a_lazily_imported_module_counts_by_its_source(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    keys = []
    for factor in (2, 2, 30):
        (tmp_path / "lazily.py").write_text(f"FACTOR = {factor}")
        keys.append(fingerprint(script("lazy import lazily\nstatistic = lambda v: v * lazily.FACTOR", (3, 15))))
        sys.modules.pop("lazily", None)
    assert keys[0] == keys[1] != keys[2]


def test_slots_and_cached_properties_come_back_from_a_worker(elsewhere):
    @dataclasses.dataclass(slots=True)
    class Slotted:
        share: float

    class Cached:
        @cached_property
        def share(self):
            return 0.5

    sent = pickling.dumps([Slotted(0.25), Cached()])
    back = pickle.loads(pickling.dumps(elsewhere(lambda: pickle.loads(sent))))
    assert [(type(each), each.share) for each in back] == [(Slotted, 0.25), (Cached, 0.5)]


def test_another_python_makes_dataclasses_and_named_tuples_anew(elsewhere):
    class Pair(NamedTuple):
        low: int
        high: int = 9

    @dataclasses.dataclass(frozen=True)
    class Base:
        pair: Pair
        unit: ClassVar[str] = "h"

    @dataclasses.dataclass(frozen=True)
    class Settings(Base):
        scale: dataclasses.InitVar[int] = 1
        tags: list = dataclasses.field(default_factory=list, kw_only=True)

        def __post_init__(self, scale):
            self.tags.append(scale)

    values._Writer(state := io.BytesIO()).dump(Settings(Pair(1), 2))
    opened = elsewhere(lambda: values.Reader("cpython-310", state.getvalue()).load())
    kind = type(opened)
    assert kind is not Settings and opened == kind(type(opened.pair)(1), 2) != kind(opened.pair)
    assert repr(opened).endswith("Settings(pair=Pair(low=1, high=9), tags=[2])") and opened.unit == "h"
    assert opened.pair._replace(low=2) == (2, 9)
    with pytest.raises(dataclasses.FrozenInstanceError):
        opened.pair = None


def test_names_that_only_some_pythons_have_are_found():
    def find(module, name):
        return classes.find(module, name, pickle.Unpickler(io.BytesIO()).find_class)

    missing, frozen = find("dataclasses", "_MISSING_TYPE"), find("builtins", "frozendict")
    assert missing.__new__(missing) is find("dataclasses", "MISSING") is dataclasses.MISSING
    assert frozen.__new__(frozen, {"a": 1}) == {"a": 1}


NOTEBOOK = """
import enum
LEVEL = 1
class Model(Base):
    shift = 0
    def predict(self, X): return [LEVEL + self.shift] * len(X)
class Mode(enum.Enum): FAST = 1
"""
ROWS = np.zeros((4, 1)), np.arange(4.0)


@pytest.fixture
def notebook():
    exec(NOTEBOOK, names := {"__name__": "__main__", "Base": DummyRegressor})
    return names


def change(notebook):
    notebook["LEVEL"], notebook["Model"].shift = 2, 10


def fitted(notebook, **options):
    return dr.cross_validate(notebook["Model"](), *ROWS, cv=2, extract=lambda model: model, **options)


@pytest.mark.parametrize("route", ["pickle", "lazy", "lazy on a cluster", "job"])
@pytest.mark.slow
def test_a_result_that_comes_back_leaves_a_notebooks_class_as_it_is(route, notebook, request):
    if route == "pickle":
        fetch = partial(pickle.loads, pickle.dumps(fitted(notebook, engine=dr.Engine(workers=1))))
    elif route == "lazy":
        fetch = fitted(notebook, lazy=True).compute
    elif route == "job":
        engine = dr.Engine(request.getfixturevalue("client"))
        job = dr.submit(lambda engine: fitted(notebook, engine=engine), engine=engine)
        request.addfinalizer(job.forget)
        fetch = job.result
    else:
        fetch = partial(fitted(notebook, lazy=True).compute, scheduler=request.getfixturevalue("client"))
    notebook["Model"].shift = 10
    assert type(fetch().extracted[0]) is notebook["Model"]
    notebook["LEVEL"] = 2
    assert notebook["Model"]().predict([0]) == [12]


def test_jobs_in_one_worker_each_keep_their_own_state_of_a_class(notebook, elsewhere):
    def packed():
        return list(map(bytes, pack_job(Job((notebook["Model"](),)), same_machine=False)[0]))

    sent = [packed()]
    change(notebook)
    sent.append(packed())
    jobs = elsewhere(lambda: list(map(unpack_job, sent)))
    assert [job.plans[0].predict([0]) for job in jobs] == [[1], [12]]


def test_stored_results_each_keep_their_own_state_of_a_class(notebook, elsewhere):
    stored = [pickle.dumps(result := fitted(notebook, engine=dr.Engine(workers=1)))]
    change(notebook)
    stored.append(pickle.dumps(result))
    opened = elsewhere(lambda: list(map(pickle.loads, stored)))
    assert [each.extracted[0].predict([0]) for each in opened] == [[1], [12]]


def test_a_job_and_the_variables_of_a_module_share_a_notebooks_class(notebook, tmp_path, monkeypatch):
    (tmp_path / "chosen_mode.py").write_text("MODE = None")
    monkeypatch.syspath_prepend(tmp_path)
    module, fast = importlib.import_module("chosen_mode"), notebook["Mode"].FAST
    module.MODE = fast
    frames, _ = pack_job(Job((lambda: module.MODE is fast,)), same_machine=True)
    job = unpack_job([bytes(frame) for frame in frames])
    module.MODE = None
    with job.state.adopt().hold():
        assert job.plans[0]()


@pytest.mark.parametrize(
    "text",
    [
        "CUT = 2\ndef statistic(d): return d.query('x > @CUT').x.sum() / 7",
        "CUT, QUERY = 2, 'x > @CUT'\ndef statistic(d): return d.query(QUERY).x.sum() / 7",
        "from statsmodels.formula.api import ols\nimport numpy as np\nPOWER = 2\ndef half(x): return x / 2\n"
        "import threading\nx = threading.Lock()\n"
        "def statistic(d): return ols('y ~ half(np.power(x, POWER))', d).fit().params.iloc[1]",
    ],
)
def test_globals_that_only_a_string_names_are_sent(text):
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [0.5, 2, 4.5, 8]})
    assert unpack(pack(script(text, (3, 11))), 1)[0](frame) == pytest.approx(1)


def recursive(n):
    class Local:
        pass

    return recursive(n - 1) if n else Local


def test_a_function_that_calls_itself_or_defines_a_class_has_its_source():
    assert bytecode.source_of(recursive.__code__).startswith("def recursive")
