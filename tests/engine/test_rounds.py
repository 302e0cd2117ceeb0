import numpy as np
from probes import Probe, expected, rows

import daskresample as dr
from daskresample.core.sample import check_sample
from daskresample.engine.rounds import execute_rounds
from daskresample.evaluators.fit_predict import FitPredict
from daskresample.evaluators.fitter import Fitter
from daskresample.evaluators.fold_predictions import FoldPredictions
from daskresample.planning.model_task import fold_plan
from daskresample.schemes.cv import bind_cv


def two_rounds(engine, second):
    sample = check_sample(*rows(20))
    plan = fold_plan(FitPredict(Fitter(Probe(), sample), 0, ("label",)), sample, *bind_cv("loo", sample, False, 0))

    def work(rounds):
        found = [FoldPredictions.read(rounds.run(0, draws)) for draws in ([range(8, 11), range(2)], second)]
        return [(each.folds.tolist(), each.responses["label"]) for each in found], rounds.record()

    return execute_rounds([plan], work, engine)


def test_rounds_run_just_the_draws_asked_for_and_resume(client, tmp_path):
    engine = dr.Engine(client, checkpoint=tmp_path)
    found, run = two_rounds(engine, [range(4, 6)])
    assert [folds for folds, _ in found] == [[0, 1, 8, 9, 10], [4, 5]]
    np.testing.assert_allclose(found[0][1], expected(20)[[0, 1, 8, 9, 10]])
    assert (run.draws, run.resumed, run.backend) == (7, 0, "cluster")
    found, run = two_rounds(engine, [range(3, 7)])
    np.testing.assert_allclose(found[1][1], expected(20)[3:7])
    assert (run.draws, run.resumed) == (9, 7)
