import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from leafjax.evaluation.intervals import group_intervals
from leafjax.evaluation.metrics import summarise

CLASSES = ["blight", "Tomato___healthy", "mosaic", "spot", "mould"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=9, max_size=9))
def test_metrics_equal_scikit_learns_with_absent_classes(pairs):
    labels, predicted = np.array(pairs).T
    ours = summarise(labels, predicted, CLASSES)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(labels, predicted, average="macro")
    blocks = metrics.multilabel_confusion_matrix(labels, predicted)
    theirs = {
        "accuracy": metrics.accuracy_score(labels, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
        "precision": precision,
        "sensitivity": recall,
        "specificity": np.mean(blocks[:, 0, 0] / blocks[:, 0].sum(1).clip(1)),
        "f1": f1,
        "f1_of_means": stats.hmean([precision, recall]),
        "mcc": metrics.matthews_corrcoef(labels, predicted),
    }
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs, abs=1e-12)
    assert ours["confusion"] == metrics.confusion_matrix(labels, predicted, labels=range(5)).tolist()
    per_class = [
        [row[key] for key in ("precision", "sensitivity", "f1", "photos")]
        for row in ours["per_class"].values()
    ]
    expected = metrics.precision_recall_fscore_support(labels, predicted, labels=range(5))
    np.testing.assert_allclose(np.transpose(per_class), expected, atol=1e-12)


def test_large_counts_do_not_overflow():
    random = np.random.default_rng(0)
    labels = random.integers(5, size=300_000)
    predicted = np.where(random.random(len(labels)) < 0.99, labels, 0)
    assert summarise(labels, predicted, CLASSES)["mcc"] == pytest.approx(
        metrics.matthews_corrcoef(labels, predicted)
    )


def test_share_of_diseased_leaves_called_healthy():
    labels, predicted = np.array([0, 0, 2, 3, 1]), np.array([1, 0, 3, 3, 1])
    assert summarise(labels, predicted, CLASSES)["missed_disease"] == 0.25
    assert summarise(labels, predicted, list("abcde"))["missed_disease"] is None


def test_intervals_resample_leaves_not_photos():
    right = np.arange(200) % 5 > 0
    reference = stats.bootstrap([right], np.mean, method="percentile", random_state=0).confidence_interval
    # Ten photos of each leaf, all right or all wrong, hold no more evidence than one.
    labels, predicted = np.zeros(2000, int), np.repeat(~right, 10).astype(int)
    by_leaf = group_intervals(labels, predicted, np.arange(2000) // 10, 2)["accuracy"]
    by_photo = group_intervals(labels, predicted, np.arange(2000), 2)["accuracy"]
    assert by_leaf == pytest.approx(list(reference), abs=0.011)
    assert np.ptp(by_leaf) > 2.5 * np.ptp(by_photo)


def test_a_class_that_a_resample_lacks_does_not_count_as_failed():
    # Class 2 is one leaf, so a third of the resamples lack it. One photo of each other leaf is taken for it.
    groups = np.arange(2100) // 100
    labels = np.where(groups == 20, 2, groups % 2)
    predicted = np.where(np.arange(2100) % 100, labels, 2)

    def f1(leaves):
        rows = (100 * leaves[:, None] + np.arange(100)).ravel()
        return metrics.f1_score(
            labels[rows], predicted[rows], labels=np.unique(labels[rows]), average="macro"
        )

    reference = stats.bootstrap([np.arange(21)], f1, n_resamples=200, method="percentile", random_state=0)
    found = group_intervals(labels, predicted, groups, 3)["f1"]
    assert found == pytest.approx(list(reference.confidence_interval), abs=0.005)


def test_a_faultless_run_is_not_called_certain():
    labels = np.arange(40) % 2
    exact = stats.binomtest(40, 40).proportion_ci()
    assert group_intervals(labels, labels, np.arange(40), 2) == {"accuracy": pytest.approx(list(exact))}
