"""Further keywords for a model's ``fit``, some of which have an entry per row."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from daskresample.core.rows import Array, as_rows, n_rows, take

_BY_ROW = ("sample_weight", "base_margin", "init_score", "offset", "groups", "qid")
_NEVER_BY_ROW = re.compile(r"feature|^eval_|_eval_set$|_val$|_init$|^classes$|^callbacks$")


class FitParams(NamedTuple):
    """The keywords that are sliced with the rows, and those that every fit gets whole."""

    by_row: Mapping[str, Any]
    whole: Mapping[str, Any]

    def take(self, rows: Array) -> FitParams:
        """Those of some rows."""
        return FitParams({name: take(value, rows) for name, value in self.by_row.items()}, self.whole)

    def keywords(self) -> dict[str, Any]:
        """Both kinds together."""
        return {**self.whole, **self.by_row}


def check_params(params: Any, count: int) -> FitParams | None:
    """Sort the keywords for data of ``count`` rows. An array must have that many; a list is sliced if it has."""
    if not (params is None or (isinstance(params, Mapping) and all(isinstance(name, str) for name in params))):
        raise TypeError(f"params must be a dict of keywords for fit. Got {params!r:.60}. Try {{'sample_weight': w}}.")
    by_row, whole = {}, {}
    for name, value in (params or {}).items():
        own, is_array = name.rpartition("__")[2], bool(getattr(value, "shape", ()))
        if _NEVER_BY_ROW.search(own) or not (is_array or isinstance(value, list | tuple)):
            whole[name] = value
        elif n_rows(rows := as_rows(f"params[{name!r}]", value)) == count:
            by_row[name] = rows
        elif is_array or own in _BY_ROW:
            raise ValueError(
                f"params[{name!r}] must have an entry per row. Got {n_rows(rows):,} for {count:,} rows. Take it from "
                f"the same table as X{'' if own in _BY_ROW else ', or pass a list if it is not about rows'}."
            )
        else:
            whole[name] = value
    return FitParams(by_row, whole) if params else None
