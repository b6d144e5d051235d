import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from leafjax.imaging.augmentation import Augmentation, augment, warp

PHOTO = np.random.default_rng(0).uniform(0, 255, (24, 24, 3)).astype(np.float32)
KEYS = jax.random.split(jax.random.key(0), 200)
zooms = st.floats(0.8, 1.25) | st.floats(-1.25, -0.8)


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.tuples(zooms, zooms), st.tuples(st.floats(-8, 8), st.floats(-8, 8)))
def test_warp_equals_scipys_affine_transform(zoom, shift):
    zoom, shift = np.array(zoom), np.array(shift)
    offset = 11.5 - (11.5 + shift) / zoom
    expected = ndimage.affine_transform(
        PHOTO, np.diag([*1 / zoom, 1]), [*offset, 0], order=1, mode="grid-constant"
    )
    np.testing.assert_allclose(jax.jit(warp, static_argnums=3)(PHOTO, zoom, shift, 24), expected, atol=0.01)


def test_shrinking_is_antialiased_like_pillows():
    expected = Image.fromarray(PHOTO[..., 0]).resize((10, 10), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(
        augment(PHOTO[None], KEYS[:1], Augmentation(), 10)[0, ..., 0], expected, atol=0.01
    )


def test_paper_b_shifts_each_axis_apart_flips_left_to_right_and_fills_with_black():
    photo = np.zeros((64, 64, 3), np.uint8) + np.uint8([0, 0, 9])
    photo[20, 20, 0] = 255
    results = np.asarray(augment(np.stack([photo] * 200), KEYS, Augmentation("paper", (1, 1), 8), 64))
    ys, xs = np.transpose([ndimage.center_of_mass(result[..., 0]) for result in results])
    flipped = xs > 32
    shifts = np.array([ys - 20, xs - np.where(flipped, 43, 20)])
    assert 0.4 < flipped.mean() < 0.6
    assert np.abs(shifts).max(1) == pytest.approx([8, 8], abs=0.3)
    assert abs(np.corrcoef(shifts)[0, 1]) < 0.2
    assert np.mean(results[..., 2].min((1, 2)) == 0) > 0.9


def test_crops_reach_every_corner_unblurred_and_take_all_eight_orientations():
    ramp = np.add.outer(2 * np.arange(32), np.arange(32)).astype(np.uint8)
    photos = np.stack([np.dstack([ramp, ramp, 0 * ramp + 200])] * 200)
    results = np.asarray(augment(photos, KEYS, Augmentation("crops", crop=0.75), 32))
    assert results.shape == (200, 24, 24, 3)
    assert set(np.abs(np.diff(results[..., 0], axis=1)).ravel()) == {1, 2}  # as sharp as the photo
    assert (results[..., 0].min(), results[..., 0].max()) == (ramp.min(), ramp.max())
    corners = results[:, ::23, ::23, 0].reshape(200, 4)
    assert len(np.unique(corners.argsort(1), axis=0)) == 8


def test_colour_changes_keep_a_masked_background_black():
    photo = np.where(np.arange(24)[:, None, None] < 12, PHOTO, 0)[None]
    plain, changed = (
        augment(photo, KEYS[:1], Augmentation("crops", colour=colour), 24) for colour in (0, 0.5)
    )
    assert (changed[plain.max(-1) == 0] == 0).all()
    assert np.abs(changed - plain).max() > 5
