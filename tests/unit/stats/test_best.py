import numpy as np
import pytest
from scipy import stats

from slicewatch.decision.tally import SIGNIFICANCE
from slicewatch.stats.best import beaten_by, frontier, lead_p_value, p95_interval, share_interval


def best_of(chance, leads, cases=300, shared=0.5):
    """Cases differ in how hard they are, and alike for every entry."""
    hard = chance.choice([-0.2, 0.2], cases) * (chance.random(cases) < shared)
    values = np.array([chance.random(cases) < 0.65 + hard + lead for lead in leads], dtype=float)
    return [at for at, by in enumerate(beaten_by(values, SIGNIFICANCE)) if not by]


@pytest.mark.parametrize("cases", [12, 300])
def test_equal_entries_seldom_give_a_loser_let_alone_a_sole_winner(cases):
    chance = np.random.default_rng(0)
    sizes = np.array([len(best_of(chance, [0] * 6, cases)) for _ in range(1000)])
    assert (sizes < 6).mean() <= 0.05


def test_an_entry_ten_points_better_is_among_the_best_and_thirty_points_better_is_alone():
    chance = np.random.default_rng(0)
    assert np.mean([0 in best_of(chance, [0.1] + [0] * 5) for _ in range(1000)]) >= 0.99
    assert np.mean([best_of(chance, [0.1] + [-0.2] * 5) == [0] for _ in range(100)]) >= 0.99


def test_on_passes_and_fails_the_lead_is_mcnemars_test():
    ahead = np.array([1] * 30 + [0] * 12 + [1] * 50 + [np.nan], dtype=float)
    behind = np.array([0] * 30 + [1] * 12 + [1] * 50 + [0], dtype=float)
    assert lead_p_value(ahead, behind) == pytest.approx(stats.chi2.sf(17**2 / 42, 1) / 2)
    assert lead_p_value(ahead, ahead) == 1


def test_intervals_by_hand():
    # Agresti and Coull: 10 of 14, and 1.96 * sqrt(10/14 * 4/14 / 14) = 0.2366
    found = share_interval(np.array([1.0] * 8 + [0.0] * 2))
    assert (found.low, found.high) == pytest.approx((0.4776, 0.9509), abs=1e-4)
    found = p95_interval(range(1, 1001))  # 950 and 1.96 * sqrt(47.5) = 13.5 either way
    assert (found.low, found.high) == (936, 965)


def test_the_frontier_keeps_ties_and_does_not_guess_a_price():
    points = [(0.9, 2.0), (0.9, 3.0), (0.5, 1.0), (0.5, 1.0), (0.4, 1.0), (0.1, None)]
    assert frontier(points) == [True, False, True, True, False, True]
