import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.calibration import calibration_curve

from leafjax.evaluation.calibration import accuracy_by_coverage, fit_temperature, reliability


@pytest.mark.parametrize("temperature", [0.4, 3.0])
def test_the_temperature_that_drew_the_labels_is_found(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20_000, 5))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(logits * temperature, labels) == pytest.approx(temperature, rel=0.03)


@pytest.mark.parametrize("photos", [2, 6, 100])
def test_no_mistakes_give_the_confidence_of_laplaces_rule(photos):
    labels = np.arange(photos) % 3
    logits = 4 * np.eye(3)[labels]
    confidence = softmax(logits / fit_temperature(logits, labels), axis=1).max(1)
    assert confidence == pytest.approx((photos + 1) / (photos + 2), abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.tuples(st.floats(0.1, 1), st.booleans()), min_size=1, max_size=60))
def test_the_curves_are_scikit_learns_and_a_plain_loops(photos):
    confidence, right = map(np.array, zip(*photos, strict=True))
    bins = reliability(confidence, right)
    accuracies, means = calibration_curve(right, confidence, n_bins=15, pos_label=True)
    np.testing.assert_allclose([bins.accuracy, bins.confidence], [accuracies, means])
    assert bins.error == pytest.approx(bins.photos @ np.abs(accuracies - means) / len(photos))
    kept = [confidence >= least for least in sorted(set(confidence), reverse=True)]
    expected = [[np.mean(rows) for rows in kept], [right[rows].mean() for rows in kept]]
    np.testing.assert_allclose(accuracy_by_coverage(confidence, right), expected)
