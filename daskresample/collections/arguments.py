"""Checks a call on Dask collections before anything is read, and makes its first pass."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from daskresample.collections.models import SummedModel
from daskresample.collections.rows import Columns, design_columns
from daskresample.collections.steps import Steps
from daskresample.collections.survey import Survey, Surveyed
from daskresample.core.arguments import check_seed
from daskresample.core.errors import Decline
from daskresample.core.plan import Reducer
from daskresample.core.rows import is_dask
from daskresample.core.sample import Sample
from daskresample.engine.dask_adapter import empty_like
from daskresample.engine.graph.partitions import Partitions
from daskresample.engine.rounds import RoundRunner, check_scannable
from daskresample.engine.settings import Engine, check_engine
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.model_parts import final_step
from daskresample.evaluators.parameters import is_unpenalised
from daskresample.schemes.by_hash import HashDesign, PoissonDesign
from daskresample.schemes.hash_folds import check_filled

_SAMPLED_ROWS, _SAMPLED_VALUES = 30_000, 2_000_000
_TAKE_COLLECTIONS = ("dask_ml.", "xgboost.dask", "lightgbm.dask")
_WHAT_WORKS = (
    "LinearRegression, Ridge, Lasso, ElasticNet, PLSRegression, LogisticRegression, PoissonRegressor, linear or "
    "quadratic discriminant analysis or GaussianNB (behind StandardScaler, MinMaxScaler, MaxAbsScaler, OneHotEncoder "
    "or a ColumnTransformer of those)"
)


class Options:
    """The arguments that all these procedures share, checked."""

    def __init__(self, metric: Any, fit_weights: bool, seed: int | None, engine: Engine | None, lazy: bool) -> None:
        self.metric, self.fit_weights, self.lazy = metric, fit_weights, lazy
        self.seed, self.engine = check_seed(seed), check_engine(engine)
        check_scannable(self.engine)

    def without(self, **unavailable: Any) -> Options:
        """Refuse any of these arguments that was given."""
        for name, value in unavailable.items():
            if value is not None and value is not False:
                instead = "test=(X, y)" if name == "outer" else ".compute() on data that fit in memory"
                raise ValueError(f"{name} needs data in memory. Got Dask collections. Leave it out, or use {instead}.")
        return self


class Collections:
    """A call's data. ``groups`` and ``weights`` may name columns of ``X``, which are then no features.

    Attributes:
        tables: The collections by name, and ``empty`` each without its rows.
    """

    def __init__(self, X: Any, y: Any, groups: Any, weights: Any) -> None:
        if not is_dask(X):
            raise TypeError(
                f"With Dask collections, X must be a Dask frame or array too. Got a {type(X).__name__} in memory. "
                "Take X from the same collection, or call .compute() on the others."
            )
        if getattr(X, "ndim", 0) != 2:
            got = f"{type(X).__name__} with {getattr(X, 'ndim', 1)} dimension(s)"
            raise TypeError(
                f"With Dask collections, X must be a Dask frame or a 2-D Dask array. Got {got}. Select its columns "
                "with a list, as in frame[['x']]; or call .compute() on the others if all fit in memory."
            )
        if y is None:
            raise ValueError("On Dask collections a model needs a target. Got y=None. Pass y.")
        self.tables = {"X": X, "y": y}
        for name, value in (("groups", groups), ("weights", weights)):
            if isinstance(value, str) or (isinstance(value, list) and hasattr(X, "columns") and name == "groups"):
                names = design_columns(name, value, X, "X")
                self.tables["X"], value = self.tables["X"].drop(columns=names, errors="ignore"), X[value]
            if value is not None:
                self.tables[name] = value
        self.grouped, self.weighted = groups is not None, weights is not None
        self.partitions = Partitions([self.tables], positions=not self.grouped)
        self._steps: dict[Hashable, Steps] = {}
        self.empty = {
            name: empty_like(table) if is_dask(table) else np.asarray(table)[:0] for name, table in self.tables.items()
        }

    def fitter(self, model: Any, fit_weights: bool) -> Fitter:
        """The model, checked as one in memory is."""
        stand_in = np.array([0, 1])
        weights = np.ones(2) if self.weighted else None
        return Fitter(model, Sample(self.empty["X"], stand_in, 2, weights=weights), fit_weights=fit_weights)

    def summed(self, fitter: Fitter, design: HashDesign | PoissonDesign) -> SummedModel:
        """The model as sums fit it, or an error that says what would work."""
        try:
            model = SummedModel(fitter, self.empty["X"], self._steps)
            model.check_design(design)
        except Decline as reason:
            raise TypeError(_refusal(fitter.template, design, str(reason))) from None
        return model

    def columns(self, models: Sequence[SummedModel], classifying: bool) -> Columns:
        """The table that serves these models, before its levels are known."""
        X: Any = self.empty["X"]
        y = self.empty["y"]
        names = tuple(getattr(X, "columns", range(X.shape[1])))
        numeric = tuple(sorted({at for model in models for at in model.steps.numeric}))
        for at in numeric:
            if not _is_numeric(kind := X.dtypes.iloc[at] if hasattr(X, "iloc") else X.dtype):
                raise TypeError(
                    f"The model needs numbers. Got {kind} in column {names[at]!r}. Drop that column, or send it "
                    "through a OneHotEncoder in a ColumnTransformer."
                )
        outputs = y.shape[1] if y.ndim == 2 else 1
        if classifying and outputs > 1:
            raise ValueError(f"On Dask collections a classifier needs one column of labels. Got {outputs}. Pass one.")
        if not classifying and not all(map(_is_numeric, y.dtypes if isinstance(y, pd.DataFrame) else [y.dtype])):
            raise ValueError("A regressor needs a numeric y. Got labels. Use a classifier, or convert y.")
        encoded = tuple(sorted({column.source for model in models for column in model.steps.encoded}))
        return Columns(names, numeric, encoded, 0 if classifying else outputs).with_levels((), None)

    def survey(
        self,
        rounds: RoundRunner,
        columns: Columns,
        design: HashDesign | PoissonDesign,
        models: Sequence[SummedModel],
        weighted: bool,
        sampled: bool,
    ) -> Surveyed:
        """The first pass. ``sampled`` asks for a sample of the rows."""
        most = min(_SAMPLED_ROWS, _SAMPLED_VALUES // len(columns.names))
        rows = -(-most // self.partitions.n_draws) * sampled
        extremes = any(model.steps.scalers - {"StandardScaler"} or model.name == "PoissonRegressor" for model in models)
        resampled = isinstance(design, PoissonDesign)  # The products then tell which coefficients a resample loses.
        products = any(not model.iterates or (resampled and is_unpenalised(model.last)) for model in models)
        survey = Survey(columns, design, weighted, products, extremes, rows)
        merged: Any = rounds.scan(self.partitions, survey, Reducer(survey.merge, compact=True), "moments")
        if not merged:
            raise ValueError("Resampling needs rows. Got 0 rows in X. Check how the data were read and filtered.")
        found: Surveyed = merged["found"]
        if found.columns.classes is not None and len(found.columns.classes) < 2:
            raise ValueError(
                f"A classifier needs at least 2 classes. Got only {found.columns.classes.tolist()}. Check y."
            )
        if isinstance(design, HashDesign):
            filled = (found.summary.count.sum(axis=1) > 0).reshape(design.repeats, -1).sum(axis=1)
            check_filled(int(filled.min()), design.k, "group" if self.grouped else "row")
        if self.grouped and (resampled or self.empty["groups"].shape[1:] > (1,)):
            found.groups.check_resamplable(sum(filter(None, self.partitions.sizes)))
        return found


def _refusal(model: Any, design: HashDesign | PoissonDesign, reason: str) -> str:
    """Why a model cannot be fitted on collections, and then what can."""
    kind, folds = type(final_step(model)), isinstance(design, HashDesign) and not design.leaves_one_out
    steps = [step for _, step in getattr(model, "steps", ()) if step not in (None, "passthrough")]
    if folds and any(map(takes_collections, steps)):
        other = type(next(step for step in steps if not takes_collections(step))).__name__
        return (
            f"If one step of a pipeline takes Dask collections itself, every step must. Got {other}, which does not. "
            "Use only steps of dask-ml, xgboost.dask and lightgbm.dask, or only scikit-learn's."
        )
    library = kind.__module__.partition(".")[0]
    if folds and library in ("xgboost", "lightgbm") and not takes_collections(final_step(model)):
        remedy = f"Use {library}.dask.Dask{kind.__name__}"
    elif isinstance(design, HashDesign) and not folds:
        remedy = "Use LinearRegression or Ridge, or cv=10"
    else:
        remedy = f"Use {_WHAT_WORKS}" + (", or an estimator of xgboost.dask, lightgbm.dask or dask-ml" if folds else "")
    return f"This model cannot be fitted on Dask collections: {reason}. {remedy}; or .compute() the data, or a sample."


def takes_collections(model: Any) -> bool:
    """Whether every step of a model is of a library whose estimators are fitted on Dask collections."""
    if isinstance(getattr(model, "steps", None), list):
        return all(takes_collections(step) for _, step in model.steps if step not in (None, "passthrough"))
    if type(model).__name__ == "ParallelPostFit":  # It only predicts in parallel, and gathers the rows to fit.
        return False
    return any(kind.__module__.startswith(_TAKE_COLLECTIONS) for kind in type(model).__mro__)


def _is_numeric(kind: Any) -> bool:
    return bool(pd.api.types.is_numeric_dtype(kind) and not pd.api.types.is_complex_dtype(kind))
