"""Tells numbers from text, and reads them with the right decimal mark."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

# With the other mark, a space or an apostrophe between groups of three digits.
_WHOLE = "(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{3}})+)"
_WRITTEN = "[+-]?(?:" + _WHOLE + "(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
_PATTERNS = {".": _WRITTEN.format(mark=".", group=","), ",": _WRITTEN.format(mark=",", group=".")}

# A number with something that a person added: a currency, a unit, a bound or brackets.
_DRESSED = re.compile(
    r"(?!\d\d?\.\d\d?\.\d{2,4}\b)"  # A date with points is no number.
    r"(?:[A-Z]{1,2}(?=\$)|[A-Z]{3} (?=.*[.,]\d\d$))?"  # As in R$ 5 and CHF 5.00.
    r"[-+(<>~≤≥$€£¥₹ ]*(?:\d[\d.,' ]*|[.,]\d+)(?:[eE][+-]?\d+)?(?:[^\d\s]{1,5}|\s[^\d\s]{1,10}|\s?\S*m[23])?"
)
_PLAIN = {
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0xFE63], "-"),
    0x2019: "'",
    **{0xFEE0 + at: at for at in range(0x21, 0x7F)},
}
_SAMPLED, _PROOFS = 2_000, 50


def in_ascii(text: pd.Series) -> pd.Series:
    """The text with typographic signs, and full-width digits and marks, as plain ones."""
    return text.str.translate(_PLAIN) if text.str.contains("[^ -~]").any() else text


def fits(text: pd.Series, decimal: str) -> pd.Series:
    """Which values are numbers, given the decimal mark."""
    return text.str.fullmatch(_PATTERNS[decimal]).astype(bool)


def parse(text: pd.Series, decimal: str) -> pd.Series:
    """The values, which all fit, as floats."""
    for mark in " ',.".replace(decimal, ""):
        text = text.str.replace(mark, "", regex=False)
    return text.str.replace(",", ".", regex=False).astype("float64[pyarrow]").astype(float)


def plain(cells: pd.Series) -> pd.Series | None:
    """The quick way for the commonest column: numbers only, with no point, or one that must be a decimal mark."""
    text = pa.array(cells)
    try:
        compute.cast(text[:_PROOFS], pa.float64())  # PyArrow is slow to refuse a whole column of words.
        values = compute.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return None
    proven = any("." in cell and not re.fullmatch(_PATTERNS[","], cell) for cell in text[:_PROOFS].to_pylist() if cell)
    if np.isfinite(values).all() and (proven or not compute.any(compute.match_substring(text, ".")).as_py()):
        return pd.Series(values, cells.index, name=cells.name)
    return None


def meant_as_numbers(text: pd.Series) -> bool:
    """Whether at least half of the values, or of the different values, resemble numbers."""
    counts = text.iloc[:: 1 + len(text) // _SAMPLED].value_counts()
    alike = counts[[len(value) < 60 and bool(_DRESSED.fullmatch(value)) for value in counts.index]]
    return bool(2 * len(alike) >= len(counts) or 2 * alike.sum() >= counts.sum())


def shows_decimal_comma(text: pd.Series) -> bool:
    """Whether one of the first values is a number only if its comma is a decimal mark."""
    text = text.iloc[:_SAMPLED]
    return bool((fits(text, ",") & ~fits(text, ".")).any())
