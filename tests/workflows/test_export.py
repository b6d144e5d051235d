import json
import sys

import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from flax import nnx

import leafjax
from leafjax.cli.main import run
from leafjax.data.synthetic import draw_leaf
from leafjax.inference.model import Blueprint, Model
from leafjax.inference.onnx.file import write_onnx
from leafjax.inference.onnx.runtime import open_session
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models import dinov2
from leafjax.models.network import Head, Network
from leafjax.models.weights import load_weights, random_tensor, shapes_of


def answers(path, images):
    return open_session(path.read_bytes()).run(["probabilities"], {"images": images.astype(np.float32)})[0]


def leaves_at(size):
    return np.stack([draw_leaf(label, 7, size)[0] for label in (1, 2, 4)])


def model_of(stage, channels):
    network = nnx.eval_shape(
        lambda: Network({"stem": stage(nnx.Rngs(0))}, Head(channels, 3, rngs=nnx.Rngs(0)))
    )
    load_weights(network, {name: random_tensor(name, shape, 0) for name, shape in shapes_of(network).items()})
    return Model(network, Blueprint("made up"), ("a", "b", "c"), Preprocessing(28, (0.5,) * 3, (0.2,) * 3))


def test_the_command_writes_one_standard_file_with_the_classes_inside(
    finished_run, tiny_file, tmp_path, capsys
):
    path = tmp_path / "new folder" / "modèle.onnx"
    assert run(["export", str(finished_run), f"--onnx={path}", f"--config={tiny_file}"]) == 0
    assert capsys.readouterr().out == f"{path}\n"
    assert list(path.parent.iterdir()) == [path]

    content, model = onnx.load(path), leafjax.load(finished_run)
    onnx.checker.check_model(content, full_check=True)
    assert [(opset.domain, opset.version) for opset in content.opset_import] == [("", 18)]
    session = open_session(path.read_bytes())
    assert [(x.type, x.shape) for x in session.get_inputs()] == [("tensor(float)", ["batch", 32, 32, 3])]
    assert [x.shape for x in session.get_outputs()] == [["batch", 3]]
    assert tuple(json.loads(session.get_modelmeta().custom_metadata_map["classes"])) == model.classes
    images = leaves_at(32)
    for rows in ([0], [2, 1, 0, 0, 1]):
        np.testing.assert_allclose(answers(path, images[rows]), model.probabilities(images)[rows], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "temperature"),
    [({"segmentation": "paper"}, 1), ({"segmentation": "auto"}, 1), ({"crops": (0.7, 0.4)}, 1), ({}, 0.5)],
)
def test_masks_crops_and_calibration_are_inside(finished_run, tmp_path, changes, temperature):
    model, images = leafjax.load(finished_run), leaves_at(32)
    model.temperature = 1.0
    without = model.probabilities(images)
    model.preprocessing, model.temperature = model.preprocessing._replace(**changes), temperature
    model.save(tmp_path / "model")
    exported = answers(leafjax.export(tmp_path / "model", tmp_path / "m.onnx"), images)
    np.testing.assert_allclose(exported, model.probabilities(images), atol=1e-5)
    assert np.abs(exported - without).max() > 1e-3


def test_a_transformer_is_exported(tmp_path):
    model = model_of(
        lambda rngs: nnx.Sequential(dinov2.Embedding(rngs=rngs), dinov2.Stage(dinov2.Block(rngs=rngs))), 768
    )
    write_onnx(model, tmp_path / "m.onnx")
    expected = model.probabilities(leaves_at(28))
    assert np.ptp(expected, axis=0).max() > 0.01
    np.testing.assert_allclose(answers(tmp_path / "m.onnx", leaves_at(28)), expected, atol=1e-5)


def test_only_an_onnx_file_or_an_empty_one_is_replaced(finished_run, tmp_path):
    kept = {"notes.onnx": b"my notes", "proto.onnx": b"\x08\x07", "photo.jpg": b"\xff\xd8\xff\xe0"}
    for name, content in kept.items():
        (tmp_path / name).write_bytes(content)
    for name in (*kept, "."):
        with pytest.raises(leafjax.LeafjaxError, match="is not an ONNX file"):
            leafjax.export(finished_run, tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == kept

    (path := tmp_path / "m.onnx").touch()
    first = leafjax.export(finished_run, path).read_bytes()
    assert first and leafjax.export(finished_run, path).stat().st_size == len(first)


@pytest.mark.parametrize(
    ("layer", "message"),
    [(lambda x: jnp.sort(x), "'sort'"), (lambda x: x * len(x), "probabilities differ by")],
)
def test_a_model_that_would_come_out_wrong_is_refused_and_the_old_file_stays(
    finished_run, tmp_path, layer, message
):
    path = leafjax.export(finished_run, tmp_path / "m.onnx")
    before = path.read_bytes()
    with pytest.raises(leafjax.LeafjaxError, match=message):
        write_onnx(model_of(lambda _: nnx.Sequential(layer), 3), path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == before


def test_an_ensemble_is_refused(finished_run, tmp_path):
    with pytest.raises(leafjax.LeafjaxError, match="ensemble"):
        leafjax.export([finished_run, finished_run], tmp_path / "m.onnx")


def test_without_the_extra_the_message_says_what_to_install(finished_run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(leafjax.LeafjaxError, match="pip install onnxruntime"):
        leafjax.export(finished_run, tmp_path / "m.onnx")
