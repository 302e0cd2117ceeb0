"""Every model in the registry, behind every step, equals refits in every procedure.

By default a quarter of the pairs of a model and a step meet one design each; which quarter depends on scikit-learn's
release. ``SHORTCUT_CONTRACT=pairs`` runs every pair, and ``all`` the whole product.
"""

import gc
import os
import sys
import weakref

import numpy as np
import pytest
import shortcut_examples as examples
import sklearn
from shortcut_examples import DESIGNS, STEPS, compare_with_refits, suits, table, target_for
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import has_fit_parameter

import daskresample as dr
from daskresample.shortcuts import registry
from daskresample.shortcuts.table import Table

pytestmark = pytest.mark.slow

EXAMPLES = {f"{name}-{at}": example for name in registry.MODELS for at, example in enumerate(examples.MODELS[name])}
EVERY_MODEL = pytest.mark.parametrize("name", EXAMPLES)


def cases():
    for i, (name, (model, _)) in enumerate(EXAMPLES.items()):
        designs = [design for design in DESIGNS if suits(design, model)]
        for j, step in enumerate(registry.STEPS):
            if "SHORTCUT_CONTRACT" not in os.environ and (i - j + int(sklearn.__version__.split(".")[1])) % 4:
                continue
            chosen = designs if os.environ.get("SHORTCUT_CONTRACT") == "all" else [designs[(i + j) % len(designs)]]
            yield from ((name, step, design) for design in chosen)


def test_every_entry_has_an_example():
    assert list(STEPS) == list(registry.STEPS)
    for name, known in registry.MODELS.items():
        for model, path in examples.MODELS[name]:
            assert registry.recognise(model, registry.MODELS) == known
            assert bool(path) == bool(known.path)


@pytest.mark.parametrize(("name", "step", "design"), list(cases()))
def test_equals_refits_behind_a_step(name, step, design):
    (front, columns), model, seed = STEPS[step], EXAMPLES[name][0], len(name + step + design)
    X, signal = table(80 if "Quadratic" in name else 26 if design == "permuted loo" else 44, seed)
    weights = np.random.default_rng(seed).exponential(size=len(X))
    options = {"weights": weights} if seed % 3 == 0 and has_fit_parameter(model, "sample_weight") else {}
    y = target_for(
        model,
        signal,
        3 if seed % 4 == 0 and "Quadratic" not in name else 2,
    )
    run = compare_with_refits(DESIGNS[design], examples.behind(front, model), X[columns or X.columns], y, **options)
    if run.shortcut != registry.recognise(model, registry.MODELS).name:
        assert examples.may_decline(model, step, design), run.declined


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "design"), [(n, d) for n in EXAMPLES for d in DESIGNS if suits(d, EXAMPLES[n][0])])
def test_every_procedure_takes_the_shortcut(name, design, refits):
    model, (X, signal) = EXAMPLES[name][0], table()
    X, y = X[examples.NUMBERS], target_for(model, signal)
    run = compare_with_refits(DESIGNS[design], model, X, y)
    if examples.may_decline(model, None, design):
        assert run.shortcut in (None, "tree", "kernel matrix")
        return
    assert run.shortcut in (registry.recognise(model, registry.MODELS).name, "weighted Gram matrices"), run.declined
    refits.clear()
    DESIGNS[design](model, X, y, engine=dr.Engine(workers=1))
    assert len([draw for draw in refits if draw >= 0]) <= run.draws * 0.75 * ("Tree" in name) * (
        1 + 43 * ("perm" in design)
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "step"), [*(("Ridge-0", step) for step in STEPS), *((name, "StandardScaler") for name in EXAMPLES)]
)
def test_a_call_s_tables_are_freed_without_the_garbage_collector(name, step, monkeypatch):
    (front, columns), (model, path), (X, signal) = STEPS[step], EXAMPLES[name], table()
    tables, make = weakref.WeakSet(), Table.__init__
    monkeypatch.setattr(Table, "__init__", lambda self, *parts: make(self, *parts) or tables.add(self))
    pipeline, data = examples.behind(front, model), (X[columns or X.columns], target_for(model, signal))
    grid = {f"{pipeline.steps[-1][0]}__{parameter}": values for parameter, values in path.items()}
    gc.disable()
    try:
        dr.loocv(pipeline, *data, engine=dr.Engine(workers=1))
        dr.select(dr.grid(pipeline, **grid) if grid else {"only": pipeline}, *data, cv=4, engine=dr.Engine(workers=1))
        assert not tables
    finally:
        gc.enable()


def _select(path, **options):
    def run(model, X, y, **more):
        candidates = dr.grid(model, **{f"{model.steps[-1][0]}__{key}": values for key, values in path.items()})
        result = dr.select(candidates, X, y, metric=examples._metrics(model)[0], **options, **more)
        return result, [result.table, result.scores, result.estimate, result.best]

    return run


@pytest.mark.parametrize("options", [{"cv": "loo"}, {"cv": 4}, {"cv": 3, "outer": 2}], ids=["loo", "folds", "nested"])
@pytest.mark.parametrize("name", [name for name, (_, path) in EXAMPLES.items() if path])
def test_a_path_equals_refits(name, options):
    (model, path), (front, columns), (X, signal) = EXAMPLES[name], STEPS["SimpleImputer"], table(30)
    front = front if len(options) + len(name) % 2 > 1 else STEPS["StandardScaler"][0]
    X = X[columns] if len(options) + len(name) % 2 > 1 else X[examples.NUMBERS]
    run = compare_with_refits(_select(path, **options), make_pipeline(front, model), X, target_for(model, signal))
    assert f"{registry.recognise(model, registry.MODELS).name} path" in run.shortcut


@pytest.mark.parametrize(("listed", "name"), [(t, name) for t in ("MODELS", "STEPS") for name in getattr(registry, t)])
def test_the_registry_knows_every_default(listed, name):
    entries = getattr(registry, listed)[name]
    first = entries if isinstance(entries, registry.Known) else entries[0]
    kind = getattr(sys.modules[first.module], name)
    assert registry.recognise(kind([]) if name == "ColumnTransformer" else kind(), getattr(registry, listed)) is first


def loocv_of(model):
    X, signal = table(24)
    return dr.loocv(model, X[["a", "b"]], target_for(model, signal), engine=dr.Engine(workers=1)).run


@EVERY_MODEL
def test_a_subclass_declines(name):
    model = clone(EXAMPLES[name][0])
    model.__class__ = type(type(model).__name__, (type(model),), {})
    assert "subclass" in loocv_of(model).declined


@EVERY_MODEL
def test_an_unknown_parameter_declines(name, monkeypatch):
    def clone_with_more(self):
        twin = type(self)(**self.get_params())
        twin.novelty = 1
        return twin

    monkeypatch.setattr(type(EXAMPLES[name][0]), "__sklearn_clone__", clone_with_more)
    assert "novelty" in loocv_of(EXAMPLES[name][0]).declined


@EVERY_MODEL
def test_a_release_that_lacks_a_parameter_declines_or_does_without(name):
    from daskresample.core.errors import Decline
    from daskresample.core.sample import check_sample
    from daskresample.evaluators.fitter import Fitter
    from daskresample.shortcuts.data import Data
    from daskresample.shortcuts.problem import Problem, Request

    model, (X, signal), reasons = EXAMPLES[name][0], table(24), []
    sample = check_sample(X[["a", "b"]], target_for(model, signal))
    for parameter in model.get_params():
        older = clone(model)
        delattr(older, parameter)
        try:
            Problem([older], Data(sample, Fitter(model, sample)), Request(["label"], 24, one_out=True))
        except Decline as reason:
            reasons.append(str(reason))
    assert any("lacks the parameter" in reason for reason in reasons)
