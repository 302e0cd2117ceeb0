import numpy as np
import pytest
from scipy import stats

import daskresample as dr
from daskresample.core.stream import Purpose, draw_key, integers, mix, permutation, subkey, uniforms, words


def test_words_are_splitmix64():
    # The generator's well-known first outputs for the state 1234567.
    assert words(1234567, 3).tolist() == [6457827717110365317, 3203168211198807973, 9817491932198370423]


def test_the_stream_is_pinned():
    key = draw_key(0, Purpose.ROWS, 0)
    assert key == 0x238275BC38FCBE91
    assert integers(key, 10, 10).tolist() == [6, 1, 4, 0, 9, 6, 4, 6, 2, 2]
    assert integers(draw_key(7, Purpose.ROWS, 3), 3_000_000_000, 4).tolist() == [
        97274033,
        1099649967,
        1907587784,
        558803092,
    ]
    assert [test.tolist() for _, test in dr.KFold(3).split(np.zeros(9))] == [[0, 1, 8], [2, 3, 5], [4, 6, 7]]
    assert [test.tolist() for _, test in dr.Holdout(3, repeats=2).split(np.zeros(9))] == [[5, 7, 8], [3, 5, 7]]


def one_slot(key, bound, slot):
    for attempt in range(100):
        half = subkey(mix(key + attempt) if attempt else key, slot // 2) >> (32 * (slot % 2)) & 0xFFFFFFFF
        if half * bound % 2**32 >= 2**32 % bound:
            return half * bound >> 32


@pytest.mark.parametrize("bound", [1, 7, 2**31 + 1, np.arange(1, 102) * 40_000_001])
def test_integers_follow_their_definition(bound):
    expected = [one_slot(5, int(b), slot) for slot, b in enumerate(np.broadcast_to(bound, 101))]
    assert integers(5, bound, 101).tolist() == expected


def test_large_bounds_are_unbiased():
    # Without the rejection step, multiples of three would come up twice as often as the others.
    counts = np.bincount(integers(11, 3 * 2**30, 90_000) % 3)
    assert stats.chisquare(counts).pvalue > 0.001


def test_neighbouring_draws_and_seeds_are_unrelated():
    table = np.array([uniforms(draw_key(seed, Purpose.ROWS, i), 2_000) for seed in range(6) for i in range(6)])
    assert np.abs(np.corrcoef(table) - np.eye(36)).max() < 0.1
    assert stats.kstest(table.ravel(), "uniform").pvalue > 0.001


def test_every_shuffle_is_equally_likely():
    shuffles = [permutation(draw_key(0, Purpose.FOLDS, i), 4) for i in range(4_800)]
    counts = np.unique(shuffles, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001
