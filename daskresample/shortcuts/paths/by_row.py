"""Leave-one-out for a family of candidates, from one fit on all the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from daskresample.core.errors import Decline
from daskresample.core.plan import Batch, Partial, Plan
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.evaluators.candidates import CandidateGroup
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.reducers import CONCATENATE
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.cross_validation import check_outputs
from daskresample.shortcuts.cross_validation.case import read_case
from daskresample.shortcuts.cross_validation.evaluator import Corrected
from daskresample.shortcuts.cross_validation.guard import guard
from daskresample.shortcuts.cross_validation.solver import BLOCK_VALUES, Answer, Solver
from daskresample.shortcuts.cross_validation.table import find_shortcut
from daskresample.shortcuts.paths.kinship import Family

# Each batch costs something per member, so a path that takes less time than this is best run as one.
_WORTH_THREADS = 0.1


class RowTeam(CandidateGroup):
    """The members that a path can serve. Each refits the rows that the path leaves in doubt for it."""

    def __init__(
        self, family: Family, candidates: Sequence[FitPredict], sample: Sample, splits: Splits, rows: Array
    ) -> None:
        model = candidates[next(iter(family.members))]
        find_shortcut(model.fitter.template)
        check_outputs(model)
        with np.errstate(all="ignore"):
            try:
                self._path = family.path.by_row(read_case(model.fitter, sample), family.members)
            except np.linalg.LinAlgError as error:
                raise Decline(str(error)) from None
        self._rows, self.members, self.shortcut = rows, tuple(self._path.solvers), family.path.name
        self._alone = {
            at: Corrected.of(candidates[at], solver, splits, rows) for at, solver in self._path.solvers.items()
        }
        self.seconds, self.max_batch = self._path.seconds, max(64, BLOCK_VALUES // self._path.width)
        self.threaded = self._path.seconds * len(rows) * len(self.members) > _WORTH_THREADS
        guard(Plan(sample, splits, self._alone[self.members[0]], CONCATENATE, model.seed, shortcut=self.shortcut))

    def evaluate(self, sample: Sample, splits: Splits, batches: Mapping[int, Batch]) -> dict[int, Partial]:
        start, stop = min(b.draws.start for b in batches.values()), max(b.draws.stop for b in batches.values())
        with np.errstate(all="ignore"):
            answers = dict(zip(self.members, self._path.without_each(self._rows[start:stop]), strict=True))
        partials = {}
        for member, batch in batches.items():
            known = _Known(answers[member], slice(batch.draws.start - start, batch.draws.stop - start))
            partials[member] = replace(self._alone[member], solver=known).evaluate(sample, splits, batch)
        return partials


class _Known(Solver):
    """A solver for one batch, whose answer the path has given already."""

    def __init__(self, answer: Answer, part: slice) -> None:
        self._answer = Answer({name: values[part] for name, values in answer.responses.items()}, answer.sure[part])

    def without_each(self, rows: Array) -> Answer:
        return self._answer
