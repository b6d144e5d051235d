import numpy as np
import pytest
from scipy import ndimage

from leafjax.data import synthetic
from leafjax.data.dataset import load_dataset


@pytest.mark.parametrize("label", range(len(synthetic.SYNTHETIC_CLASSES)))
def test_a_leaf_is_one_piece_on_a_grey_ground_and_the_same_each_time(label):
    image, mask = synthetic.draw_leaf(label, 7, 64)
    assert (image.shape, image.dtype, mask.dtype) == ((64, 64, 3), np.uint8, bool)
    assert 0.1 < mask.mean() < 0.5
    assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
    greenness = image[..., 1].astype(int) - image[..., 2]
    assert greenness[mask].mean() > 25 > abs(greenness[~mask].mean())
    np.testing.assert_array_equal(image, synthetic.draw_leaf(label, 7, 64)[0])


def test_the_source_says_everywhere_that_it_is_synthetic():
    dataset = load_dataset("synthetic", 16, max_per_class=4)
    assert dataset.synthetic
    assert dataset.classes == synthetic.SYNTHETIC_CLASSES
    assert all(part.startswith("synthetic") for path in dataset.paths for part in path.split("/"))
    assert len(set(dataset.digests)) == 20
