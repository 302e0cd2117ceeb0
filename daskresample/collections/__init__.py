"""The procedures for models on Dask collections, which are read a partition at a time and never gathered.

They load on first use, so that a call on data in memory pays nothing for them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import lazy_loader

from daskresample.core.rows import is_dask

if TYPE_CHECKING:
    from daskresample.collections.arguments import Collections
    from daskresample.collections.arguments import Options as Options
    from daskresample.collections.cross_validation import compare as compare
    from daskresample.collections.cross_validation import cross_validate as cross_validate
    from daskresample.collections.cross_validation import select as select
    from daskresample.collections.parameters import bootstrap_model as bootstrap_model

__getattr__, *_ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "arguments": ["Options"],
        "cross_validation": ["compare", "cross_validate", "select"],
        "parameters": ["bootstrap_model"],
    },
)


def of(X: Any, y: Any, groups: Any, weights: Any) -> Collections | None:
    """A call's data, if any of them is a Dask collection."""
    if not any(map(is_dask, (X, y, groups, weights))):
        return None
    from daskresample.collections.arguments import Collections

    return Collections(X, y, groups, weights)
