"""Churn, and the test that allows for it."""

import itertools
import math
import random
from statistics import fmean

import pytest
from scipy import stats

from slicewatch.stats.churn import Move, Sums
from slicewatch.stats.permutation import Flips, within_case_test


def churn_of(changes, cases, graded=False):
    return Sums.of(Move(each, 0) for each in changes).churn(cases, max(changes), graded=graded)


@pytest.mark.parametrize(
    ("fixed", "broken", "flips"), [(10, 12, 22), (2, 30, 9), (30, 2, 9), (1, 1, 2), (0, 30, 0)]
)
def test_churn_counts_flips_but_no_more_than_the_rarer_way_allows(fixed, broken, flips):
    assert churn_of([1] * fixed + [-1] * broken, 200).variance == pytest.approx(flips / 200)


def test_rerun_noise_is_taken_out_of_a_move():
    move = Move.between([1, 0, 0, 0], [1, 1, 1, 0])
    assert (move.change, move.noise) == (0.5, pytest.approx(0.25 / 4 + 0.25 / 4))
    assert Sums.of([move]).up == pytest.approx(0.125)


def test_a_graded_flip_has_the_size_of_the_moves():
    changes = [0.2] * 10 + [-0.2] * 12
    found = churn_of(changes, 200, graded=True)
    assert (found.step, found.flips(30).chance) == pytest.approx((0.2, 22 / 200))
    assert not churn_of([0.05] + [-0.2] * 30, 200, graded=True)


def test_flips_alone_are_a_difference_of_two_binomials():
    flipping = range(31)
    exact = sum(
        stats.binom.pmf(n, 30, 0.2) * stats.binom.cdf(math.floor((n - 5) / 2), n, 0.5)
        for n in flipping
    )
    assert Flips(30, 0.2, 1).tails(-5).worse == pytest.approx(exact)
    assert Flips(30, 0.2, 1).tails(5).better == pytest.approx(exact)


@pytest.mark.parametrize(("scores", "step"), [([0, 1], 1), ([0, 0.25, 0.5, 1], 0.37)])
@pytest.mark.parametrize("seed", range(4))
def test_shuffles_with_flips_agree_with_trying_them_all(scores, step, seed):
    draw = random.Random(seed)
    cases = [(draw.choices(scores, k=3), draw.choices(scores, k=k)) for k in (1, 2, 2)]

    def shuffles(before, after):
        pool, n = before + after, len(after)
        totals = map(sum, itertools.combinations(pool, n))
        return [total / n - (sum(pool) - total) / len(before) for total in totals]

    seen = sum(fmean(after) - fmean(before) for before, after in cases)
    nulls = list(map(sum, itertools.product(*itertools.starmap(shuffles, cases))))
    chance = {-1: 0.15, 0: 0.7, 1: 0.15}
    worse = better = 0
    for flips in itertools.product(chance, repeat=3):
        weight, shift = math.prod(map(chance.get, flips)), step * sum(flips)
        worse += weight * fmean(each + shift <= seen + 1e-9 for each in nulls)
        better += weight * fmean(each + shift >= seen - 1e-9 for each in nulls)
    found = within_case_test(cases, Flips(3, 0.3, step))
    assert (found.worse, found.better) == pytest.approx((worse, better))
