"""Refits a model on resamples and reads its parameters."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.errors import Mention, Message, python_only, warn
from daskresample.core.plan import Batch, Evaluator, Partial
from daskresample.core.rows import Array, take
from daskresample.core.sample import Sample, flat
from daskresample.evaluators.bound_statistics import BoundStatistic
from daskresample.evaluators.components import Components, align, read_components
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.parameters import Parameters, read_parameters
from daskresample.evaluators.relabelling import Relabelling
from daskresample.reducers import concatenate
from daskresample.schemes.parametric import Simulations
from daskresample.schemes.resamples import Resamples
from daskresample.schemes.residuals import NewErrors
from daskresample.statistics.output_shape import OutputShape

ORIGINAL = -1  # The draw number that seeds the fit on all the data.


def fit_resample(fitter: Fitter, sample: Sample, rows: Array, seed: int, draw: int, every_class: bool = False) -> Any:
    """Fit on a resample, unless it has too few classes for the fit to mean anything."""
    if fitter.classes is not None and draw != ORIGINAL:
        held, all_classes = len(np.unique(sample.target[rows])), len(fitter.classes)
        if held < (all_classes if every_class else min(2, all_classes)):
            rule = f"A classifier's resample must hold {'every class' if every_class else 'two classes'}. "
            remedy = Message("Pass ", Mention("strata=y", "strata", "y"), ", which keeps each class at its size.")
            raise ValueError(Message(rule, f"Got {held} of {all_classes}. ", remedy))
    return fitter.fit(sample, rows, seed, draw)


class FirstFit(NamedTuple):
    """What the fit on all the data gave. ``predictions`` are kept for a residual bootstrap only."""

    parameters: Parameters | None
    value: Array
    output_shape: OutputShape
    predictions: Array | None
    components: Components | None = None


@dataclass(frozen=True, eq=False)
class ModelStatistic(BoundStatistic):
    """A model's parameters, or what ``extract`` makes of it. A term that a refit lacks counts as 0."""

    fitter: Fitter
    sample: Sample
    seed: int
    extract: Callable[[Any], Any] | None = None
    fixed_features: bool = False
    relabellings: Sequence[Relabelling] = ()

    @cached_property
    def first_model(self) -> Any:
        """The fit on all the data. It can be large, so it is never pickled."""
        return self.fit(self.sample, np.arange(self.sample.n_rows), ORIGINAL)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "first_model"}

    @cached_property
    def first(self) -> FirstFit:
        rows, fitted = np.arange(self.sample.n_rows), self.first_model
        parameters, predictions, components = self.parameters(fitted), None, read_components(fitted)
        if self.fixed_features:
            predictions = self.fitter.respond(fitted, self.fitter.features(self.sample, rows, rows), "label")
        if self.extract is not None:
            output_shape = OutputShape.of(extracted := self.extract(fitted))
            return FirstFit(parameters, output_shape.flatten(extracted), output_shape, predictions, components)
        if parameters is None:
            rule = "The model's last step must have feature_importances_, or coef_ with a column per feature. "
            remedy = Mention("Pass extract=, a function of the fitted model", "extract")
            raise ValueError(Message(rule, f"Got a {type(fitted).__name__} without either. ", remedy, "."))
        return FirstFit(parameters, parameters.values, OutputShape.named(parameters.names), predictions, components)

    @property
    def original(self) -> tuple[Array, OutputShape]:
        return self.first.value, self.first.output_shape

    @property
    def columns(self) -> list[Hashable] | None:
        """The names of the columns of ``X``, if it has any."""
        columns = getattr(self.sample.X, "columns", None)
        return None if columns is None else list(columns)

    def parameters(self, fitted: Any) -> Parameters | None:
        return read_parameters(fitted, self.columns, (*getattr(self.sample.X, "shape", ()), None, None)[1])

    def final_features(self, steps: Sequence[Any]) -> Any:
        """What these steps of the first fit hand on, or ``None`` if that is not a table of numbers for each row."""
        features, n_rows = self.sample.X, self.sample.n_rows
        try:
            features = take(features, np.arange(n_rows)) if steps else features  # A step may write to its input.
            for step in steps:
                features = features if hasattr(step, "fit_resample") else step.transform(features)
            is_sparse = sparse.issparse(features)
            features = sparse.csr_array(features, dtype=float) if is_sparse else np.asarray(features, float)
        except Exception:  # A step may be anything that the user wrote.
            return None
        finite = np.isfinite(features.data if is_sparse else features).all()
        return features if features.ndim == 2 and features.shape[0] == n_rows and finite else None

    def fit(self, sample: Sample, rows: Array, draw: int) -> Any:
        """Coefficients that belong to classes change their meaning when a class is missing."""
        by_class = draw != ORIGINAL and self.extract is None and self.first.output_shape.names.nlevels > 1  # type: ignore[union-attr]
        if self.relabellings and draw != ORIGINAL:
            sample, rows = as_sample(sample, rows, self.relabellings[0]), np.arange(len(rows))
        return fit_resample(self.fitter, sample, rows, self.seed, draw, by_class)

    def simulated_target(self, scheme: Simulations, draw: int) -> Array:
        """The user's new ``y`` for a draw, once it is checked."""
        real, X = self.sample.target, take(self.sample.X, np.arange(self.sample.n_rows))
        y = flat(scheme.simulated(draw, self.first_model, X))
        if y.shape != real.shape:
            raise ValueError(f"simulate must return a y of shape {real.shape}. Got {y.shape}. Give each row a value.")
        if (classes := self.fitter.classes) is not None and (new := set(y.tolist()) - set(classes.tolist())):
            raise ValueError(
                f"simulate must return the classes of y, {classes[:5].tolist()}. Got {new.pop()!r}. Draw each row's "
                "class from its probabilities."
            )
        return y if classes is None else y.astype(classes.dtype)

    def value(self, rows: Array, draw: int) -> Array:
        return np.asarray(self.read(self.fit(self.sample, rows, draw), draw)["values"][0])

    def read(self, fitted: Any, draw: int) -> Partial:
        """The partial of one refit."""
        partial = {"draws": np.array([draw])}
        if (first := self.first.parameters) is not None:
            own = self.parameters(fitted) or Parameters([], np.empty(0), 0, first.nameless)
            if own.nameless != first.nameless and self.extract is None:
                raise ValueError(
                    "A step must name its columns if their number can change. Got a refit with other nameless columns "
                    "than the first fit has. Give the step get_feature_names_out, or the same columns in every fit, "
                    "as OneHotEncoder(categories=...) does."
                )
            terms, others = own.values, None
            if own.names != first.names:
                others = dict(zip(own.names, own.values.tolist(), strict=True))
                terms = np.array([others.pop(name, 0.0) for name in first.names])
            partial |= {"sizes": np.array([own.size]), "others": np.fromiter([others or None], object)}
            partial["values" if self.extract is None else "terms"] = terms[None]
        if self.extract is not None:
            partial["values"] = self.first.output_shape.flatten(self.extract(fitted))[None]
        return partial

    def over(self, names: list[Hashable]) -> ModelStatistic:
        """This statistic with more terms than its first fit has."""
        first = self.first
        assert first.parameters is not None
        known = dict(zip(first.parameters.names, first.parameters.values, strict=True))
        values = np.array([known.get(name, 0.0) for name in names])
        first = first._replace(parameters=first.parameters._replace(names=names, values=values))
        wider = replace(self)
        vars(wider)["first"] = (
            first if self.extract else first._replace(value=values, output_shape=OutputShape.named(names))
        )
        return wider


@dataclass(frozen=True)
class Refit(Evaluator):
    """Its partial has ``draws`` and ``values``, and for a model with parameters more about each refit.

    That is its ``sizes`` entry, in ``others`` any terms that the first fit lacks, by name, and, where
    ``values`` are extracted, the first fit's ``terms``.
    """

    def evaluate(self, data: ModelStatistic, scheme: Resamples, batch: Batch) -> Partial:
        return concatenate([part for _, part in batch.map(lambda i: _read(data, _refit(data, scheme, i), i))])


def _read(data: ModelStatistic, fitted: Any, draw: int) -> Partial:
    """A refit's partial, with a warning if it would differ had the components come out as in the first fit."""
    partial, first = data.read(fitted, draw), data.first.components
    if first is not None and align(fitted, first):
        aligned = data.read(fitted, draw)["values"]
        if not np.allclose(partial["values"], aligned, 1e-6, 1e-9 * np.abs(data.first.value).max(), equal_nan=True):
            doubt = (
                f"{first.attribute} is identified only up to sign or order, which changed in a refit, so the "
                "replicates mix different quantities."
            )
            remedy = python_only(
                " Pass an extract that fixes both, such as by sorting centres or making one loading positive, or "
                "that undoes them, as m[-1].coef_ @ m[-2].components_ does."
            )
            warn(Message(doubt, remedy))
    return partial


def as_sample(sample: Sample, rows: Array, relabelling: Relabelling | None = None) -> Sample:
    """A resample, perhaps with new labels. Its groups are the old units, so that inner folds keep copies together."""
    X, y = take(sample.X, rows), None if sample.y is None else take(sample.y, rows)
    if relabelling:
        (X,) = relabelling.apply([X], rows)
    if hasattr(y, "set_axis") and hasattr(X, "set_axis"):
        y = y.set_axis(X.index)  # type: ignore[union-attr]
    groups = rows if sample.groups is None else sample.groups[rows]
    weights = None if sample.weights is None else sample.weights[rows]
    return Sample(X, y, len(rows), groups, weights, params=sample.params and sample.params.take(rows))


def _refit(data: ModelStatistic, scheme: Resamples, draw: int) -> Any:
    sample = data.sample
    if isinstance(scheme, Simulations):
        y = data.simulated_target(scheme, draw)
    elif isinstance(scheme, NewErrors):
        y = data.first.predictions + scheme.errors(draw, sample.target - data.first.predictions)
    else:
        return data.fit(sample, scheme.rows(draw), draw)
    return data.fit(replace(sample, y=y.reshape(np.shape(sample.y))), np.arange(sample.n_rows), draw)
