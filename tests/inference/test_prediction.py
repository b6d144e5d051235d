import shutil

import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.errors import LeafjaxError


def test_paths_arrays_and_images_give_one_answer(finished_run, leaves):
    model, paths = leafjax.load(finished_run), sorted(leaves.rglob("*.png"))
    arrays = np.stack([Image.open(path) for path in paths])
    expected = [pytest.approx(prediction.probabilities, abs=1e-6) for prediction in model.predict(paths)]
    for photos in (leaves, str(leaves), arrays, map(Image.open, paths)):
        assert [prediction.probabilities for prediction in model.predict(photos)] == expected
    assert [prediction.probabilities for prediction in model.predict(arrays[0])] == expected[:1]
    assert model.predict([]) == []


def test_an_unreadable_photo_does_not_shift_the_others(finished_run, leaves, tmp_path):
    model, (first, *_, last) = leafjax.load(finished_run), sorted(leaves.rglob("*.png"))
    (tmp_path / "cut.png").write_bytes(first.read_bytes()[:200])
    results = model.predict([first, tmp_path / "cut.png", last])
    assert results[1].status == "unreadable"
    assert [results[0], results[2]] == model.predict([first, last])


def test_a_damaged_model_is_named(finished_run, tmp_path):
    weights = shutil.copytree(finished_run / "model", tmp_path / "model") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(LeafjaxError, match="damaged"):
        leafjax.load(tmp_path)
    with pytest.raises(LeafjaxError, match="holds no model"):
        leafjax.load(tmp_path / "nowhere")
