import base64
import hashlib
import io

import numpy as np
import pytest
from PIL import Image

from leafjax.data import near_copies
from leafjax.data.dataset import load_dataset
from leafjax.data.near_copies import same_picture
from leafjax.data.signatures import signature, thumbnails
from leafjax.data.splits import split
from leafjax.data.synthetic import draw_leaf


def saved(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def resaved(image, quality):
    return Image.open(io.BytesIO(saved(image, quality=quality)))


def signed(arrays):
    return [signature(Image.fromarray(np.clip(array, 0, 255).astype(np.uint8))) for array in arrays]


def all_apart(signatures):
    return same_picture(signatures).tolist() == list(range(len(signatures)))


@pytest.fixture(scope="module")
def drawn():
    return [draw_leaf(seed % 5, seed, 192) for seed in range(60)]


@pytest.fixture(scope="module")
def images(drawn):
    return [Image.fromarray(image) for image, _ in drawn]


def test_signatures_stay_as_saved_models_hold_them():
    down, across = np.mgrid[:96, :128]
    (text,) = signed([np.stack([down * across % 251, 2 * down, across // 16 * 30], -1)])
    assert hashlib.sha256(base64.b64decode(text)).hexdigest()[:16] == "c104412fb88205f7"


@pytest.mark.parametrize("turn", list(Image.Transpose))
def test_turned_resized_and_resaved_copies_are_found(images, turn):
    side = 100 + 37 * turn
    copies = [resaved(image.transpose(turn).resize((side, side + 9)), 70) for image in images[:10]]
    found = same_picture([signature(image) for image in images + copies])
    assert found.tolist() == [*range(60), *range(10)]


@pytest.mark.parametrize("side", [192, 32, 12])
def test_other_leaves_stay_apart_on_black_and_when_small(drawn, side):
    leaves = [image for image, _ in drawn] + [image * mask[..., None] for image, mask in drawn]
    assert all_apart([signature(Image.fromarray(leaf).resize((side, side))) for leaf in leaves])


def test_small_leaves_before_one_busy_background_stay_apart(drawn):
    scenes = np.random.default_rng(0).uniform(0, 255, (1, 24, 24, 3)).repeat(8, 1).repeat(8, 2).repeat(60, 0)
    for scene, (image, mask) in zip(scenes, drawn, strict=True):
        scene[70:118, 70:118][mask[::4, ::4]] = image[::4, ::4][mask[::4, ::4]]
    assert all_apart(signed(scenes))


def test_one_outline_with_other_grain_or_another_colour_is_no_copy():
    inside = (np.hypot(*(np.mgrid[:64, :64] - 32)) < 20)[..., None]
    grain = np.random.default_rng(0).normal(0, 10, (30, 64, 64, 3))
    assert all_apart(signed(np.where(inside, (60, 130, 50), 170) + grain))
    assert all_apart(
        signed(np.where(inside, colour, 170) + grain[0] for colour in [(60, 130, 50), (150, 85, 50)])
    )


def test_blank_photos_are_copies_of_nothing():
    noise = np.random.default_rng(0).normal(0, 3, (20, 128, 128, 3))
    assert all_apart(signed([*(200.5 + noise), *np.zeros((3, 8, 8, 3))]))
    assert all_apart([])


def test_a_crowd_of_copies_is_joined_without_comparing_every_pair(images, monkeypatch):
    compared, confirm = [], near_copies._same_texture
    monkeypatch.setattr(near_copies, "_same_texture", lambda *a: compared.append(len(a[-1])) or confirm(*a))
    grey = thumbnails([signature(images[0])])[0][..., None].repeat(3, -1)
    crowd = signed(grey + np.random.default_rng(0).normal(0.5, 0.5, (2000, 16, 16, 1)))
    assert set(same_picture(crowd + crowd[:1] * 2000)) == {0}
    assert 0 < sum(compared) < 100 * len(crowd)


def test_a_photo_without_a_signature_is_no_copy(images):
    assert same_picture(["", signature(images[0]), "", signature(images[0])]).tolist() == [0, 1, 2, 1]


def test_copies_share_a_group_at_any_size_and_leave_the_fingerprint_alone(images, lay_out, monkeypatch):
    files = {f"{'ab'[n % 2]}/{n:02}.png": saved(images[n], "PNG", compress_level=0) for n in range(12)}
    files |= {f"{'ab'[n % 2]}/x{n:02}.jpg": saved(images[n].rotate(90), quality=80) for n in range(12)}
    folder = lay_out(files)
    small, large = load_dataset(folder, 8), load_dataset(folder, 40)
    assert (small.groups, small.signatures) == (large.groups, large.signatures)
    assert small.rules == {"near duplicates": 24}
    assert small.originals.tolist() == [*range(6)] * 2 + [*range(12, 18)] * 2
    subsets = split(small, "grouped", (0.6, 0.2, 0.2), 0)
    assert (subsets == subsets[small.originals]).all()
    monkeypatch.setattr("leafjax.data.dataset.near_duplicate_keys", lambda readings: {})
    without = load_dataset(folder, 8)
    assert (len(set(without.groups)), without.fingerprint) == (24, small.fingerprint)
