import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from leafjax.evaluation.comparison import Estimate, holm, over_resamples, over_seeds, unpaired, verdict

SAMPLES = settings(derandomize=True, deadline=None, max_examples=25)


@SAMPLES
@given(st.integers(0, 999), st.integers(2, 12))
def test_paired_differences_match_scipy(seed, count):
    ours, theirs = np.random.default_rng(seed).normal(0.9, 0.02, (2, count))
    expected = stats.ttest_rel(ours, theirs)
    found = over_seeds(ours - theirs, 1e-9)
    assert (found.low, found.high, found.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )
    assert found.spread == pytest.approx(stats.tstd(ours - theirs))


@SAMPLES
@given(st.integers(0, 999), st.integers(2, 12), st.integers(2, 12))
def test_unpaired_differences_match_welch(seed, count, other_count):
    random = np.random.default_rng(seed)
    ours, theirs = random.normal(0.9, 0.03, count), random.normal(0.88, 0.01, other_count)
    expected = stats.ttest_ind(ours, theirs, equal_var=False)
    found = unpaired(ours, theirs, 1e-9)
    assert (found.low, found.high, found.p) == pytest.approx(
        (*expected.confidence_interval(), expected.pvalue)
    )


def test_seeds_that_agree_exactly_give_no_false_certainty():
    for found in (over_seeds([0.01] * 3, 0.01), unpaired([0.91] * 3, [0.9] * 3, 0.01)):
        assert found.low < 0 < found.high
        assert verdict(found, found.p) == "no detectable difference"
    large = over_seeds([-0.3] * 3, 0.01)
    assert verdict(large, large.p) == "lower"


def test_one_seed_gives_no_verdict():
    resampled = over_resamples(0.5, np.linspace(0.4, 0.6, 1001))
    assert (resampled.low, resampled.high) == pytest.approx((0.405, 0.595))
    for found in (over_seeds([0.5], 0.01), unpaired([0.9], [0.4, 0.41], 0.01), resampled):
        assert verdict(found, found.p) == "no verdict from one seed"
    assert over_resamples(0.0, np.zeros(1000)).low is None


def test_holm():
    # In rising order they are multiplied by 4, 3, 2 and 1, and none may fall below the one before.
    assert holm([0.01, None, 0.04, 0.03, 0.005]) == pytest.approx([0.03, None, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]
    assert verdict(Estimate(0.1, p=0.03), 0.06) == "no detectable difference after correction"
    assert verdict(Estimate(0.1, p=0.01), 0.03) == "higher"
