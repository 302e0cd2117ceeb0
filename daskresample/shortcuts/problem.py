"""A pipeline's steps and solver on some data. Every procedure gets its shortcut's predictions from these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from daskresample.core.errors import Decline
from daskresample.core.rows import Array
from daskresample.evaluators.statsmodels.estimators import StatsmodelsRegressor
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.features import Features
from daskresample.shortcuts.models.solver import BLOCK_VALUES, Solver, Task, Traits
from daskresample.shortcuts.predictions import Predictions
from daskresample.shortcuts.registry import CONTAINERS, MODELS, STATSMODELS, recognise, steps_of
from daskresample.shortcuts.steps.step import Chain

_FEWEST_DRAWS = 8
_MOST_VALUES = 2**22
_COSTLY_TRIAL = 0.1  # Seconds.


class Request(NamedTuple):
    """What a procedure will ask of a problem.

    Attributes:
        responses: The kinds of prediction, or just ``"parameters"``.
        fits: How many draws there will be.
        one_out: Whether each lacks one row, and predicts just that.
        copies: Whether a draw can have a row twice.
    """

    responses: Sequence[str]
    fits: int
    one_out: bool = False
    copies: bool = False


class Answers:
    """Predicts blocks of draws for models that differ in one parameter. Building one may raise ``Decline``.

    Attributes:
        name: What ``run.shortcut`` reports.
        models: The members, unfitted.
        traits: What its solvers say about the task.
        probed: A single fold that the guard has solved, with its answer.
    """

    name: str
    models: Sequence[Any]
    data: Data
    request: Request
    traits: Traits
    probed: tuple[Draws, Predictions] | None = None

    @property
    def block(self) -> int:
        """How many draws to ask for at once."""
        width = self.traits.width
        return max(min(_FEWEST_DRAWS, _MOST_VALUES // width), BLOCK_VALUES // width, 1)

    def problems(self) -> Sequence[Problem]:
        """The problems that it rests on."""
        raise NotImplementedError

    def answer(self, draws: Draws) -> Predictions:
        """The predictions by member, draw and row, which are ``valid`` by member and draw."""
        raise NotImplementedError

    def answer_once(self, draws: Draws) -> Predictions:
        """The same, but the guard's fold is not solved again. Among five folds it would be a sixth of the work."""
        if self.probed and len(draws) == 1:
            known, found = self.probed
            same_rows = np.array_equal(known.in_order(0), draws.in_order(0))
            if known.target is draws.target and same_rows and np.array_equal(known.tested, draws.tested):  # type: ignore[arg-type]
                return found
        return self.answer(draws)


class Problem(Answers):
    """Models that differ only along their solver's path.

    Args:
        trial: Whether to solve one draw now, so as to decline what the solver would decline for every draw.

    Attributes:
        reference: The features of a fit on all the rows.
    """

    def __init__(self, models: Sequence[Any], data: Data, request: Request, trial: bool = True) -> None:
        *transformers, last = steps_of(models[0]) or models[:1]
        if type(last).__name__ == "GridSearchCV":
            raise Decline("a search behind steps is refitted; put the whole pipeline inside the search")
        own_data = isinstance(last, StatsmodelsRegressor)
        known, data = (STATSMODELS, data.of_design(last.design)) if own_data else (recognise(last, MODELS), data)
        wants_parameters = "parameters" in request.responses
        self.estimators = [last, *(steps_of(model)[-1] for model in models[1:])]
        self.name = f"{known.name} path" if len(models) > 1 else known.name
        self.models, self.data, self.request = models, data, request
        with declining():
            if transformers and sparse.issparse(data.table.source):
                raise Decline("no shortcut is known for steps on a sparse matrix")
            self._steps = Chain(data.steps(transformers, wants_parameters))
            if data.classes is not None and not data.all_rows().class_totals(data.weights).all():
                raise Decline("a class has no rows or no weight")
            draws = data.all_rows(np.zeros((1, 1), dtype=np.intp))
            if (reference := next(iter(self._steps.under(Features(data.table, draws))), None)) is None:
                raise Decline("the steps do not fit on all the rows as usual")
            self.reference, table = reference, reference.table
            is_sparse, untouched = table.stored is not None, None if transformers or data.sample.test else table
            task = Task(
                data.classes, data.weights, request.responses, request.fits, is_sparse, request.one_out, untouched
            )
            self.solver: Solver = known.load()(self.estimators, task)
            self.traits = self._assess()
            self._check(last, task)
            if trial and not self.traits.iterates and (request.one_out or self.traits.seconds < _COSTLY_TRIAL):
                self._solve(self._trial() if request.one_out else reference)

    def _check(self, last: Any, task: Task) -> None:
        name, target = type(last).__name__, self.data.sample.target
        if task.parameters and not self.traits.gives_parameters:
            raise Decline(f"the {self.name} shortcut gives no parameters")
        if task.sparse and not self.traits.takes_sparse:
            raise Decline(f"{name} gets a sparse matrix; ask the steps for a dense one")
        if target.dtype.kind == "f" and target.dtype.itemsize != 8 and self.traits.keeps_precision:
            raise Decline(f"the target is {target.dtype}, so refits round differently; convert it to float64")

    def _trial(self) -> Features:
        """The reference as a draw that lacks one row, of the commonest class."""
        target = self.data.target
        row = np.array([np.argmax(target.values[0] == target.class_sizes.argmax()) if target.n_classes else 0])
        return replace(self.reference, draws=Draws(target, row * 0, row[None], left_out=row, strict=True))

    def _assess(self) -> Traits:
        table, mixing = self.reference.table, self.reference.mixing
        _ = table.matrix
        own = self.solver.assess(table, self.request.one_out and mixing is None)
        if not own.reads_matrix:
            _ = table.finite
        steps = len(self._steps.steps) * (
            table.source.shape[1] * 1e-8 if self.request.one_out else table.source.size * 3e-10
        )
        width = max(own.width, 0 if mixing is None else mixing.size, 0 if self.request.one_out else table.n_rows // 4)
        stacks = own.stacks_targets and self.data.classes is None and not self._steps.supervised
        return replace(own, seconds=own.seconds + steps, width=max(width, 1), stacks_targets=stacks)

    def problems(self) -> Sequence[Problem]:
        return [self]

    def set_up(self) -> None:
        """Have the solver do the work that all the draws share."""
        if self.request.one_out:
            with declining():
                self.solver.set_up(self._trial())

    def on_all_rows(self, tested: Array | None) -> Predictions:
        """The answer for the fit on all the rows."""
        with declining():
            return self._solve(replace(self.reference, draws=self.data.all_rows(tested)))

    def solved(self, draws: Draws) -> Iterator[tuple[Features, Predictions]]:
        """The solver's answer for each set of draws that share a table. The others need refits."""
        table = self.data.table
        start: Features = draws.memo.get(table) or Features(table, replace(draws))  # A twin makes no cycle.
        if draws.target.n_classes and table not in draws.memo:
            start = start.take((draws.class_totals(self.data.weights) > 1e-9 * self._least_weight).all(axis=1))
        draws.memo[table] = start
        for features in self._steps.under(start) if len(start.draws) else ():
            wide = not self.solver.intercept and features.offset is not None and features.table.width > table.n_rows
            for group in features.separated() if wide else [features]:
                try:
                    if group.table.stored is None or self.traits.takes_sparse:
                        yield group, self._solve(group)
                except (Decline, np.linalg.LinAlgError):
                    continue

    @property
    def _least_weight(self) -> float:
        return 1.0 if self.data.weights is None else float(self.data.weights.max())

    def _solve(self, features: Features) -> Predictions:
        features, found = features if self.solver.intercept else features.without_offset(), None
        if features.draws.leaves_one_out and features.mixing is None:
            found = self.solver.leave_one_out(features)
            found = found and found.of_one_row()
        found = found or self.solver.fit(features)
        if lacking := set(self.request.responses) - set(found.responses):
            raise Decline(f"the {self.name} shortcut gives no {lacking.pop()} here")
        return found

    def answer(self, draws: Draws) -> Predictions:
        valid, responses = np.zeros((len(self.models), len(draws)), dtype=bool), {}
        with np.errstate(all="ignore"):
            for features, found in self.solved(draws):
                index = features.draws.index
                valid[:, index] = found.valid.all(axis=2)
                if len(index) == len(draws):
                    responses = found.responses
                    continue  # Shared steps keep their output only once it has all been read.
                for name in set(self.request.responses) - {"parameters"}:  # Those differ in width from table to table.
                    values = found.responses[name]
                    if name not in responses:
                        responses[name] = np.zeros((*valid.shape, *values.shape[2:]), values.dtype)
                    responses[name][:, index] = values
        return Predictions(responses, valid)


def answers_for(models: Sequence[Any], data: Data, request: Request) -> Answers:
    """Build a solver for these models, or raise ``Decline``."""
    if type(models[0]).__name__ == "GridSearchCV":
        return recognise(models[0], CONTAINERS).load()(models[0], data, request)
    return Problem(models, data, request)


@contextmanager
def declining() -> Iterator[None]:
    """Turns a failed factorisation, or a parameter that this release of scikit-learn lacks, into ``Decline``."""
    try:
        with np.errstate(all="ignore"):
            yield
    except np.linalg.LinAlgError as error:
        raise Decline(f"the fit on all the rows could not be factorised: {error}") from None
    except AttributeError as error:
        if not hasattr(error.obj, "get_params"):
            raise
        raise Decline(f"this release's {type(error.obj).__name__} lacks the parameter {error.name}") from None
