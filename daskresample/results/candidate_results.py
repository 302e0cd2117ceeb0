"""Each candidate's own cross-validation, out of a selection or a comparison."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daskresample.core.errors import Failure
from daskresample.core.run import Run
from daskresample.evaluators.cells import SummedHeldOut
from daskresample.results.candidate_scores import CandidateScores
from daskresample.results.cross_validation import CrossValidationResult, RowLabels
from daskresample.results.subject import Subject


@dataclass(frozen=True, eq=False, repr=False)
class CandidateResults(Mapping[Any, CrossValidationResult]):
    """The results of the candidates that have a score, by name. Each is made when it is asked for."""

    _scores: CandidateScores
    _run: Run
    _labels: tuple[Any, ...]
    _subject: Subject | None
    _k_fold: Mapping[int, Mapping[str, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if any(isinstance(held, SummedHeldOut) for held in self._scores.held.values()):
            raise ValueError(
                "Candidates' results hold their predictions. Got Dask collections, of which only sums are kept. "
                "Call cross_validate on a candidate with the same cv and seed."
            )

    def __getitem__(self, name: Any) -> CrossValidationResult:
        scores = self._scores
        if name not in scores.names:
            raise KeyError(f"No candidate is named {name!r}. The first is {scores.names[0]!r}.")
        if (at := scores.names.index(name)) not in scores.held:
            raise KeyError(f"{name!r} has no result, as it {scores.marks.get(at, 'was dropped from the race')}.")
        lost = np.setdiff1d(np.arange(scores.splits.n_draws), scores.folds).tolist()
        run = replace(self._run, failures=[Failure(fold, RuntimeError("every candidate failed")) for fold in lost])
        return CrossValidationResult(
            scores.held[at],
            scores.measures[at],
            scores.splits,
            "auto",
            run,
            labels=RowLabels(*self._labels),
            subject=self._subject and self._subject._replace(model=f"the candidate {name!r}"),
            k_fold=self._k_fold.get(at),
        )

    def __iter__(self) -> Iterator[Any]:
        return (self._scores.names[at] for at in sorted(self._scores.held))

    def __len__(self) -> int:
        return len(self._scores.held)

    def __repr__(self) -> str:
        return f"<the results of {len(self):,} candidates, by name>"
