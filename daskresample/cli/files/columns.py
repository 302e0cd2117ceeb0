"""Turns a table's cells into numbers and labels, and accounts for every value that is neither."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import is_string_dtype
from pyarrow import compute

from daskresample.cli.files import numbers
from daskresample.cli.files.formats import read_table
from daskresample.cli.files.table import listing
from daskresample.core.errors import warn

_SHEET_ERRORS = ("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!")
MISSING = ("", "?", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", *_SHEET_ERRORS)

_TOTAL = re.compile(r"(grand |sub)?totals?:?|(sum|mean|average):?", re.IGNORECASE)
# What two spellings of one label may differ by: the style of quotes and dashes, marks around it, invisible characters,
# accents, and how words join.
_SLIPS = {
    r"[\p{Pi}\p{Pf}\"]": "'",
    r"\p{Pd}": "-",
    r"^'+|[\s.,;:!。']+$|[\p{Cf}\x00]": "",
    r"(\p{Latin})\p{Mn}+": r"\1",
    r"(\pL)[\s_-]+(\pL)": r"\1 \2",
}
_FEWEST_ADDED = 8  # Fewer values add up to the next one by chance.


class FileColumns:
    """The file that the options name. Only the columns that are asked for are checked.

    Attributes:
        labels: The names of the columns given as ``groups`` and ``strata``, by those words.
        dropped: How many rows ``complete_rows`` left out.
    """

    def __init__(self, options: SimpleNamespace, anchor: str) -> None:
        self._options, self.table = options, read_table(options, anchor)
        self.table.refuse_second_header()
        roles = {role: getattr(options, role, None) for role in ("groups", "strata")}
        self.labels = {role: self.table.find(f"--{role}", typed) for role, typed in roles.items() if typed is not None}
        self._categorical = self.table.find_all("--categorical", options.categorical)
        self._missing = list({*MISSING, *options.na} - set(options.not_na))
        codes = [re.sub(r",(?!\d{3})", ".", word) for word in options.na]  # Such a comma can only be a decimal mark.
        self._codes = pd.to_numeric(pd.Series(codes), errors="coerce").dropna().tolist()
        self._read: dict[str, pd.Series] = {}
        self.dropped = 0

    def values(self, name: str) -> pd.Series:
        """A column as floats or as text, with NaN or NA where a value is missing."""
        if name not in self._read:
            self._read[name] = self._typed(name).reindex(self.table.cells[0].index)
        return self._read[name]

    def levels(self, labels: pd.Series) -> list[str]:
        """The different labels of a column: in their stored order, or else numbers by size and text by its letters."""
        found, cells = pd.Index(sorted(labels.dropna().unique())), self.table[str(labels.name)]
        if isinstance(cells.dtype, pd.CategoricalDtype):
            stored = {label: at for at, label in enumerate(_as_text(pd.Series(cells.cat.categories)))}
            return sorted(found, key=lambda label: stored.get(label, len(stored)))
        sizes = pd.to_numeric(found, errors="coerce")
        return list(found if sizes.hasnans else found[sizes.argsort(kind="stable")])

    def complete_rows(
        self, names: Sequence[str], features: Collection[str] = ()
    ) -> tuple[pd.DataFrame, dict[str, pd.Series]]:
        """These columns and the ``labels``, with no value missing, except in ``features`` under ``--impute``."""
        data = pd.DataFrame({name: self.values(name) for name in names})
        self._refuse_totals(data)
        labels = {role: self._labels(name).reindex(data.index) for role, name in self.labels.items()}
        imputed = [name for name in features if self._options.impute and data[name].notna().any()]
        gaps = pd.concat([data.drop(columns=imputed), *labels.values()], axis=1).isna()
        lacking = gaps.any(axis=1)
        if lacking.any():
            where = listing(list(dict.fromkeys(gaps.columns[gaps.any()])))
            got = f"{lacking.sum():,} of {len(data):,} rows with a value missing in {where}"
            got += f", the first in {self.table.place} {lacking.idxmax()}"
            if lacking.all() or not self._options.drop_missing:
                remedy = "Pass other columns" if lacking.all() else "Pass --drop-missing to leave those rows out"
                if not lacking.all() and any(gaps[name].any(axis=None) for name in set(features) - set(imputed)):
                    remedy += ", --impute to fill the features' gaps"
                raise ValueError(
                    f"Every value in use must be there. Got {got}.{self.table.why_missing} {remedy}, or --not-na for "
                    "a word that is a label."
                )
            warn(f"Left out {got}.{self.table.why_missing}")
        self.dropped = int(lacking.sum())
        kept = {role: column[~lacking].reset_index(drop=True) for role, column in labels.items()}
        return data[~lacking].reset_index(drop=True), kept

    def _present(self, name: str) -> pd.Series:
        """A column's values as text, without the missing ones."""
        cells = self.table[name]
        if cells.dtype == object and any(isinstance(cell, np.ndarray | list | dict | bytes) for cell in cells):
            raise ValueError(
                f"A cell must hold one number or label. Got lists or bytes in {name!r}. Pass it to --exclude."
            )
        text = _as_text(cells)
        return text[~text.isin(self._missing)]

    def _labels(self, name: str) -> pd.Series:
        """A column as labels. Tools differ on writing 70 or 70.0, so those are one."""
        text = self._present(name).str.replace(r"^(-?[0-9]+)\.0$", r"\1", regex=True)
        return self._without_slips(text[~text.isin([word.removesuffix(".0") for word in self._missing])])

    def _typed(self, name: str) -> pd.Series:
        cells = self.table[name]
        if name in self._categorical or isinstance(cells.dtype, pd.CategoricalDtype):
            return self._labels(name)
        if cells.dtype.kind in "iuf":
            values = cells.dropna().astype(float)
        elif is_string_dtype(cells) and self._options.decimal != "," and (quick := numbers.plain(cells)) is not None:
            values = quick
        elif (text := self._present(name)).empty or not numbers.meant_as_numbers(written := numbers.in_ascii(text)):
            return self._without_slips(text)
        else:
            values = self._numbers(written)
        values = values[~values.isin(self._codes)] if self._codes else values
        if np.isinf(values.to_numpy()).any():
            raise ValueError(
                f"Numbers must be finite. Got {self._cite(cells, values.abs().idxmax())}. Correct it, or use --na."
            )
        return values

    def _numbers(self, text: pd.Series) -> pd.Series:
        given = self._options.decimal
        fitting = {mark: numbers.fits(text, mark) for mark in given or ".,"}
        readings = [numbers.parse(text, mark) for mark, fits in fitting.items() if fits.all()]
        if not readings:
            raise self._stray(text, ~max(fitting.values(), key=np.count_nonzero))
        differ = readings[0] != readings[-1]
        if differ.any() and (text.str.contains(",", regex=False).any() or not self._point_is_decimal):
            at = differ.idxmax()
            raise ValueError(
                f"A number must have one reading. Got {self._cite(text, at)}, which is {readings[0][at]:g} with "
                f"--decimal . and {readings[-1][at]:g} with --decimal , so pass the one you mean."
            )
        return readings[0]

    @cached_property
    def _point_is_decimal(self) -> bool:
        texts = (_as_text(cells.head(1_000)) for cells in self.table.cells if is_string_dtype(cells))
        return self.table.point_is_usual and not any(map(numbers.shows_decimal_comma, texts))

    def _stray(self, text: pd.Series, stray: pd.Series) -> ValueError:
        at, count = stray.idxmax(), int(stray.sum())
        remedy = "Correct the file, pass the word as --na if it means missing, or take the column as --categorical"
        if any(numbers.fits(text[[at]], mark).all() for mark in ".,"):
            remedy = "Write all its numbers with one decimal mark, the one that any --decimal gives"
        elif count == 1 and at == self.table.cells[0].index[0]:
            remedy = f"If that {self.table.place} holds units, pass --skip-units. Otherwise: {remedy.lower()}"
        elif stray.loc[at:].all() and not stray.all():
            remedy = f"If a footer starts there, pass {self._footer_from(at)}. Otherwise: {remedy.lower()}"
        more = f", and {count - 1:,} more" if count > 1 else ""
        return ValueError(f"A column of numbers must hold nothing else. Got {self._cite(text, at)}{more}. {remedy}.")

    def _without_slips(self, text: pd.Series) -> pd.Series:
        """The labels, of which those that are nearly alike are merged or kept apart as ``--similar-labels`` says."""
        if self._options.similar_labels == "keep":
            return text
        levels = pd.Series(text.value_counts().index)
        plain = compute.utf8_lower(compute.utf8_normalize(pa.array(levels, pa.string()), "NFKD"))
        for slip, mended in _SLIPS.items():
            plain = compute.replace_substring_regex(plain, slip, mended)
        kinds = plain.to_pandas()
        if not (alike := levels[kinds.duplicated(keep=False)]).size:
            return text
        if self._options.similar_labels is None:
            raise ValueError(
                f"{text.name!r} has labels that differ only in letter case, width, accents or punctuation: "
                f"{listing(sorted(alike))}. Pass --similar-labels merge if they mean the same, or --similar-labels "
                "keep if they do not."
            )
        commonest = levels.groupby(kinds).transform("first")
        return text.map(dict(zip(levels, commonest, strict=True))).astype(text.dtype)

    def _refuse_totals(self, data: pd.DataFrame) -> None:
        """A last row of totals would pass for a huge observation. Notes without numbers may follow it."""
        figures = data.select_dtypes(float)
        figures = figures.loc[: figures.last_valid_index()]
        if self._options.skip_footer == 0 or len(figures) < 3:
            return
        at, last, above = figures.index[-1], figures.iloc[-1], figures.iloc[:-1]
        adds_up = np.isclose(last, above.sum(), rtol=1e-3, atol=0)
        texts = [cells for cells in self.table.cells if isinstance(cells[at], str)]
        named = any(_TOTAL.fullmatch(cells[at].strip()) and cells.eq(cells[at]).sum() == 1 for cells in texts)
        if named or (adds_up.any() and (adds_up | last.isna()).all() and np.count_nonzero(above) >= _FEWEST_ADDED):
            raise ValueError(
                f"Every row must be an observation. Got what looks like totals in {self.table.place} {at}. Pass "
                f"{self._footer_from(at)} to leave it out. To keep it, pass --skip-footer 0, with no notes below it."
            )

    def _footer_from(self, at: int) -> str:
        """The option that leaves out this row and those below it."""
        return f"--skip-footer {(self._options.skip_footer or 0) + len(self.table.cells[0].loc[at:])}"

    def _cite(self, column: pd.Series, at: int) -> str:
        return f"{str(column[at])[:60]!r} in {self.table.place} {at} of {column.name!r}"


def _as_text(cells: pd.Series) -> pd.Series:
    """Values as a person would read them: no space around, one kind of space within, accents composed."""
    text = compute.utf8_normalize(pa.array(cells.astype("string[pyarrow]").fillna("")), "NFC")
    text = compute.utf8_trim_whitespace(compute.replace_substring_regex(text, "[\u00a0\u2009\u202f]", " "))
    return pd.Series(pd.arrays.ArrowStringArray(text), cells.index, name=cells.name)
