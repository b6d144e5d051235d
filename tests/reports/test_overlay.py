import numpy as np
import pytest

from leafjax.reports.explanation import overlay


@pytest.mark.parametrize(("height", "width"), [(32, 32), (300, 90), (8, 1000)])
def test_the_heat_lands_on_the_same_part_of_a_photo_of_any_shape(height, width):
    heatmap = np.zeros((32, 32), np.float32)
    heatmap[:16, 16:] = 1
    picture = np.asarray(overlay(np.full((height, width, 3), 128, np.uint8), heatmap)).astype(int)
    assert picture.shape == (height, width, 3)
    warmth = (picture[..., 0] - picture[..., 2])[height // 4 :: height // 2, width // 4 :: width // 2]
    assert (warmth > 0).tolist() == [[False, True], [False, False]]


def test_the_photo_shows_through_the_hottest_place():
    photo = np.zeros((2, 2, 3), np.uint8)
    photo[0] = 200
    picture = np.asarray(overlay(photo, np.ones((8, 8), np.float32))).astype(int)
    assert (picture[0] - picture[1]).min() > 100
