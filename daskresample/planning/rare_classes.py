"""Warns where a mean over classes will often count an undefined rate as 0."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from daskresample.core.errors import warn
from daskresample.core.rows import Array
from daskresample.metrics.measure import Measure
from daskresample.schemes.units import Units

_OFTEN = 0.05


def warn_of_rare_classes(
    scored: Sequence[tuple[Measure, Array, Array]], units: Units, absent: float
) -> tuple[str, ...]:
    """Warn if the recall or precision of one of several classes will often be 0 / 0, and return the warning.

    Args:
        scored: Each measure, with the true labels and the predicted ones.
        absent: The chance that a unit is not among the rows that a draw scores. Under a half, they are the drawn ones.
    """
    for measure, true, predicted in scored:
        divisor = {"recall": true, "precision": predicted}.get(measure.kind) if measure.positive is None else None
        if divisor is None or divisor.ndim > 1 or len(pd.unique(true)) <= 2:
            continue
        codes, classes = pd.factorize(divisor)
        codes, of_class = np.divmod(np.unique(codes * units.count + units.spread(None)), units.count)
        absences = absent ** np.bincount(codes)
        if absent < 0.5:  # A class that fills a stratum is always drawn.
            cells, sizes = np.unique(codes * len(units.sizes) + units.strata[of_class], return_counts=True)
            absences[(cells // len(units.sizes))[sizes == units.sizes[cells % len(units.sizes)]]] = 0
        if (share := 1 - np.prod(1 - absences)) >= _OFTEN:
            message = (
                f"About {share:.0%} of resamples lack a rare class, such as {classes.tolist()[absences.argmax()]!r}. "
                f"Its {measure.name} is then undefined, and can count as 0 in the mean over classes. Use "
                "'balanced_accuracy' or 'f1', or merge rare classes."
            )
            warn(message)
            return (message,)
    return ()
