"""Fits fresh copies of a user's model on chosen rows, and reads their predictions."""

from __future__ import annotations

import copy
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from typing import Any

import numpy as np

from daskresample.core.errors import Message, python_only, warn
from daskresample.core.rows import Array, library_of, take
from daskresample.core.sample import Sample, flat
from daskresample.core.sklearn_adapter import validate_params
from daskresample.core.stream import Purpose, draw_key, subkey
from daskresample.evaluators.boosters import booster_fit
from daskresample.evaluators.frozen import refuse_frozen
from daskresample.evaluators.global_generator import global_seed, may_draw_globally
from daskresample.evaluators.inner_folds import (
    check_inner_folds,
    check_stopping_cv,
    check_takes_splits,
    inner_cv,
    splits_inside,
)
from daskresample.evaluators.model_parts import (
    final_step,
    fit_weight_keyword,
    is_survival_model,
    needs_consecutive_labels,
    own_metric,
    parts_of,
    predicts_times,
    sampler_before,
    shares_random_state,
    stops_early,
    tags_of,
    takes_keyword,
)
from daskresample.evaluators.own_stopping import picks_stopping_rows, stopping_on_whole_units
from daskresample.evaluators.relabelled import with_labels
from daskresample.evaluators.survival import check_survival_target, has_survival_function, risks_by
from daskresample.metrics.measure import METHODS, RISK, Setting

# Held while fitting a model whose random generator belongs to the whole process.
SHARED_GENERATOR = threading.RLock()


class Fitter:
    """A user's model, checked against a sample.

    Args:
        fit_weights: Whether the sample's weights reach the final step's fit.
        copies: Whether training rows can repeat, as in the bootstrap.

    Attributes:
        template: An unfitted clone, which is never fitted itself.
        classes: The sorted classes, for a classifier of one column.
        responses: Which of ``"label"``, ``"probability"`` and ``"decision"`` the model gives.
        weight_keyword: The keyword by which weights reach the fit, if they do.
        splits_inside: Whether the model cross-validates as it fits.
        quick: Gives the block within which a model is fitted or read. A shortcut speeds up its methods there.
        threaded: Whether local threads then suit its fits.
    """

    quick: Callable[[Any], AbstractContextManager[Any]] = nullcontext
    threaded = False

    def __init__(self, model: Any, sample: Sample, *, fit_weights: bool = True, copies: bool = False) -> None:
        self.template = _clone(model)
        parts = [part for part, _ in parts_of(self.template)]
        for part in parts:
            if library_of(part) == "sklearn":
                validate_params(part)
            if sample.test is None or copies:
                refuse_frozen(part)
        tags = tags_of(self.template)
        self.classifying = _is_classifier(self.template, tags, sample)
        self.pairwise = bool(tags and tags.input_tags.pairwise)
        if sample.y is None and tags and tags.estimator_type in ("classifier", "regressor"):
            raise ValueError(f"A {tags.estimator_type} needs a target. Got y=None. Pass y.")
        check_survival_target(self.template, sample)
        self.classes = _classes(sample) if self.classifying else None
        self.responses = tuple(name for name, method in METHODS.items() if hasattr(self.template, method))
        self.weight_keyword = _check_weights(self.template) if fit_weights and sample.weights is not None else None
        self.splits_inside = any(map(splits_inside, parts))
        self._unseeded = [p for p in parts if getattr(p, "__dict__", {}).get("random_state", 0) is None]
        self._splitting = [p for p in parts if splits_inside(p) and (copies or sample.groups is not None)]
        self._stopping = list(filter(stops_early, parts))
        self._exclusive = any(map(shares_random_state, parts))
        self._draws_globally = any(map(may_draw_globally, parts))
        self._regroups = (copies or sample.groups is not None) and picks_stopping_rows(self.template, sample.n_rows)
        self._relabels = self.classes is not None and any(map(needs_consecutive_labels, parts))
        if self._splitting:
            check_inner_folds(self.template)
        for part in self._splitting:
            if library_of(part) == "sklearn":
                check_takes_splits(part)
        for part in self._stopping:
            booster_fit(final_step(part.model))
            check_stopping_cv(part.cv)
        if sample.params:
            _check_keywords(self.template, sample.params.keywords(), self.weight_keyword)

    def check_time_order(self) -> None:
        """Refuse a model whose stopping rows cannot be made the latest."""
        if self._stopping:
            check_inner_folds(self.template)

    def setting(self, sample: Sample) -> Setting:
        """What metrics are checked against."""
        target = None if sample.y is None else sample.target
        ranks = is_survival_model(final_step(self.template))
        weighted, has_score = sample.weights is not None, hasattr(self.template, "score")
        survival = predicts_times(self.template), has_survival_function(self.template)
        gives = self.classifying, self.classes, self.responses
        return Setting(target, *gives, weighted, ranks, has_score, *survival, own_metric=own_metric(self.template))

    def giving(self, wanted: Collection[str]) -> tuple[str, ...]:
        """Those of some responses that are predictions of this model."""
        risks = sorted({response for response in wanted if response.startswith(RISK)})
        return *(response for response in self.responses if response in wanted), *risks

    def identity(self) -> dict[str, Any]:
        """What decides the fits, for a checkpoint's key."""
        identity = {"model": self.template, "weighted fit": self.weight_keyword is not None}
        return {**identity, "stopping rows": "whole units"} if self._regroups else identity

    def seeded(self, seed: int, draw: int) -> AbstractContextManager[None]:
        """The block within which to fit a draw, so that code that uses NumPy's global generator repeats too."""
        return global_seed(draw_key(seed, Purpose.MODEL, draw) >> 32) if self._draws_globally else nullcontext()

    def fresh(self, seed: int, draw: int, copies: dict[int, Any] | None = None) -> Any:
        """An unfitted copy, whose parts without a seed have this draw's. ``copies`` is the memo of ``deepcopy``."""
        model, unseeded = copy.deepcopy((self.template, self._unseeded), copies)
        for position, part in enumerate(unseeded):
            vars(part)["random_state"] = subkey(draw_key(seed, Purpose.MODEL, draw), position) >> 33
        return model

    def fit(self, sample: Sample, train: Array, seed: int, draw: int, extra: Mapping[str, Any] | None = None) -> Any:
        """Fit a fresh copy on these rows. ``extra`` holds further keywords for ``fit``."""
        splitting = self._splitting or (self._stopping if sample.periods is not None else [])
        copies: dict[int, Any] = {}
        model, splitting = self.fresh(seed, draw, copies), copy.deepcopy(splitting, copies)
        given = [part.cv for part in splitting]
        reaching: dict[int, Array] = {}
        for part in splitting:  # An owner comes before its parts, which never see its stopping rows.
            rows = reaching.get(id(part), train)
            part.cv = inner_cv(part, sample, rows, self.classifying)
            if stops_early(part):
                reaching.update({id(inner): rows[part.cv[0].train] for inner, _ in parts_of(part.model)})
        data = [self.features(sample, train, train), *([] if sample.y is None else [self.target(sample, train)])]
        if (seen := self._classes_to_renumber(sample, train)) is not None:
            data[1] = np.searchsorted(seen, sample.target[train])
        keywords = {**(sample.params.take(train).keywords() if sample.params else {}), **(extra or {})}
        with ExitStack() as stack:
            if self.weight_keyword and sample.weights is not None:
                from sklearn import config_context

                keywords[self.weight_keyword] = sample.weights[train]
                stack.enter_context(config_context(enable_metadata_routing=False))
            if self._exclusive:
                stack.enter_context(SHARED_GENERATOR)
            stack.enter_context(self.quick(model))
            if self._regroups and picks_stopping_rows(model, len(train)):
                stack.enter_context(stopping_on_whole_units(model, sample, train, self.classifying))
            stack.enter_context(self.seeded(seed, draw))
            model.fit(*data, **keywords)
        for part, cv in zip(splitting, given, strict=True):
            part.cv = cv  # The splits suit these rows only, and the model may be cloned or fitted again.
        warn_if_truncated(final_step(model), len(train))
        return model if seen is None else with_labels(model, seen)

    def _classes_to_renumber(self, sample: Sample, train: Array) -> Array | None:
        """The classes of these rows, if they lack one that the model cannot do without."""
        if not self._relabels or self.classes is None:
            return None
        seen = np.unique(sample.target[train])
        return seen if len(seen) < len(self.classes) else None

    def features(self, sample: Sample, rows: Array, train: Array) -> Any:
        """A copy of these rows' features; of a precomputed kernel, only the training rows' columns."""
        X = take(sample.X, rows)
        if not self.pairwise:
            return X
        return X.iloc[:, train] if hasattr(X, "iloc") else X[:, train]

    def target(self, sample: Sample, train: Array) -> Any:
        """A copy of the training rows' target."""
        return take(sample.y, train)

    def through_steps(self, pipeline: Any, X: Any) -> Any:
        """What the last step of a fitted pipeline is given to predict from."""
        with self.quick(pipeline):
            for _, step in pipeline.steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
        return X

    def respond(self, fitted: Any, X: Any, response: str) -> Array:
        """One kind of prediction. Columns by class are aligned to ``classes``, though the fit lacked some."""
        if response.startswith(RISK):
            return risks_by(fitted, X, float(response.removeprefix(RISK)))
        with self.quick(fitted):
            values = getattr(fitted, METHODS[response])(X)
        if response == "label":
            return flat(values)
        values, seen = np.asarray(values, dtype=float), getattr(fitted, "classes_", None)
        if self.classes is None or seen is None or np.array_equal(seen, self.classes):
            return values
        if values.ndim == 1:
            values = np.column_stack([-values, values])
        aligned = np.full((len(values), len(self.classes)), 0.0 if response == "probability" else np.finfo(float).min)
        aligned[:, np.searchsorted(self.classes, seen)] = values
        return aligned


def warn_if_truncated(estimator: Any, n_rows: int) -> None:
    """Warn if a fitted ``LinearRegression`` threw away directions that rounding alone does not explain."""
    if type(estimator).__name__ == "LinearRegression" and (values := getattr(estimator, "singular_", None)) is not None:
        dropped = values[estimator.rank_ : n_rows - estimator.fit_intercept]
        if dropped.size and dropped[0] > values[0] * np.finfo(values.dtype).eps * max(n_rows, len(values)):
            warn(
                "LinearRegression dropped small singular values, so its fit is not the least-squares one. The "
                "columns differ too much in size: scale them first, with a StandardScaler before any powers."
            )


def refuse_statsmodels(model: Any) -> None:
    """Raise for a model, class or fit of statsmodels that this procedure cannot refit."""
    if str((kind := model if isinstance(model, type) else type(model)).__module__).startswith("statsmodels."):
        got = f"the class {kind.__name__}" if kind is model else kind.__name__
        rule = (
            "Of statsmodels, OLS, WLS, GLM, Logit, Probit, Poisson and NegativeBinomial models of one response go to "
            "cross_validate, loocv, holdout, select, compare, bootstrap_model and bootstrap_validate. "
            f"Got {got} here. To score its predictions, wrap it in a class whose fit(X, y) builds it."
        )
        statistic = python_only(
            ' For its parameters, build it inside a statistic: bootstrap(frame, lambda d: smf.ols("y ~ x", d).fit()'
            ".params, resamples=1_000), with relabel=True if it reads the groups."
        )
        raise TypeError(Message(rule, statistic))


def _clone(model: Any) -> Any:
    from sklearn.base import clone

    refuse_statsmodels(model)
    if isinstance(model, type) or not hasattr(model, "fit"):
        got = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        example = f"smf.ols({model!r}, frame), of statsmodels" if isinstance(model, str) and "~" in model else "Ridge()"
        raise TypeError(f"model must be an estimator with fit(). Got {got}. Pass one such as {example}.")
    try:
        return clone(model, safe=False)
    except (TypeError, RuntimeError) as error:
        raise TypeError(
            f"The model must be clonable and picklable, as each draw fits its own copy. Got: {error}. "
            "Have __init__ only store its arguments, and create locks, files and connections inside fit()."
        ) from error


def _is_classifier(model: Any, tags: Any, sample: Sample) -> bool:
    if sample.y is None:
        return False
    if kind := (tags and tags.estimator_type) or getattr(model, "_estimator_type", None):
        return bool(kind == "classifier")
    return hasattr(model, "predict_proba") or sample.target.dtype.kind not in "iufV"


def _classes(sample: Sample) -> Array | None:
    if sample.target.ndim > 1:
        return None
    try:
        classes = np.unique(sample.target)
    except TypeError as error:
        raise ValueError(f"Class labels must be of one type. Got a mix in y: {error}. Use y.astype(str).") from None
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError(
            f"A classifier needs class labels. Got continuous values in y, such as {classes[classes % 1 > 0][0]}. "
            "Use a regressor."
        )
    if sample.test is None:
        return classes
    if not set(sample.test.target.ravel().tolist()) & set(classes.tolist()):
        raise ValueError(
            f"The test set must use the training set's labels, {classes[:5].tolist()}. Got none of them, but "
            f"{sample.test.target[:1].tolist()[0]!r}. Encode both in the same way."
        )
    return np.union1d(classes, sample.test.target)


def _check_keywords(model: Any, keywords: Mapping[str, Any], weight_keyword: str | None) -> None:
    from sklearn import get_config

    if weight_keyword in keywords:
        raise ValueError(
            f"The fit takes one set of weights. Got weights and params[{weight_keyword!r}]. Drop one, or pass "
            "fit_weights=False to weight only the scores by the first."
        )
    for keyword in () if get_config()["enable_metadata_routing"] else keywords:
        if not takes_keyword(model, keyword):
            steps = getattr(model, "steps", None)
            remedy = f"Name its step, as in '{steps[-1][0]}__{keyword.rpartition('__')[2]}'" if steps else "Drop it"
            raise ValueError(f"params must be keywords of the model's fit. Got {keyword!r}, which is none. {remedy}.")


def _check_weights(model: Any) -> str:
    for part, owners in parts_of(model):
        if not hasattr(part, "fit_resample") and (sampler := sampler_before(part, owners)) is not None:
            raise ValueError(
                f"Weights must stay with their rows. Got {type(sampler).__name__}, which changes the rows before the "
                "fit. Pass fit_weights=False to weight the scores only."
            )
    if keyword := fit_weight_keyword(model):
        return keyword
    raise ValueError(
        f"With weights, the model's fit must take sample_weight. Got {type(final_step(model)).__name__}, whose "
        "fit does not. Pass fit_weights=False to weight the scores only."
    )
