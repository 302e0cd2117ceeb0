"""What a result is about, for its report and its methods paragraph."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from daskresample.core.rows import Array, library_of
from daskresample.core.sample import Sample, survival_fields
from daskresample.core.version import __version__
from daskresample.evaluators.model_parts import final_step, stops_early
from daskresample.metrics.custom import parameters_of
from daskresample.schemes.resamples import Population

_MOST_NAMES = 5
_LONGEST_VALUE = 40
_MOST_CLASSES, _FIRST_ROWS = 6, 200
_LIBRARIES = {"numpy": "NumPy", "dask": "Dask", "sklearn": "scikit-learn", "sksurv": "scikit-survival"}


class Subject(NamedTuple):
    """The model and the data, in words and counts. It holds neither, so that a stored result stays small.

    A count is 0 where it is unknown, as in a result of an earlier release.

    Attributes:
        dropped: The rows that were left out for their missing values. They are not among ``rows``.
        samples: The rows of each independent sample, if there are several.
        classes: Each value of a target that has only a few, with its number of rows.
        events: The events in a survival target.
        missing: The missing values that remain, or ``None`` if they were not counted.
        versions: The name and version of the package, and then of the other software of the run.
    """

    model: str = ""
    data: str = ""
    dropped: int = 0
    rows: int = 0
    columns: int = 0
    groups: int = 0
    strata: int = 0
    samples: tuple[int, ...] = ()
    target: str = ""
    classes: tuple[tuple[Any, int], ...] = ()
    events: int = 0
    missing: int | None = None
    weighted: bool = False
    versions: tuple[str, ...] = ()

    @classmethod
    def of(cls, models: list[Any], sample: Sample) -> Subject:
        """That of one model, of several candidates, or of data alone."""
        names = list(dict.fromkeys(_model_name(model, settings=len(models) == 1) for model in models))
        listed = "; ".join(names[:_MOST_NAMES]) + ("; ..." if len(names) > _MOST_NAMES else "")
        formulas = [model for model in models if hasattr(model, "described")]  # Their X is only row numbers.
        libraries = ["statsmodels"] if formulas else []
        if len(formulas) < len(models):
            libraries.append("sklearn")
        libraries += [library_of(final_step(model)) for model in models]
        shape: tuple[int, ...] = getattr(sample.X, "shape", ())
        name = getattr(sample.y, "name", None)
        at_hand = shape[:1] == (sample.n_rows,)  # Dask collections come as an empty sample.
        target = None if sample.y is None else sample.target
        survival = survival_fields(target)
        return cls(
            listed if len(models) < 2 else f"{len(models):,} candidates: {listed}",
            dropped=max((getattr(model, "dropped", 0) for model in formulas), default=0),
            rows=sample.n_rows,
            columns=shape[1] if len(shape) == 2 and not formulas else 0,
            groups=_count(sample.groups),
            strata=_count(sample.strata),
            target=name if isinstance(name, str) else "",
            classes=() if target is None or target.dtype.names else _classes(target),
            events=int(survival[0].sum()) if survival else 0,
            missing=_missing([sample.X, *([sample.test.X] if sample.test else [])]) if at_hand else None,
            weighted=sample.weights is not None,
            versions=versions(libraries),
        )._with_data()

    @classmethod
    def of_rows(cls, population: Population, weighted: bool) -> Subject:
        """That of a statistic's data."""
        units = population.units
        return cls(
            rows=units.n_rows,
            groups=units.count * units.grouped,
            strata=len(units.sizes) * population.stratified,
            samples=tuple(population.sample_sizes),
            missing=_missing(population.series),
            weighted=weighted,
            versions=versions(),
        )._with_data()

    def _with_data(self) -> Subject:
        return self._replace(data=self.size + (f", predicting {self.target}" if self.target else ""))

    @property
    def size(self) -> str:
        """The rows, columns and groups."""
        words = f"{self.rows:,} rows"
        words += f" of {self.columns:,} column{'s' if self.columns != 1 else ''}" if self.columns else ""
        return words + (f" in {self.groups:,} groups" if self.groups else "")

    def notes(self) -> list[str]:
        """A sentence on the rows that a formula dropped, if it dropped any."""
        if not self.dropped:
            return []
        have, were = ("has", "was") if self.dropped == 1 else ("have", "were")
        return [f"{self.dropped:,} of {self.rows + self.dropped:,} rows {have} missing values, and {were} dropped."]


def versions(libraries: Iterable[str] = ()) -> tuple[str, ...]:
    """The software in use, with these libraries if they have a version. Nothing is imported to find out."""
    found = [f"daskresample {__version__}", "Python {}.{}.{}".format(*sys.version_info)]
    for name in dict.fromkeys(["numpy", "dask", *libraries]):
        if name != "daskresample" and (number := getattr(sys.modules.get(name), "__version__", None)):
            found.append(f"{_LIBRARIES.get(name, name)} {number}")
    return tuple(found)


def _model_name(model: Any, settings: bool) -> str:
    if hasattr(model, "described"):
        return str(model.described)
    if isinstance(getattr(model, "steps", None), list):
        steps = (step for _, step in model.steps if step not in (None, "passthrough"))
        return ", then ".join(_model_name(step, settings) for step in steps)
    if stops_early(model):
        return f"{_model_name(model.model, settings)} with early stopping"
    changed = ", ".join(_changed_settings(model)) if settings else ""
    return type(model).__name__ + (f"({changed})" if changed else "")


def _changed_settings(model: Any) -> list[str]:
    """The plain arguments that are not at their defaults. An estimator's own ``repr`` takes a millisecond."""
    values, changed = getattr(model, "__dict__", {}), []
    for name, parameter in parameters_of(type(model).__init__).items():
        if isinstance(value := values.get(name), int | float | str) and repr(value) != repr(parameter.default):
            changed.append(f"{name}={value!s:.{_LONGEST_VALUE}}")
    return changed


def _count(codes: Array | None) -> int:
    return 0 if codes is None else int(codes.max()) + 1


def _classes(target: Array) -> tuple[tuple[Any, int], ...]:
    with suppress(TypeError):  # The values may be anything, such as lists.
        if target.ndim == 1 and len(set(target[:_FIRST_ROWS].tolist())) <= _MOST_CLASSES:
            codes, values = pd.factorize(target, sort=True)
            if len(values) <= _MOST_CLASSES:
                return tuple(zip(values.tolist(), np.bincount(codes).tolist(), strict=True))
    return ()


def _missing(parts: Sequence[Any]) -> int | None:
    counts = [_missing_in(part.data if sparse.issparse(part) else part) for part in parts]
    return None if None in counts else int(sum(filter(None, counts)))


def _missing_in(values: Any) -> int | None:
    if library_of(values) == "polars":
        columns = values.get_columns() if hasattr(values, "columns") else [values]
        return sum((each.fill_nan(None) if each.dtype.is_float() else each).null_count() for each in columns)
    if type(values) is np.ndarray and values.dtype.kind in "biuf" and not np.isnan(values.min(initial=0)):
        return 0  # The least value shows that without a copy.
    plain = isinstance(values, pd.Series | pd.DataFrame) or (type(values) is np.ndarray and not values.dtype.names)
    return int(np.count_nonzero(pd.isna(values))) if plain else None
