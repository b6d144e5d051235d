import cv2
import numpy as np
import pytest
from sklearn.metrics import jaccard_score, recall_score

from leafjax.data.synthetic import draw_leaf
from leafjax.evaluation.masks import (
    Reference,
    as_reference,
    best_thresholds,
    hsv_histogram,
    score_mask,
    summarise,
)
from leafjax.imaging.colour import within

PHOTO, LEAF = draw_leaf(0, 0, 96)
LESION = LEAF & (np.arange(96) < 45)


def as_jpeg(picture):
    return cv2.imdecode(cv2.imencode(".jpg", picture)[1], cv2.IMREAD_COLOR)


@pytest.mark.parametrize("level", [1, 128, 255])
def test_binary_masks_keep_their_holes(level):
    leaf = LEAF.copy()
    leaf[45:50, 45:50] = False
    reference = as_reference(np.dstack([leaf * np.uint8(level)] * 3))
    np.testing.assert_array_equal(reference.leaf, leaf)
    assert reference.cut_out is None
    assert not reference.lesion.any()


def test_red_is_lesion_and_green_is_leaf():
    picture = np.dstack([LESION * 255, (LEAF & ~LESION) * 176, LEAF * 0]).astype(np.uint8)
    leaf, lesion, _ = as_reference(picture)
    np.testing.assert_array_equal([leaf, lesion], [LEAF, LESION])


def test_a_jpeg_cut_out_is_no_mask_and_has_no_lesions():
    leaf, lesion, cut_out = as_reference(as_jpeg(PHOTO * LEAF[..., None]))
    assert jaccard_score(LEAF.ravel(), leaf.ravel()) > 0.9
    assert cut_out is not None
    assert not lesion.any()


def test_scores_match_scikit_learn():
    mask = np.roll(LEAF, 5, 1)
    score = score_mask(PHOTO, mask, 0.1, Reference(LEAF, LESION, None))
    assert score.iou == pytest.approx(jaccard_score(LEAF.ravel(), mask.ravel()))
    assert score.leaf_kept == pytest.approx(recall_score(LEAF.ravel(), mask.ravel()))
    assert summarise({"a": [score]})[0]["lesion_kept"] == pytest.approx(
        recall_score(LESION.ravel(), mask.ravel())
    )
    assert score.ssim_windowed < 0.95


def test_the_mean_weighs_classes_equally():
    perfect = score_mask(PHOTO, LEAF, 0, Reference(LEAF, LESION, None))
    scores = [perfect._replace(lesion_share=share, discoloured_share=2 * share) for share in (0.1, 0.2, 0.4)]
    a, b, mean = summarise({"b": [perfect._replace(iou=0.5)], "a": scores})
    assert (mean["class"], mean["photos"], mean["iou"], mean["ssim_to_file"]) == ("mean", 4, 0.75, None)
    assert (a["lesion_correlation"], b["lesion_correlation"]) == (pytest.approx(1), None)


def test_best_thresholds_recover_a_known_box():
    colours = np.random.default_rng(0).integers(0, 256, (300, 300, 3), dtype=np.uint8)
    box = ((0.1, 0.44), (0.3, 1.0), (0.4, 0.9))
    found = best_thresholds(hsv_histogram(colours, np.asarray(within(colours, box))))
    np.testing.assert_allclose(found, box)
