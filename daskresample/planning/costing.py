"""The designs whose cost is estimated, and the pilot fits that time them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from daskresample.core.plan import Plan
from daskresample.core.run import Run
from daskresample.core.sample import Sample
from daskresample.engine.cost.forecast import Capacity, Work, data_bytes, set_up
from daskresample.engine.cost.probes import Reading, probe
from daskresample.engine.settings import Engine
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.planning.candidates import Candidates
from daskresample.planning.model_task import ModelTask, fold_plan
from daskresample.schemes.cv import bind_cv
from daskresample.schemes.holdout import Holdout
from daskresample.schemes.kfold import KFold
from daskresample.schemes.leave_one_out import LeaveOneOut
from daskresample.schemes.rounds import Round, Rounds
from daskresample.schemes.splits import Splits
from daskresample.shortcuts.dispatch import approximated

# Each design of the table, with the fewest rows or groups that it needs.
DESIGNS = {
    "holdout": (Holdout(), 2),
    "5-fold": (KFold(5), 5),
    "10-fold": (KFold(10), 10),
    "LOOCV": (LeaveOneOut(), 2),
}
APPROXIMATE = "LOOCV, approximate=True"

_ANCHORS = ("holdout", "LOOCV")
_QUICK_SECONDS = 0.1
_FEW_FITS = 20
_LONG_RUN = 3.0
_REHEARSAL_SECONDS = 1.5
_REHEARSAL_SHARE = 0.1


def design_plans(model: Any, sample: Sample, cv: Any, groups: Any, seed: int) -> tuple[dict[str, Plan], str]:
    """A plan for each design that the data allow, and the name of the one asked for."""
    task = (
        Candidates(model, sample, None, groups, True, seed, argument="model")
        if isinstance(model, Mapping)
        else ModelTask(model, sample, None, groups, True, seed)
    )
    fitter, (measure,) = task.fitter, task.measures
    evaluator = FitPredict.for_measures(fitter, seed, [measure])

    def plan(splits: Splits, scheme: Any) -> Plan:
        if not isinstance(task, Candidates):
            unscorable = measure.ranks and splits.leaves_one_out  # Its fits are timed all the same.
            return fold_plan(replace(evaluator, on_model=()) if unscorable else evaluator, sample, splits, scheme)
        return task.plan([Round(splits)], [scheme], trainable=not splits.nearly_whole)

    splits, scheme = task.bind(cv)
    units = sample.n_rows if sample.groups is None else int(sample.groups.max()) + 1
    plans = {
        name: plan(*bind_cv(design, sample, fitter.classifying, seed))
        for name, (design, fewest) in DESIGNS.items()
        if units >= fewest
    }
    asked = next((name for name in plans if DESIGNS[name][0] == scheme), splits.label)
    return {**plans, asked: plan(splits, scheme)}, asked


class CostProbes:
    """Times the design asked for, every shortcut, and refits on half the rows and on nearly all.

    Other refits are interpolated between those two by their number of training rows.
    """

    def __init__(self, engine: Engine, plans: Mapping[str, Plan], asked: str, approximate: bool) -> None:
        self._engine, self._plans, self._asked = engine, plans, asked
        self._capacity, self._data = Capacity.of(engine), data_bytes(plans[asked])
        self._set_ups = {
            name: set_up(approximated(plan) if approximate else plan, engine) for name, plan in plans.items()
        }
        self.ready = {name: plan for name, (plan, _, _) in self._set_ups.items()}
        refitted = dict.fromkeys([asked, *(name for name in _ANCHORS if name in plans)])
        # Keyed by design and by whether the shortcut is used.
        self._probed = {(name, False): plans[name] for name in refitted}
        self._probed |= {(name, True): plan for name, plan in self.ready.items() if plan.shortcut}
        self._readings: dict[tuple[str, bool], Reading] = {}
        self._runs: list[Run] = []
        self._probes = 0

    def measure(self) -> None:
        """Watch memory, then time what the watching may have slowed, then rehearse a long run at full width."""
        main = self._asked, self.ready[self._asked].shortcut is not None
        if self._probed[main].scheme.n_draws <= _FEW_FITS:  # The pilot must not take as long as the job.
            self._probe({main: 1}, self._engine, watch=True)
            self._readings = dict.fromkeys(self._probed, self._readings[main])
            self._probe(dict.fromkeys(self._probed, 1), self._engine)
        else:
            self._probe(dict.fromkeys(self._probed, 1), self._engine, watch=True)
            again = {key: 3 if each.block_seconds < _QUICK_SECONDS else 1 for key, each in self._readings.items()}
            self._probe(again, self._engine)
        reading, workers = self._readings[main], self._capacity.workers
        total = reading.seconds * self._probed[main].scheme.n_draws
        count = int(min(_REHEARSAL_SHARE * total, _REHEARSAL_SECONDS * workers) / reading.block_seconds)
        count = max(count, 2 * workers * (2 * workers * reading.block_seconds <= _REHEARSAL_SHARE * total))
        if total > _LONG_RUN and count >= 2 * workers:
            # Busy neighbours slow a core down, so the draws are timed side by side.
            self._probe(
                {main: count}, self._engine if self._capacity.cluster else replace(self._engine, workers=workers)
            )

    def work(self, name: str) -> Work:
        """What the design would take, with its shortcut if it has one."""
        plan, seconds, memory = self._set_ups[name]
        work = self._work(plan, self._readings[name, True]) if plan.shortcut else self.refits(name)
        return work._replace(set_up=seconds, held=work.held + memory)

    def refits(self, name: str) -> Work:
        """What it would take with a refit for every fold."""
        name = "LOOCV" if name == APPROXIMATE else name
        if (reading := self._readings.get((name, False))) is None:
            sizes = [self._training_rows(anchor) for anchor in _ANCHORS]
            ends = zip(*(self._readings[anchor, False] for anchor in _ANCHORS), strict=True)
            reading = Reading(*(np.interp(self._training_rows(name), sizes, values).item() for values in ends))
        return self._work(self._plans[name], reading)

    def run(self) -> Run:
        """The record of the pilot, whose draws are its probes."""
        return replace(self._runs[-1], draws=self._probes, tasks=self._probes)

    def _work(self, plan: Plan, reading: Reading) -> Work:
        draws = plan.scheme.n_draws
        memory = reading.memory + self._data * self._capacity.cluster  # Local workers share one copy of the data.
        held = self._data + draws * reading.output
        return Work(draws, reading.seconds, memory, held=held, threaded=plan.evaluator.threaded)

    def _training_rows(self, name: str) -> int:
        scheme: Any = self._plans[name].scheme
        return len((scheme.rounds[0].splits if isinstance(scheme, Rounds) else scheme).split(0).train)

    def _probe(self, counts: Mapping[tuple[str, bool], int], engine: Engine, watch: bool = False) -> None:
        threads = None if self._capacity.workers == 1 and not self._capacity.cluster else 1
        readings, run = probe([self._probed[key] for key in counts], list(counts.values()), engine, threads, watch)
        for key, reading in zip(counts, readings, strict=True):
            self._readings[key] = reading if watch else reading._replace(memory=self._readings[key].memory)
        self._runs.append(run)
        self._probes += sum(counts.values())
