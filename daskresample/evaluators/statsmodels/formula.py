"""A model's formula, with the columns and functions that it names."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from daskresample.core.rows import Array

_RESPONSE = "_response_"
_CODINGS = ("C", "I", "Q", "Treatment", "Sum", "Poly", "Helmert", "Diff")
_ARITHMETIC = (ast.Expression, ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.keyword)
_OPERATORS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)
_PLAIN_FACTOR = re.compile(r"(\w+)$|C\((\w+)[,)]")


@dataclass(frozen=True, eq=False)
class Formula:
    """The right-hand side of a formula.

    Attributes:
        frame: The columns that it reads. Its factors are categorical, so that a subset of the rows keeps their levels.
        kept: The position in the frame of each row of the model.
        missing: Those of the rows that the model dropped.
        row_by_row: Whether each row's terms depend on that row alone. A spline's knots, or a mean, do not.
    """

    terms: str
    frame: pd.DataFrame
    namespace: Mapping[str, Any]
    kept: Array
    missing: Array
    row_by_row: bool

    @classmethod
    def of(cls, model: Any, kept: Array) -> Formula:
        frame, terms = pd.DataFrame(model.data.frame).reset_index(drop=True), model.formula.partition("~")[2]
        missing = np.setdiff1d(np.arange(len(frame)), kept)
        specification = getattr(model.data, "model_spec", None) or model.data.design_info
        if not hasattr(specification, "factor_infos"):  # Formulaic, in place of Patsy, keeps no namespace.
            return cls(terms, frame, {"np": np, "pd": pd}, kept, missing, False)
        columns, namespace, levels, row_by_row = {}, {}, dict[str, bool](), True
        for factor, about in specification.factor_infos.items():
            tree, known = ast.parse(factor.code, mode="eval"), about.state["eval_env"].namespace
            row_by_row &= _is_row_by_row(tree, known)
            plain = about.type == "categorical" and _PLAIN_FACTOR.match(factor.code)
            for name in (getattr(node, "id", getattr(node, "value", None)) for node in ast.walk(tree)):
                if not isinstance(name, str) or not (name in frame or name in known):
                    continue
                value = frame[name] if name in frame else known[name]
                if getattr(value, "shape", None) == (len(frame),):
                    columns[name] = pd.Series(value).reset_index(drop=True)
                    levels[name] = levels.get(name, True) and bool(plain)
                elif not _is_from_patsy(value):
                    namespace[name] = value
                elif name == "bs":  # Its class marks the place. The function cannot be pickled from Python 3.15 on.
                    namespace[name] = value.__wrapped__
        columns |= {name: own.astype("category") for name, own in columns.items() if levels[name] and own.dtype != bool}
        return cls(terms, pd.DataFrame(columns, frame.index), namespace, kept, missing, row_by_row)

    def build(self, kind: Any, rows: Array, y: Array, by_row: Mapping[str, Array], options: Mapping[str, Any]) -> Any:
        """The model on these rows. The dropped ones come too, as a spline's knots rest on them in the user's fit."""
        more = (0, len(self.missing))
        frame = self.frame.take(np.append(self.kept[rows], self.missing)).reset_index(drop=True)
        frame[_RESPONSE] = np.pad(np.asarray(y, float), more, constant_values=np.nan)
        padded = {name: np.pad(values, more, constant_values=1) for name, values in by_row.items()}
        return kind.from_formula(f"{_RESPONSE} ~{self.terms}", frame, eval_env=self._environment(), **padded, **options)

    def rows(self, rows: Array) -> pd.DataFrame:
        """What a fit predicts these rows from."""
        return self.frame.take(self.kept[rows]).reset_index(drop=True)

    def _environment(self) -> Any:
        """The namespace, as this release of statsmodels takes it: a dict from 0.15 on."""
        names = {name: _extrapolating_splines() if _is_from_patsy(own) else own for name, own in self.namespace.items()}
        return names if "statsmodels.formula._manager" in sys.modules else sys.modules["patsy"].EvalEnvironment([names])


def _is_from_patsy(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("patsy")


def _is_row_by_row(node: Any, namespace: Any) -> bool:
    """Whether a term is made of arithmetic, codings of levels and NumPy's elementwise functions alone."""
    if not isinstance(node, ast.Call):
        known = isinstance(node, _ARITHMETIC + _OPERATORS)
        return known and all(_is_row_by_row(child, namespace) for child in ast.iter_child_nodes(node))
    first, *attributes = ast.unparse(node.func).split(".")
    function = namespace.get(first)
    for attribute in attributes:
        function = getattr(function, attribute, None)
    coding = first in _CODINGS and _is_from_patsy(function)
    known = coding or isinstance(function, np.ufunc)
    return known and all(_is_row_by_row(child, namespace) for child in (*node.args, *node.keywords))


@cache
def _extrapolating_splines() -> Any:
    """Patsy's ``bs`` refuses a row beyond the training range. This one carries the outer pieces on, as R's does."""
    from patsy import splines, stateful_transform
    from scipy.interpolate import BSpline

    class Extrapolating(splines.BS):
        def transform(
            self, x: Any, df: Any = None, knots: Any = None, degree: int = 3, include_intercept: bool = False, **_: Any
        ) -> Array:
            knots = self._all_knots
            basis = BSpline(knots, np.eye(len(knots) - degree - 1), degree)(np.ravel(np.asarray(x, float)))
            return np.asarray(basis[:, 0 if include_intercept else 1 :])

    return stateful_transform(Extrapolating)
