import numpy as np
import pytest

from daskresample.metrics.measure import Scored
from daskresample.metrics.reweighted import reweighter
from daskresample.metrics.table import METRICS


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", sorted(name for name in METRICS if METRICS[name].ideal is None and name != "c_index"))
def test_counts_equal_repeated_rows(name, n_classes, weighted):
    rng, measure = np.random.default_rng(0), METRICS[name]
    chances = rng.integers(1, 4, size=(12, n_classes)) / 1.0
    predicted = chances / chances.sum(axis=1)[:, None] if measure.response != "label" else chances.argmax(axis=1)
    rows = Scored(np.arange(12) % n_classes, predicted, rng.random(12) if weighted else None, np.arange(n_classes))
    counts = np.vstack([rng.poisson(0.7, size=(30, 12)), rows.y == 0])
    expected = [measure.score(rows.take(np.repeat(np.arange(12), times))) for times in counts]
    np.testing.assert_allclose(reweighter(measure, rows, np.arange(12))(counts), expected, atol=1e-12)
