import cv2
import jax
import numpy as np
import pytest
from scipy import ndimage

from leafjax.data.synthetic import draw_leaf
from leafjax.errors import LeafjaxError
from leafjax.imaging.canvas import canvas_shape, on_canvas
from leafjax.imaging.colour import within
from leafjax.imaging.discolouration import discoloured_share
from leafjax.imaging.masks import Thresholds, apply_mask, find_leaves, leaf_mask

SIZE, BATCH = 160, 5  # one shape, and so one compilation, for most tests
BACKGROUNDS = {
    "grey": (128, 128, 128),
    "white": (245, 245, 242),
    "black": (12, 12, 14),
    "blue": (35, 70, 170),
    "wood": (165, 115, 70),
}


def leaves(zoom=1.0):
    photos, masks = map(np.stack, zip(*(draw_leaf(label, 3, SIZE) for label in range(BATCH)), strict=True))
    near = np.round((np.arange(SIZE) - SIZE / 2) / zoom + SIZE / 2).astype(int)
    return photos[:, near][:, :, near], masks[:, near][:, :, near]


def on_background(photos, masks, name):
    grain = 0.1 * np.sin(np.arange(SIZE) / 2)[:, None, None] * (0.8, 1, 1.3) * (name == "wood")
    shadow = ndimage.gaussian_filter(np.roll(masks, (8, 6), (1, 2)) * 0.55, (0, 3, 3))[..., None]
    ground = BACKGROUNDS[name] * (1 + grain) * (1 - shadow) + np.random.default_rng(0).normal(
        0, 3, photos.shape
    )
    return np.where(masks[..., None], photos, ground.clip(0, 255)).astype(np.uint8)


def iou(a, b):
    return np.sum(a & b, (-2, -1)) / np.sum(a | b, (-2, -1))


@pytest.mark.parametrize("zoom", [1, 1.6])
@pytest.mark.parametrize("background", BACKGROUNDS)
def test_auto_finds_shadowed_leaves_on_plain_backgrounds(background, zoom):
    photos, truth = leaves(zoom)
    assert zoom == 1 or truth[:, [0, -1]].any() or truth[:, :, [0, -1]].any()
    masks, found = find_leaves(on_background(photos, truth, background))
    assert found.all()
    # Brown tissue at the margin has the colour of wood.
    assert iou(np.asarray(masks), truth).mean() > (0.9 if background == "wood" else 0.96)


def test_auto_keeps_the_dead_half_that_paper_erases():
    _, truth = leaves()
    tissue = np.where(np.arange(SIZE)[:, None] < SIZE // 2, (120, 80, 40), (60, 120, 50))
    photos = on_background(np.broadcast_to(tissue, (*truth.shape, 3)), truth, "grey")
    assert iou(np.asarray(leaf_mask(photos)), truth).min() > 0.97
    assert iou(np.asarray(leaf_mask(photos, "paper")), truth).max() < 0.7


def test_auto_finds_underexposed_leaves():
    photos, truth = leaves()
    assert iou(np.asarray(leaf_mask(photos // 4)), truth).min() > 0.93


def test_auto_keeps_the_whole_of_blank_and_cluttered_photos():
    rng = np.random.default_rng(0)
    photos = np.zeros((BATCH, SIZE, SIZE, 3), np.uint8)
    photos[1], photos[2] = 255, (60, 130, 50)
    photos[3] = rng.integers(0, 256, photos.shape[1:])
    foliage = np.array([(40, 90, 30), (110, 160, 70), (20, 35, 20), (110, 85, 60), (150, 170, 190)], np.uint8)
    photos[4] = cv2.resize(foliage[rng.integers(0, 5, (20, 20))], (SIZE, SIZE))
    masks, found = find_leaves(photos)
    assert masks.all()
    assert not found.any()


def test_paper_fills_what_the_thresholds_keep():
    photos, _ = leaves()
    kept = np.asarray(within(photos, Thresholds()))
    filled = np.stack([ndimage.binary_fill_holes(mask) for mask in kept])
    assert (filled != kept).any()
    np.testing.assert_array_equal(leaf_mask(photos, "paper"), filled)
    np.testing.assert_array_equal(apply_mask(photos, filled), photos * filled[..., None])


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_mask_is_the_same_in_any_batch_under_vmap_and_on_a_canvas(method):
    photos, _ = leaves(1.6)
    expected = np.asarray(leaf_mask(photos, method))
    mixed = np.stack([photos[0], *np.zeros_like(photos[1:])])
    np.testing.assert_array_equal(leaf_mask(mixed, method)[0], expected[0])
    np.testing.assert_array_equal(jax.jit(jax.vmap(lambda photo: leaf_mask(photo, method)))(photos), expected)
    for photo, mask in zip(photos, expected, strict=True):
        padded = find_leaves(on_canvas(photo), method, extent=(SIZE, SIZE)).masks
        np.testing.assert_array_equal(padded, on_canvas(mask))


def test_large_and_nested_batches_keep_their_order():
    kept = np.arange(140).reshape(70, 2) % 3 == 0
    photos = np.zeros((70, 2, 3, 4, 3), np.uint8)
    photos[kept] = (40, 120, 40)
    np.testing.assert_array_equal(leaf_mask(photos, "paper").all((-2, -1)), kept)


def test_empty_batches_and_single_pixels():
    assert leaf_mask(np.zeros((0, 8, 9, 3), np.uint8)).shape == (0, 8, 9)
    assert leaf_mask(np.zeros((1, 1, 3), np.uint8)).tolist() == [[True]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((4, 4, 3)),), "uint8.*float64"),
        ((np.zeros((4, 4), np.uint8),), "shape"),
        ((np.zeros((3, 4, 4), np.uint8),), "shape"),
        ((np.zeros((0, 4, 3), np.uint8),), "shape"),
        (("leaf.jpg",), "array, not str"),
        ((np.zeros((4, 4, 3), np.uint8), "papr"), "Did you mean 'paper'"),
        ((np.zeros((4, 4, 3), np.uint8), "paper", Thresholds(hue=(65, 180))), "hue"),
        ((np.zeros((4, 4, 3), np.uint8), "paper", (0.1, 0.5)), "lower, upper"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(LeafjaxError, match=message):
        leaf_mask(*arguments)


def test_many_sizes_share_few_canvases():
    sizes = np.random.default_rng(0).integers(1, 4097, (500, 2))
    shapes = np.array([canvas_shape(*size) for size in sizes])
    assert (shapes >= sizes).all()
    assert len(np.unique(shapes, axis=0)) <= 10


@pytest.mark.parametrize("green", [(50, 120, 60), (130, 150, 60)])
@pytest.mark.parametrize("lesion", [(200, 170, 40), (90, 55, 30), (80, 40, 70)])
def test_discoloured_share_is_the_lesions_share(green, lesion):
    photo, mask = np.full((120, 120, 3), 200, np.uint8), np.zeros((120, 120), bool)
    photo[10:110, 10:110], mask[10:110, 10:110] = green, True
    assert discoloured_share(photo, mask) == 0
    photo[30:70, 30:80] = lesion
    assert discoloured_share(photo, mask) == pytest.approx(0.2, abs=0.01)
