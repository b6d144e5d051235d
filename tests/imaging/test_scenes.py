import jax
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from leafjax.imaging.augmentation import Augmentation
from leafjax.imaging.scenes import Leaves, blurred, scenes

SIDE = 32
# No made-up background has any of these exact colours.
COLOURS = np.array([(251, 3, 4), (3, 4, 251), (4, 251, 251), (251, 4, 251)], np.uint8)
LABORATORY = np.array([123, 45, 67])
PLAIN = Augmentation("scenes", scale=(0.5, 1.0), crop=0.75, pasted=1.0, layers=2)
KEYS = jax.random.split(jax.random.key(0), 24)


def discs(labels, healthy=2):
    """Each class's leaf is a disc of its own colour, on the laboratory's."""
    disc = np.hypot(*np.mgrid[:SIDE, :SIDE] - (SIDE - 1) / 2) < 12
    images = np.where(disc[..., None], COLOURS[labels][:, None, None], LABORATORY).astype(np.uint8)
    return Leaves(images, np.broadcast_to(disc, images.shape[:3]), labels, labels == healthy)


def shows(pictures, colour):
    """Whether each picture has a patch of this colour, in any light."""
    direction = pictures / np.linalg.norm(pictures, axis=-1, keepdims=True).clip(1)
    return (direction @ (colour / np.linalg.norm(colour.astype(float))) > 0.99995).sum((1, 2)) > 8


@pytest.fixture(scope="module")
def labels():
    return np.r_[np.arange(21) % 3, 3, 3, 3]  # the last three rows are padding


@pytest.fixture(scope="module")
def pictures(labels):
    return np.asarray(scenes(discs(labels), KEYS, PLAIN, SIDE, 21))[:21]


def test_a_scene_shows_its_own_leaf_and_not_the_laboratory(pictures, labels):
    assert pictures.shape == (21, 24, 24, 3)
    assert 0 <= pictures.min() <= pictures.max() <= 255
    assert all(shows(pictures, COLOURS[label])[labels[:21] == label].all() for label in range(3))
    assert not shows(pictures, LABORATORY).any()


def test_only_healthy_leaves_join_another_class(pictures, labels):
    for disease in (0, 1, 3):
        assert not shows(pictures, COLOURS[disease])[labels[:21] != disease].any()
    assert shows(pictures, COLOURS[2])[labels[:21] != 2].any()


def test_a_photo_without_a_leaf_to_cut_out_is_kept_whole(labels):
    leaves = discs(labels)._replace(masks=np.ones((24, SIDE, SIDE), bool))
    whole = np.asarray(scenes(leaves, KEYS, PLAIN, SIDE, 21))
    assert shows(whole, LABORATORY).all()
    # Every pixel is a blend of the photo's two colours: no background shows at the edges.
    for picture, label in zip(whole, labels, strict=True):
        ends = np.array([COLOURS[label], LABORATORY])
        assert ((picture >= ends.min(0) - 1) & (picture <= ends.max(0) + 1)).all()


@pytest.mark.parametrize("sigma", [0.0, 0.7, 1.5])
def test_blur_matches_scipy_away_from_the_edges(sigma):
    picture = np.random.default_rng(0).uniform(0, 255, (SIDE, SIDE, 3)).astype(np.float32)
    expected = gaussian_filter(picture, (sigma, sigma, 0))
    np.testing.assert_allclose(blurred(picture, sigma)[8:-8, 8:-8], expected[8:-8, 8:-8], atol=0.1)
