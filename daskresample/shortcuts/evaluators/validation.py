"""``bootstrap_validate`` by a solver: each resample predicts all the rows once."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.fixed_scores import score_of_rows
from daskresample.evaluators.validate import BY_DRAW_AND_ROW, Validate
from daskresample.schemes.resamples import Resamples
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.evaluators.base import ShortcutEvaluator, refitted, resampled
from daskresample.shortcuts.problem import Request
from daskresample.shortcuts.scoring import Scorer
from daskresample.shortcuts.verify import verified


@dataclass(frozen=True, eq=False)
class SolvedValidation(ShortcutEvaluator):
    """Yields the partials of ``plain``."""

    plain: Validate

    @classmethod
    def of(cls, sample: Sample, scheme: Resamples, plain: Validate) -> SolvedValidation:
        """The verified evaluator, or ``Decline``."""
        if any(measure.response == "model" for measure in plain.measures):
            raise Decline("a metric scores the fitted model itself")
        data, request = Data(sample, plain.fitter), Request(plain.responses, scheme.n_draws, copies=True)
        draws_of = partial(resampled, data, scheme, tested=None)
        return cls(*verified([plain.fitter], data, request, draws_of, scheme.n_draws, plain.seed), plain)

    @property
    def seconds(self) -> float | None:
        scoring = 6e-8 * self.answers.data.table.n_rows * len(self.plain.measures)
        return self.answers.traits.seconds + scoring if self.threaded else None

    @property
    def max_batch(self) -> int:
        return max(1, min(self.answers.block, (1 << 17) // self.answers.data.table.n_rows))

    def evaluate(self, data: Sample, scheme: Resamples, batch: Batch) -> Partial:
        draws = resampled(self.answers.data, scheme, batch.draws, None)
        responses, (valid,) = self.answers.answer(draws)
        numbers, parts = np.arange(batch.draws.start, batch.draws.stop), []
        if valid.any():
            kept = slice(None) if valid.all() else valid
            own = {name: responses[name][0, kept] for name in self.answers.request.responses}
            parts.append({"draws": numbers[kept], **self._scores(data, own, draws.counts[kept])})
        parts += refitted(batch, lambda i: self.plain.one_draw(data, scheme.rows(i), i), numbers[~valid])
        if merged := BY_DRAW_AND_ROW.merge(parts):
            order = np.argsort(merged["draws"])
            merged |= {"draws": merged["draws"][order], "scores": merged["scores"][order]}
        return merged

    def _scores(self, sample: Sample, responses: dict[str, Array], counts: Array) -> Partial:
        data, n = self.answers.data, sample.n_rows
        unseen, scores, losses = counts[:, :n] == 0, [], []
        for measure in self.plain.measures:
            truths = data.target.values
            predictions = responses[measure.response]
            score = partial(score_of_rows, measure)
            scorer = Scorer(measure, data, truths[:, :n], predictions[:, :n], sample.weights, score)
            sides = [scorer(counts[:, :n]), scorer(np.ones(n)), scorer(1.0 * unseen)]
            if sample.test is not None:
                on_test = Scorer(measure, data, truths[:, n:], predictions[:, n:], sample.test.weights, score)
                sides.append(on_test(np.ones(sample.test.n_rows)))
            scores.append(sides)
            if scorer.losses is not None:
                losses.append(np.where(unseen, scorer.losses, 0).sum(axis=0))
        by_row = {"oob losses": np.array(losses), "oob times": unseen.sum(axis=0, dtype=np.int64)} if losses else {}
        found = {"scores": np.array(scores).transpose(2, 1, 0), **by_row}
        return found | self.plain.calibration(sample, responses, counts[:, :n])
