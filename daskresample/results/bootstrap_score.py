"""The result of bootstrapping a test set."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from daskresample.core.arguments import did_you_mean
from daskresample.core.rows import Array
from daskresample.core.run import Run
from daskresample.inference.jackknife import LeftOut, acceleration
from daskresample.intervals.expansion import of_jackknife
from daskresample.intervals.resampled import Resampled
from daskresample.intervals.shapes import Shape
from daskresample.results.bootstrap import BootstrapResult
from daskresample.results.subject import Subject
from daskresample.statistics.output_shape import OutputShape


class ScoreBootstrapResult(BootstrapResult):
    """How test-set scores vary over resamples of the test rows.

    Figures are floats for one array of predictions and one metric, and else Series by model, by metric or both.

    Attributes:
        metric: The main metric's name.
        models: The names of the models, if the predictions came as a dict.
    """

    _exported = (*BootstrapResult._exported, "metric")

    def __init__(
        self,
        resampled: Resampled,
        models: Sequence[Hashable],
        metrics: Sequence[str],
        left_out: LeftOut,
        run: Run,
        design: tuple[Array, Array | None] | None = None,
        paired_test: Callable[[int, int], Shape | None] | None = None,
        subject: Subject | None = None,
    ) -> None:
        # The units of each stratum with their masses, and a function that tests the difference of two positions.
        self._design, self._paired_test = design, paired_test
        super().__init__(resampled, run, subject)
        self.metric, self.models, self._metrics, self._left_out = metrics[0], list(models), list(metrics), left_out

    def difference(self, a: Hashable, b: Hashable) -> BootstrapResult:
        """Model ``a``'s score less model ``b``'s, on the same resamples. The interval is paired.

        Args:
            a: The name of one of ``models``.
            b: The name of the model whose score is subtracted.

        Returns:
            The bootstrap of the difference in each metric, with ``.ci()`` and ``.pvalue()``.

        Raises:
            ValueError: If a name is not in ``models``.
        """
        for name in (a, b):
            if name not in self.models:
                raise ValueError(
                    f"difference takes two of the models {self.models}. Got {name!r}."
                    + (did_you_mean(name, self.models) or " Pass predictions as a dict by model name.")
                )
        first, second, width = self.models.index(a), self.models.index(b), len(self._metrics)
        contrast, paired = partial(_subtract, first, second, width), self._paired_test
        tests = [paired(first * width + at, second * width + at) for at in range(width)] if paired else []
        whole, left_out = self._resampled, LeftOut(contrast(self._left_out.values), self._left_out.sizes)
        difference = replace(
            whole,
            name=f"{whole.name}, {a} - {b}",
            output_shape=OutputShape.named(self._metrics) if len(self._metrics) > 1 else OutputShape(),
            estimate=contrast(whole.estimate),
            values=contrast(whole.values),
            acceleration=partial(np.asarray, acceleration(*left_out)),
            expansion=self._design and of_jackknife(*left_out, *self._design),
            tests={at: test for at, test in enumerate(tests) if test},
            limits=(-np.inf, np.inf),
            errors=whole.errors and partial(whole.errors, contrast),
        )
        return BootstrapResult(difference, self.run, self._subject)


def _subtract(a: int, b: int, width: int, values: Array) -> Array:
    """One model's run of ``width`` scores less another's."""
    return values[..., a * width : (a + 1) * width] - values[..., b * width : (b + 1) * width]
