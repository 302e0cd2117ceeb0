"""The guard: it checks a shortcut against real fits before a run relies on it."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from daskresample.core.errors import Decline, warn
from daskresample.core.rows import Array
from daskresample.core.sample import Sample
from daskresample.engine.runtime.captured_warnings import capture_warnings
from daskresample.evaluators.fit_predict import respond_once
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.parameters import read_parameters
from daskresample.shortcuts.data import Data
from daskresample.shortcuts.draws import Draws
from daskresample.shortcuts.grouping import paths
from daskresample.shortcuts.models.solver import DeclineMembers
from daskresample.shortcuts.problem import Answers, Request, answers_for

# The releases of scikit-learn that the solvers follow. Under any other, short runs are checked too.
TESTED_RELEASES = ("1.9.", "1.10.")
LONG_DRAWS = 5_000
FEWEST_FITS = 3
_LONG_SECONDS = 0.5
_FIRST_PROBES, _PROBES = 4, 16  # The further draws are tried only if one of the first is in doubt.
# Time may choose between a shortcut and refits only if they agree this closely, so that a seed still fixes the result.
_TIMING_MAY_DECIDE = 1e-4
_FITS_PER_TRIAL = 20  # With fewer fits, one more just to check and time would cost too much.
# Up to three draws are refitted: one for every so many. From this many rows on, one refit costs as much as LOOCV.
_REFITS, _DRAWS_PER_REFIT, _MANY_ROWS = 3, 50, 100_000

# Gives the draws of a procedure with these numbers.
DrawsOf = Callable[[Sequence[int]], Draws]


def release_is_tested() -> bool:
    """Whether the scikit-learn in use is one that the solvers are known to follow."""
    return bool(sys.modules["sklearn"].__version__.startswith(TESTED_RELEASES))


def verified(
    fitters: Sequence[Fitter], data: Data, request: Request, draws_of: DrawsOf, n_draws: int, seed: int
) -> tuple[Answers, float]:
    """Build and check a solver for the members of a path. Also returns the share of draws that it leaves to refits.

    Declines a shortcut that is slower than refits, leaves most draws to them, or differs from them.
    """
    if request.fits * len(fitters) < FEWEST_FITS:
        raise Decline("so few refits cost no more than a shortcut")
    answers = answers_for([fitter.template for fitter in fitters], data, request)
    solves = n_draws if answers.traits.stacks_targets else request.fits
    long = request.fits >= LONG_DRAWS or answers.traits.seconds * solves > _LONG_SECONDS
    affordable = request.fits * len(fitters) >= _FITS_PER_TRIAL
    refits = min(max(request.fits // _DRAWS_PER_REFIT, affordable), _REFITS) if long else 0
    refits = min(refits, int(answers.traits.seconds * solves / _LONG_SECONDS / 2) or 1)  # About one for each second.
    refits = refits if release_is_tested() and request.fits < LONG_DRAWS else _REFITS
    refits = min(refits, 1) if data.sample.n_rows >= _MANY_ROWS else refits
    if not (refits or answers.traits.often_needs_refit):
        return answers, 0.0
    for count in (_FIRST_PROBES, _PROBES) if request.one_out else [max(refits, min(_REFITS, 1 + n_draws // 20))]:
        numbers = np.unique(np.linspace(0, n_draws - 1, count).astype(int)).tolist()
        with capture_warnings() as caught:
            valid = (found := answers.answer(draws := draws_of(numbers))).valid
        if valid.all():
            break
    answers.probed = (draws, found) if len(draws) == 1 and not caught else None
    if (doubt := 1 - valid.mean()) > answers.traits.most_refits and (
        long or request.fits > _PROBES or not request.one_out
    ):
        raise Decline("ties, rows of high leverage or slow convergence leave most draws to refits")
    timings = []
    for turn, member in enumerate([0, len(fitters) - 1, len(fitters) // 2][:refits]):
        if (sure := np.flatnonzero(valid[member])).size:
            number = numbers[sure[turn * len(sure) // refits]]
            timings.append(_compare(answers, member, fitters[member], draws_of([number]), seed, number))
    if long and timings and answers.traits.accuracy <= _TIMING_MAY_DECIDE and not answers.traits.stacks_targets:
        solving, refitting = np.mean(timings, axis=0)
        _check_faster(answers, draws_of, n_draws, solving, refitting * len(fitters) * (1 - doubt))
    for problem in answers.problems():
        problem.set_up()
    return answers, float(doubt)


def _check_faster(answers: Answers, draws_of: DrawsOf, n_draws: int, alone: float, saved: float) -> None:
    """Decline a shortcut whose draw takes longer than the refits that it saves, alone and in a block too."""
    if alone <= saved:
        return
    count, began = min(answers.block, _PROBES, max(1, answers.request.fits // 10), n_draws), time.perf_counter()
    with capture_warnings():
        answers.answer(draws_of(range(count)))
    if time.perf_counter() - began > saved * count:
        raise Decline(f"refits were timed as faster than the {answers.name} shortcut")


def verified_paths(
    fitters: Mapping[int, Fitter], build: Callable[[list[int]], tuple[Answers, float]], declined: dict[int, str]
) -> Iterator[tuple[list[int], Answers, float]]:
    """The candidates along each path that has a shortcut, with what ``build`` gives. Others' reasons are noted."""
    for members in paths({member: fitter.template for member, fitter in fitters.items()}):
        while members:
            try:
                yield members, *build(members)
                break
            except Decline as reason:
                out = [members[at] for at in reason.members] if isinstance(reason, DeclineMembers) else members
                declined.update(dict.fromkeys(out, str(reason)))
                members = [member for member in members if member not in out]


def differs(name: str, draw: int) -> Decline:
    """Warn of a shortcut that failed its check, and give the reason for refits."""
    reason = f"the {name} shortcut differs from a real refit on draw {draw}"
    warn(f"Every fold is being refitted, because {reason}. Please report this with scikit-learn's version.")
    return Decline(reason)


def agree(found: Array, expected: Array, tolerance: float) -> bool:
    """Whether two arrays of predictions are the same, numbers to a tolerance relative to their size."""
    if found.shape != expected.shape or expected.dtype.kind != "f":
        return np.array_equal(found, expected)
    return bool(np.allclose(found, expected, tolerance, tolerance * np.abs(expected).max()))


def _tested_features(fitter: Fitter, sample: Sample, tested: Array, train: Array) -> Iterator[tuple[Array, Any]]:
    """The places in ``tested`` and the features of the sample's rows, and then of its test set's, which follow on."""
    new = tested >= sample.n_rows
    for source, first, chosen in ((sample, 0, ~new), (sample.held_out, sample.n_rows, new)):
        if (places := np.flatnonzero(chosen)).size:
            yield places, fitter.features(source, tested[places] - first, train)


def _compare(
    answers: Answers, member: int, fitter: Fitter, draws: Draws, seed: int, number: int
) -> tuple[float, float]:
    """Decline unless the answer for one draw is that of a refit. Returns the seconds that each took."""
    sample, data = answers.data.sample, answers.data
    train = draws.in_order(0)
    tested = np.arange(sample.n_rows) if draws.tested is None else draws.tested[0]
    try:
        with capture_warnings():
            began = time.perf_counter()
            found, solved = answers.answer(draws), time.perf_counter()
            fitted = fitter.fit(sample, train, seed, number)
            if "parameters" in answers.request.responses:
                lines, real = found.responses["parameters"][member, 0], read_parameters(fitted, None)
                assert real is not None
                pairs = [(lines[:, int(lines.size > real.values.size) :].ravel(), real.values)]
            else:
                pairs = [
                    (data.as_predicted(name, found.responses[name][member, 0, places]), values)
                    for places, X in _tested_features(fitter, sample, tested, train)
                    for name, values in respond_once(fitter, fitted, X, answers.request.responses).items()
                ]
    except Exception as error:
        raise Decline(f"a trial refit failed with {type(error).__name__}: {error}") from None
    tolerance, floor = answers.traits.accuracy, 1 if data.classes is not None else data.target.values.std()
    for a, b in pairs:
        if not (agree(a, b, tolerance) or (b.dtype.kind == "f" and np.abs(a - b).max() < tolerance * floor)):
            raise differs(answers.name, number)
    return solved - began, time.perf_counter() - solved
