import itertools
import math
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from slicewatch.stats.estimates import p95, paired_interval
from slicewatch.stats.permutation import SMALLEST_P, holm, within_case_test

BROKEN, FIXED, SAME = ([1], [0]), ([0], [1]), ([1], [1])
side = st.lists(st.sampled_from([0, 1, 1, Fraction(1, 4), Fraction(3, 5)]), min_size=1, max_size=3)


def with_passes(before, m, after, n):
    return [1] * before + [0] * (m - before), [1] * after + [0] * (n - after)


def difference(baseline, candidate):
    return Fraction(sum(candidate), len(candidate)) - Fraction(sum(baseline), len(baseline))


def every_shuffle(baseline, candidate):
    pool = baseline + candidate
    for dealt in itertools.combinations(range(len(pool)), len(candidate)):
        kept = [value for index, value in enumerate(pool) if index not in dealt]
        yield difference(kept, [pool[index] for index in dealt])


@given(st.lists(st.tuples(side, side), min_size=1, max_size=3))
def test_the_test_equals_counting_every_shuffle(cases):
    seen = sum(difference(*case) for case in cases)
    totals = [sum(deal) for deal in itertools.product(*(every_shuffle(*case) for case in cases))]
    tails = within_case_test(cases)
    assert tails.worse == pytest.approx(sum(total <= seen for total in totals) / len(totals))
    assert tails.better == pytest.approx(sum(total >= seen for total in totals) / len(totals))


@pytest.mark.parametrize(("broken", "fixed"), [(5, 0), (7, 2), (238, 3), (2600, 2400)])
def test_one_sample_a_side_is_mcnemars_exact_test(broken, fixed):
    tails = within_case_test([BROKEN] * broken + [FIXED] * fixed + [SAME] * 50)
    expected = stats.binomtest(fixed, broken + fixed, alternative="less").pvalue
    assert tails.worse == pytest.approx(expected, rel=1e-9, abs=0)


def test_one_case_is_fishers_exact_test():
    expected = stats.fisher_exact([[9, 11], [18, 2]], alternative="less").pvalue
    assert within_case_test([with_passes(18, 20, 9, 20)]).worse == pytest.approx(expected)


def test_extremes():
    assert within_case_test([SAME] * 10).worse == 1
    overwhelming = within_case_test([BROKEN] * 5000)
    assert (overwhelming.worse, overwhelming.better) == (SMALLEST_P, pytest.approx(1))


def test_uneven_sample_counts_keep_the_false_alarm_rate():
    random = np.random.default_rng(1)
    alarms = 0
    for _ in range(600):
        chance, (m, n) = random.beta(1.7, 0.3, 30), random.integers(1, 21, (2, 30))
        columns = (random.binomial(m, chance), m, random.binomial(n, chance), n)
        cases = [with_passes(*map(int, counts)) for counts in zip(*columns, strict=True)]
        alarms += within_case_test(cases).worse <= 0.05
    low, high = stats.binom.interval(0.999, 600, 0.05)
    assert low <= alarms <= high


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_holm_agrees_with_statsmodels(p_values):
    # multipletests collects garbage on every call, which takes longer than the rest.
    with np.errstate(divide="ignore"), mock.patch("gc.collect"):
        assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_the_interval_worked_by_hand():
    # 2 fixed and 8 broken of 30 become 3 and 9 of 32.
    interval = paired_interval([1.0] * 2 + [-1.0] * 8 + [0.0] * 20)
    margin = 1.959964 * math.sqrt((12 / 32 - (6 / 32) ** 2) / 32)
    assert (interval.low, interval.high) == pytest.approx((-6 / 32 - margin, -6 / 32 + margin))


@pytest.mark.parametrize(
    ("cases", "breaks", "fixes"), [(10, 0.1, 0), (30, 0.15, 0.05), (200, 0.3, 0.1)]
)
def test_the_interval_covers_the_truth(cases, breaks, fixes):
    chances = [breaks, fixes, 1 - breaks - fixes]
    draws = np.random.default_rng(2).choice([-1.0, 1.0, 0.0], (2000, cases), p=chances)
    intervals = [paired_interval(list(draw)) for draw in draws]
    assert np.mean([each.low <= fixes - breaks <= each.high for each in intervals]) >= 0.935


def test_p95_interpolates_and_is_undefined_for_nothing():
    assert p95([100.0, 200.0]) == 195
    assert p95([]) is None
