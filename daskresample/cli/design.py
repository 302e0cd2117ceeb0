"""Chooses a file's target and features, and lays them out as numbers for a model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd

from daskresample.cli.files.columns import FileColumns
from daskresample.cli.files.table import listing
from daskresample.core.errors import warn
from daskresample.core.rows import warn_of_lone_rows

MAX_LEVELS = 1_000
MAX_DESIGN_CELLS = 100_000_000

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|row[\W_]?(names?|number)?|unnamed.*|"
    r"__(index_level_\d+|null_dask_index)__|n[or]\.?|#)|.*[a-z]I[dD]"
)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")
_FEWEST_IDS = 10
_MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class ModelData:
    """What a model is fitted on.

    Attributes:
        X: The numeric columns, then a 0/1 indicator for each level of each text column. Only under
            ``--impute`` can a number be NaN.
        n_numbers: How many columns of ``X`` are not indicators.
        baselines: The positions in ``X`` of the first levels' indicators, which some models must go without.
        labels: The columns named by ``--groups`` and ``--strata``, under those words.
        heading: What was read, in lines for the user.
        gaps: The rows ``dropped`` and the values still ``missing``, which ``X`` no longer shows.
    """

    X: pd.DataFrame
    y: pd.Series
    classifying: bool
    n_numbers: int
    baselines: list[int]
    labels: dict[str, pd.Series]
    heading: list[str]
    gaps: dict[str, int]

    @cached_property
    def has_gaps(self) -> bool:
        return bool(self.X.isna().any(axis=None))


def read_design(options: SimpleNamespace, classes: bool | None, baseline: bool) -> ModelData:
    """Read the file.

    Args:
        classes: Whether a numeric target is taken as labels. With ``None`` it is, if it holds just 0 and 1.
        baseline: Whether every model goes without the indicator of a text column's first level.
    """
    if options.target is None:
        raise ValueError("A model needs a column to predict. Got none. Name it with --target.")
    columns = FileColumns(options, options.target)
    target = columns.table.find("--target", options.target)
    features = _features(columns, target, options)
    data, labels = columns.complete_rows([target, *features], features)
    if "groups" in labels and labels["groups"].is_unique:
        warn_of_lone_rows(np.arange(len(data)), None)
    y, numbers = data[target], [name for name in features if data[name].dtype.kind == "f"]
    classifying = y.dtype.kind != "f" or (y.isin([0, 1]).all() if classes is None else classes)
    y = _classes(y) if classifying else y
    if y.nunique() < 2:
        raise ValueError(f"The target must vary. Got one value in all of {target!r}. Name another --target.")
    gaps = {name: count for name in features if (count := int(data[name].isna().sum()))}
    texts = {name: _with_levels(data[name], columns.levels(data[name])) for name in features if name not in numbers}
    _check_levels(texts, len(data), len(numbers))
    parts, baselines = [data[numbers]], []
    for name, text in texts.items():
        # Gaps are not counted, or one in a held-out row would change how the training rows are coded.
        if not (drop_first := baseline or data[name].nunique() <= 2):
            baselines.append(sum(part.shape[1] for part in parts))
        parts.append(pd.get_dummies(text, prefix=name, prefix_sep="=", drop_first=drop_first, dtype=float))
    X = pd.concat(parts, axis=1)
    if X.empty:
        raise ValueError(
            f"Some feature must vary. Got one value in each of {listing(features)}. Name other --features."
        )
    task = f"{y.nunique():,} classes" if classifying else "a number"
    described = [*numbers, *(f"{name} ({text.nunique():,} levels)" for name, text in texts.items())]
    heading = [f"{options.file.name}: {len(X):,} rows", f"Predicting {target} ({task}) from {listing(described, str)}"]
    if gaps:
        heading.append(f"Imputing {listing([f'{name} ({count:,} missing)' for name, count in gaps.items()], str)}")
    counts = {"dropped": columns.dropped, "missing": sum(gaps.values())}
    return ModelData(X, y, classifying, len(numbers), baselines, labels, heading, counts)


def _features(columns: FileColumns, target: str, options: SimpleNamespace) -> list[str]:
    table = columns.table
    excluded = table.find_all("--exclude", options.exclude, unique=False)
    named = table.find_all("--features", options.features)
    if target in named:
        raise ValueError(f"The target cannot be a feature. Got {target!r} as both. Take it out of --features.")
    others = [name for name in table.names if name not in (target, columns.labels.get("groups"), *table.index)]
    features = [name for name in named or others if name not in excluded]
    if not named:
        for name in table.index:
            if not (_ID_NAME.fullmatch(name) or name in (target, *excluded, *columns.labels.values())):
                warn(f"Left out {name!r}, the stored index. To use it, name it in --features.")
        features = [name for name in features if _informative(columns, table.find("--features", name))]
    if not features:
        raise ValueError(f"A model needs a feature. Got no usable column besides {target!r}. Name --features.")
    return features


def _informative(columns: FileColumns, name: str) -> bool:
    """Whether a column that the user did not name should be a feature."""
    values = columns.values(name).dropna()
    numeric = values.dtype.kind == "f"
    named_so = bool(_ID_NAME.fullmatch(name)) and not (numeric and (values % 1).any())
    if values.empty:
        warn(f"Left out the empty column {name!r}.{columns.table.why_missing}")
    elif (named_so and values.is_unique) or (not numeric and values.nunique() > max(len(values) / 2, _FEWEST_IDS)):
        warn(
            f"Left out {name!r}, which looks like an identifier: {values.nunique():,} different values in "
            f"{len(values):,} rows. To use it, name it in --features."
        )
    elif named_so:
        raise ValueError(
            f"{name!r} is named like an identifier and its values repeat, so its rows may belong together. Pass it to "
            "--groups if they do, to --exclude to ignore it, or name it in --features."
        )
    else:
        if numeric and len(values) > _FEWEST_IDS and values.iloc[0] % 1 == 0 and (np.diff(values) == 1).all():
            warn(f"{name!r} is a feature, but may be a row number. If so, pass it to --exclude.")
        return True
    return False


def _classes(y: pd.Series) -> pd.Series:
    numeric, count = y.dtype.kind == "f", y.nunique()
    if count > min(MAX_LEVELS, max(len(y) / 2, _FEWEST_IDS)) or (numeric and (y % 1).any()):
        raise ValueError(
            f"Classes must be labels or whole numbers that repeat, and at most {MAX_LEVELS:,}. Got {count:,} different "
            f"values in {y.name!r}, such as {y.tolist()[0]!r}. Name another --target, or a --model for numbers."
        )
    whole = numeric or all(map(_WHOLE.fullmatch, y.unique()))  # As numbers, 1 is positive and 9 comes before 10.
    return y.astype(np.int64 if whole else object)


def _with_levels(text: pd.Series, levels: list[str]) -> pd.Series:
    """The column as categories, with one for any gaps. That comes last, so that it is never the baseline.

    Only the list of levels comes from all the rows. One that a fold's training rows lack is all zeros there.
    """
    missing = _MISSING_LEVEL
    while missing in levels:
        missing = f"({missing})"
    return text.fillna(missing).astype(pd.CategoricalDtype([*levels, missing] if text.hasnans else levels))


def _check_levels(texts: dict[str, pd.Series], rows: int, n_numbers: int) -> None:
    levels = {name: text.nunique() for name, text in texts.items()}
    for name, count in levels.items():
        if count > MAX_LEVELS:
            raise ValueError(
                f"A text column can have at most {MAX_LEVELS:,} levels. Got {count:,} in {name!r}. "
                "Merge the rare ones, or pass it to --exclude."
            )
    if (width := n_numbers + sum(levels.values())) * rows > MAX_DESIGN_CELLS:
        raise ValueError(
            f"The features can hold at most {MAX_DESIGN_CELLS:,} values, with a column per level of text. Got "
            f"{rows:,} rows of {width:,}. Name fewer --features, or use the Python interface with sparse data."
        )
