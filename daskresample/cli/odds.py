"""The odds ratios of an unpenalised logistic model."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from daskresample.evaluators.parameters import INTERCEPT
from daskresample.results.base import Result
from daskresample.results.bootstrap_model import ModelBootstrapResult

# It starts the name of an index of log odds. That travels with a job's result, which has no options.
_MARK = "log odds of "


def log_odds_of(classes: Any) -> str:
    """The name for the index of coefficients that are log odds of the later of two classes."""
    return f"{_MARK}{max(classes)}"


def odds_ratios(result: Result) -> dict[str, pd.DataFrame]:
    """Their table under its heading, or nothing if the result holds no log odds."""
    name = str(result.summary().index.name) if isinstance(result, ModelBootstrapResult) else ""
    if not name.startswith(_MARK):
        return {}
    slopes = result.summary()[["estimate", "low", "high"]].drop(INTERCEPT, errors="ignore").rename_axis(None)
    heading = f"Odds ratios of {name.removeprefix(_MARK)}, per unit of each column, with 95% intervals"
    with np.errstate(over="ignore"):
        return {heading: slopes.rename(columns={"estimate": "odds_ratio"}).apply(np.exp)}
