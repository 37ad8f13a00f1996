import numpy as np
import pytest
from scipy import stats

from slicewatch.stats.loss import Loss, corrected_loss


def test_the_bound_and_the_p_value_are_normal_ones():
    loss = Loss(0.1, 25, 0.25)
    assert (loss.bound, loss.p_value) == pytest.approx(
        (stats.norm(0.1, 0.1).ppf(0.9), stats.norm.sf(1))
    )


def test_a_small_fall_is_sooner_ruled_out_than_proven():
    assert Loss(0.1, 30, 0.3).cases_to_settle(0.2, 0.01) == pytest.approx(0.3 * 12.816**2, rel=1e-4)


def test_a_correction_is_the_regression_of_people_on_the_judge():
    judged = [1, 0, 0, -1, 0, 1, 0, 0, -1, 1, 1, 1]
    labels = list(zip([1, 0, -1, -1, 0, 0, -1, 0], judged, strict=False))
    line = stats.linregress(judged[:8], [people for people, _ in labels])
    on_these, on_others = corrected_loss(labels, judged)
    assert -on_these.mean == pytest.approx(line.intercept + line.slope * np.mean(judged))
    assert on_these.bound < on_others.bound


def test_with_every_label_the_judge_has_no_say():
    labels = [(-1, 1), (0, 0), (-1, 0), (0, 1), (1, 1)]
    found, _ = corrected_loss(labels, [judge for _, judge in labels])
    assert (found.mean, found.bound) == pytest.approx((0.2, 0.2))
