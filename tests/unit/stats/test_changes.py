import numpy as np
import pytest
from scipy import stats

from slicewatch.stats.changes import Detector, likeliest_fall, rank


def test_a_rank_counts_the_worse_values_and_a_share_of_the_ties():
    assert rank({0: 2, 1: 5, 2: 2}, 1, 0.5) == (2 + 0.5 * 6) / 10


def test_ranks_are_uniform_even_of_passes_and_failures():
    draw, counts, found = np.random.default_rng(0), {}, []
    for level in map(int, draw.random(5_000) < 0.9):
        found.append(rank(counts, level, draw.random()))
        counts[level] = counts.get(level, 0) + 1
    assert stats.kstest(found, "uniform").pvalue > 0.05


def test_every_bet_is_fair():
    def after(p_value):
        return Detector().observe(p_value, 1.0, np.inf)

    assert np.mean([after(p) for p in np.arange(0.0005, 1, 0.001)]) == pytest.approx(1)


def test_looking_after_every_value_raises_no_more_false_alarms_than_stated():
    def rings(p_values):
        detector = Detector()
        return any(detector.observe(each, 1 / 300, np.inf) >= 10 for each in p_values)

    draw = np.random.default_rng(1)
    assert sum(rings(draw.random(300)) for _ in range(200)) <= 20
    assert all(rings(draw.random(300) ** 2) for _ in range(20))


def test_a_fall_is_dated_and_sized():
    change = likeliest_fall([1.0] * 40 + [0.0, 0.0, 0.0, 1.0] * 5, ["a"] * 60)
    assert (change.at, change.before, change.after) == (40, 1, 0.25)
    assert change.standard_error == pytest.approx((0.25 * 0.75 / 20) ** 0.5)


def test_more_of_a_kind_that_was_always_worse_is_no_fall():
    kinds = ["easy", "easy", "easy", "hard"] * 20 + ["easy", "hard", "hard", "hard"] * 20
    change = likeliest_fall([float(each == "easy") for each in kinds], kinds)
    assert change.before == change.after
