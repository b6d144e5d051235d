"""Finding, checking, converting and caching checkpoints. Downloads come from a server that the tests start."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants

from leafjax.errors import LeafjaxError
from leafjax.files import remove
from leafjax.models import registry
from leafjax.models.conversion import convert
from leafjax.models.create import create_model, empty_model, normalisation
from leafjax.models.layers import Conv
from leafjax.models.network import Head, Network
from leafjax.models.weights import shapes_of, weights_of
from tests.models import seeded

STEM = "stages/stem/layers/0/kernel"
SETTINGS = {"architecture": "squeezenet", "pretrained_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}}


def recorded(case):
    return seeded.checkpoint(np.load(seeded.REFERENCES / f"{case}.npz"))


@pytest.fixture
def tensors():
    return recorded("squeezenet-torchvision")


@pytest.fixture
def save(tmp_path):
    def save(tensors):
        safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
        return tmp_path / "model.safetensors"

    return save


class Files(BaseHTTPRequestHandler):
    """Serves `server.files`, with the headers that the hub's client needs."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(self.server.refusal or (404 if body is None else 200))
        if body is None and not self.server.refusal:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        return body or b""

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_): ...


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.requests, server.refusal = {}, [], None
        server.address = f"http://127.0.0.1:{server.server_port}"
        template = server.address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", server.address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tiny(monkeypatch):
    def build(num_classes, *, rngs):
        return Network({"stem": Conv(3, 2, kernel=1, rngs=rngs)}, Head(2, num_classes, rngs=rngs))

    monkeypatch.setattr(registry, "_REGISTERED", {})
    return lambda weights: registry.register_network("tiny", build, weights=weights)


def test_the_imagenet_classifier_is_kept_for_1000_classes_only(tensors, save):
    path = save(tensors)
    kept = weights_of(create_model("squeezenet", weights=path))
    np.testing.assert_array_equal(kept["head/classifier/kernel"], tensors["classifier.1.weight"][..., 0, 0].T)
    for options in ({"num_classes": 7}, {"hidden": (512,)}):
        new = weights_of(create_model("squeezenet", weights=path, **options))
        np.testing.assert_array_equal(new[STEM], tensors["features.0.weight"].transpose(2, 3, 1, 0))
        assert not new["head/classifier/bias"].any()


@pytest.mark.parametrize("classes", [0, 38])
def test_another_classifier_loads_only_when_it_is_being_replaced(classes, tensors, save):
    for name in ("classifier.1.weight", "classifier.1.bias"):
        whole = tensors.pop(name)
        if classes:
            tensors[name] = whole[:classes]
    path = save(tensors)
    assert shapes_of(create_model("squeezenet", 10, path))["head/classifier/kernel"] == (512, 10)
    with pytest.raises(LeafjaxError, match="38 classes" if classes else "no classifier"):
        create_model("squeezenet", weights=path)


def test_every_fault_is_named_at_once(tensors, save):
    del tensors["features.3.squeeze.weight"], tensors["classifier.1.bias"]
    tensors["extra.weight"] = np.zeros(1)
    tensors["features.0.weight"] = np.zeros((64, 3, 7, 7))
    tensors["features.4.squeeze.bias"][0] = np.nan
    with pytest.raises(LeafjaxError) as error:
        create_model("squeezenet", weights=save(tensors))
    for fault in (
        r"Missing \(2\):.* features\.3\.squeeze\.weight",
        r"Missing \(2\):.* classifier\.1\.bias",
        r"Left over \(1\): extra\.weight",
        r"features\.0\.weight is \[64, 3, 7, 7\], not \[64, 3, 3, 3\]",
        r"Not finite \(1\): features\.4\.squeeze\.bias",
    ):
        assert re.search(fault, str(error.value))


def test_a_changed_file_is_converted_again(tensors, save):
    first = weights_of(create_model("squeezenet", weights=save(tensors)))
    halves = {f"module.{name}": (2 * tensor).astype(jnp.bfloat16) for name, tensor in tensors.items()}
    second = weights_of(create_model("squeezenet", weights=save(halves)))
    np.testing.assert_allclose(second[STEM], 2 * first[STEM], rtol=0.01)


@pytest.mark.parametrize(
    ("case", "pattern", "published"),
    [
        ("densenet201-torchvision", r"(denselayer\d+\.(norm|conv))", r"\1."),
        ("dinov2_small-transformers", "o_proj", "output.dense"),
    ],
)
def test_the_names_in_older_published_files_load_alike(case, pattern, published):
    name, checkpoint = case.partition("-")[0], recorded(case)
    older = {re.sub(pattern, published, key): tensor for key, tensor in checkpoint.items()}
    for part in ("query", "key", "value"):
        older = {key.replace(f"{part[0]}_proj", f"attention.{part}"): tensor for key, tensor in older.items()}
    assert older.keys() != checkpoint.keys()
    rest = shapes_of(empty_model(name)), registry.architecture(name).layouts, case
    np.testing.assert_equal(convert(older, *rest), convert(checkpoint, *rest))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", SETTINGS),
        ("preprocessor_config.json", {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.4, 0.5, 0.6]}),
    ],
)
def test_a_local_checkpoint_has_its_own_normalisation(file, content, tensors, save):
    path = save(tensors)
    assert normalisation("squeezenet", path) == (registry.IMAGENET_MEAN, registry.IMAGENET_STD)
    path.with_name(file).write_text(json.dumps(content))
    for weights in (path, str(path.parent)):
        assert normalisation("squeezenet", weights) == ((0.1, 0.2, 0.3), (0.4, 0.5, 0.6))


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"architecture": "resnetblur50"}, "resnetblur50"),
        ({"architecture": "resnet50", "model_args": {"act_layer": "silu"}}, "act_layer"),
        ({"model_type": "resnet", "downsample_in_bottleneck": True}, "downsample_in_bottleneck"),
    ],
)
def test_a_variant_with_the_same_shapes_is_refused(settings, named, tensors, save):
    path = save(tensors)
    path.with_name("config.json").write_text(json.dumps(settings))
    with pytest.raises(LeafjaxError, match=f"not those of resnet50.*{named}"):
        create_model("resnet50", weights=path)


@pytest.mark.parametrize("weights", ["pretrianed", "weights/absent.pth", "/absent/folder/file", ""])
def test_weights_that_are_not_there_are_an_error(weights, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LeafjaxError, match=r"no weights at|holds no model\.safetensors"):
        create_model("squeezenet", weights=weights)


@pytest.mark.parametrize("name", ["page.pth", "page.safetensors"])
def test_a_file_that_is_not_weights_is_named(name, tmp_path):
    (tmp_path / name).write_text("<!DOCTYPE html>")
    with pytest.raises(LeafjaxError, match=f"cannot read .*{name}"):
        create_model("squeezenet", weights=tmp_path / name)


def test_a_hub_checkpoint_is_fetched_once(server, tensors, tmp_path):
    server.files["/lab/leaves/resolve/main/model.safetensors"] = safetensors.numpy.save(tensors)
    server.files["/lab/leaves/resolve/main/config.json"] = json.dumps(SETTINGS).encode()
    first = weights_of(create_model("squeezenet", weights="lab/leaves"))
    np.testing.assert_array_equal(first[STEM], tensors["features.0.weight"].transpose(2, 3, 1, 0))
    server.requests.clear()
    remove(tmp_path / "hub")
    np.testing.assert_equal(weights_of(create_model("squeezenet", weights="lab/leaves")), first)
    assert normalisation("squeezenet", "lab/leaves") == ((0.1, 0.2, 0.3), (0.4, 0.5, 0.6))
    assert not server.requests


def test_a_hub_checkpoint_may_be_a_bare_pytorch_file(server, tiny):
    tiny(None)
    server.files["/lab/tiny/resolve/main/pytorch_model.bin"] = (
        seeded.REFERENCES / "tiny-zip.pth"
    ).read_bytes()
    kernel = weights_of(create_model("tiny", 2, "lab/tiny"))["stages/stem/kernel"]
    np.testing.assert_array_equal(kernel, seeded.tensor("stages/stem/kernel", (1, 1, 3, 2)))


@pytest.mark.parametrize("refusal", [403, 503])
def test_an_unavailable_default_says_how_to_supply_it_without_retrying(refusal, server):
    server.refusal = refusal
    with pytest.raises(
        LeafjaxError, match=r"timm/resnet18\.tv_in1k.*model\.weights=FILE.*model\.weights=none"
    ):
        create_model("resnet18")
    assert sum("resnet18" in path for path in server.requests) == 1


@pytest.mark.parametrize("container", ["zip", "legacy"])
def test_a_download_is_checked_against_its_hash_and_fetched_once(container, server, tiny, tmp_path):
    content = (seeded.REFERENCES / f"tiny-{container}.pth").read_bytes()
    path = f"/tiny-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    tiny(server.address + path)
    with pytest.raises(LeafjaxError, match=r"404.*model\.weights=FILE"):
        create_model("tiny", 2)
    server.files[path] = content[:-1] + b"?"
    with pytest.raises(LeafjaxError, match="SHA-256"):
        create_model("tiny", 2)
    server.files[path] = content
    for _ in range(2):
        kernel = weights_of(create_model("tiny", 2))["stages/stem/kernel"]
        np.testing.assert_array_equal(kernel, seeded.tensor("stages/stem/kernel", (1, 1, 3, 2)))
    assert len(server.requests) == 3
    assert not list((tmp_path / "cache").rglob("*.pth"))
