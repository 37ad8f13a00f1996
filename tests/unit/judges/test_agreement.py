"""Agreement statistics against independent libraries."""

import math
import warnings
from collections import Counter

import krippendorff
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from slicewatch.stats import agreement
from slicewatch.stats.sampling import corrected_mean, stratified

label = st.integers(1, 5)
pairs = st.lists(st.tuples(label, label, st.integers(1, 4)), min_size=2, max_size=25)


def oracle(function, *arguments, **options):
    """None where the library calls the figure undefined."""
    with warnings.catch_warnings(action="ignore"):
        try:
            value = float(function(*arguments, **options))
        except ValueError:
            return None
    return pytest.approx(value, abs=1e-9) if math.isfinite(value) else None


@given(pairs)
def test_rho_and_kappa_with_ties_and_constant_labels(rows):
    first, second, weights = np.array(rows, dtype=float).T
    assert agreement.spearman(first, second) == oracle(lambda: stats.spearmanr(first, second)[0])
    assert agreement.plain_kappa(first, second) == oracle(cohen_kappa_score, first, second)
    options = {"labels": range(1, 6), "weights": "quadratic", "sample_weight": weights}
    assert agreement.kappa(first, second, weights) == oracle(
        cohen_kappa_score, first, second, **options
    )


@given(
    st.lists(st.tuples(*[label | st.just(math.nan)] * 3), min_size=2, max_size=20),
    st.sampled_from(["nominal", "ordinal"]),
)
def test_alpha_with_missing_labels(items, level):
    labels = np.array(items, dtype=float).T
    assert agreement.alpha(labels, level) == oracle(
        krippendorff.alpha, labels, level_of_measurement=level
    )


def test_the_interval_agrees_with_scipys_bootstrap():
    random = np.random.default_rng(3)
    first = random.integers(1, 6, 120).astype(float)
    second = np.clip(first + random.integers(-2, 3, 120), 1, 5)
    ours = agreement.spearman_interval(first, second)
    theirs = stats.bootstrap(
        (first, second),
        lambda a, b: stats.spearmanr(a, b)[0],
        paired=True,
        method="percentile",
        n_resamples=2000,
        rng=1,
    ).confidence_interval
    assert (ours.low, ours.high) == pytest.approx(theirs, abs=0.02)
    assert agreement.spearman_interval(first, np.ones(120)) is None


@given(
    st.lists(st.tuples(label, label, st.integers(1, 4)), min_size=3, max_size=25),
    st.lists(label, min_size=2, max_size=25),
)
def test_the_corrected_score_agrees_with_ppi_python(rows, others):
    from ppi_py import ppi_mean_ci

    (labels, judged, weights), unlabelled = (
        np.array(rows, dtype=float).T,
        np.array(others, dtype=float),
    )
    found = corrected_mean(labels, judged, unlabelled, weights)
    if np.ptp(labels) == 0:
        assert found.interval is None
        return
    constant_judge = np.ptp([*judged, *unlabelled]) == 0
    expected = ppi_mean_ci(
        labels, judged, unlabelled, alpha=0.05, w=weights, lam=0 if constant_judge else None
    )
    assert (found.interval.low, found.interval.high) == pytest.approx(np.ravel(expected))


@given(
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=60),
    st.integers(1, 70),
    st.integers(0, 9),
)
def test_each_stratum_gets_its_share(strata, size, seed):
    chosen = stratified(strata, size, seed)
    assert len(set(chosen)) == len(chosen) == min(size, len(strata))
    drawn = Counter(strata[position] for position in chosen)
    assert all(
        abs(drawn[name] - count * len(chosen) / len(strata)) < 1 + 1e-9
        for name, count in Counter(strata).items()
    )
