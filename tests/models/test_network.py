"""What holds for every network, and networks of the user's own."""

import argparse
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from flax import nnx
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax.cli import models as models_command
from leafjax.errors import LeafjaxError
from leafjax.models import registry
from leafjax.models.blocks import MaxPool
from leafjax.models.compiling import plain_forms
from leafjax.models.create import create_model, empty_model
from leafjax.models.network import Head, Network
from leafjax.models.registry import architecture, check_image_size, network_names, register_network
from leafjax.models.weights import load_weights, shapes_of, weights_of
from tests.models import seeded

ONE_A_FAMILY = {architecture(name).family: name for name in reversed(network_names())}.values()


@pytest.fixture(autouse=True)
def no_own_networks(monkeypatch):
    monkeypatch.setattr(registry, "_REGISTERED", {})


@pytest.fixture(scope="module")
def network():
    return create_model("squeezenet", 5, "none", hidden=(16, 8), activation="tanh")


@pytest.mark.parametrize("name", ONE_A_FAMILY)
def test_the_least_size_works_and_a_smaller_is_refused(name):
    least, network = architecture(name).least_size, empty_model(name, 7)
    check_image_size(name, least)
    with plain_forms():  # quicker to trace
        features = jax.eval_shape(
            lambda net: net.pool(net.trunk(np.zeros((1, least, least, 3), "f"))), network
        )
    assert features.ndim == 2
    assert jax.eval_shape(lambda head, x: head(x), network.head, features).shape == (1, 7)
    with pytest.raises(LeafjaxError, match=f"the least that works is {least}"):
        check_image_size(name, least - 1)
    with pytest.raises(LeafjaxError, match=f"at least {least} pixels"):
        network(np.zeros((1, least, least - 1, 3)))


def test_the_trunk_can_be_cut_after_any_stage(network):
    @jax.jit
    def cuts(network, x):
        return [network.trunk(network.trunk(x, until=name), after=name) for name in ("stem", "stage3")]

    early, late = cuts(network, seeded.images(32, 32))
    assert np.abs(late).max() > 0
    np.testing.assert_allclose(early, late, rtol=1e-5, atol=1e-6)
    with pytest.raises(LeafjaxError, match="Did you mean 'stem'"):
        network.trunk(seeded.images(32, 32), until="stme")


def test_hidden_layers_use_the_chosen_activation(network):
    weights, x = weights_of(network), np.random.default_rng(0).normal(size=(3, 512)).astype("f")
    hidden = np.tanh(np.tanh(x @ weights["head/hidden/0/kernel"]) @ weights["head/hidden/1/kernel"])
    np.testing.assert_allclose(network.head(x), hidden @ weights["head/classifier/kernel"], atol=1e-5)


def test_a_network_with_hidden_layers_keeps_its_own():
    assert shapes_of(empty_model("alexnet", hidden=(5,))) == shapes_of(empty_model("alexnet"))


def test_dropout_keeps_the_mean_and_ignores_padding_rows():
    head = empty_model("squeezenet", 2, dropout=0.25).head
    drop = jax.jit(lambda x: head.drop(x, jax.random.key(1), 0))
    real, padded = drop(np.ones((3, 4000))), drop(np.ones((8, 4000)))
    np.testing.assert_array_equal(real, padded[:3])
    assert np.mean(padded == 0) == pytest.approx(0.25, abs=0.01)
    assert np.mean(padded) == pytest.approx(1, abs=0.02)
    assert not np.array_equal(real[0], real[1])


@settings(derandomize=True, deadline=None, max_examples=6)
@given(st.integers(1, 12), st.integers(1, 12))
def test_pooling_averages_pytorchs_adaptive_windows(height, width):
    head = nnx.eval_shape(lambda: Head(3, 2, grid=3, rngs=nnx.Rngs(0)))
    x = seeded.images(height, width)
    rows, columns = ([slice(i * n // 3, -(-(i + 1) * n // 3)) for i in range(3)] for n in (height, width))
    cells = np.stack([x[:, row, column].mean((1, 2)) for row in rows for column in columns], axis=-1)
    np.testing.assert_allclose(jax.jit(head.pool)(x), cells.reshape(len(x), -1), atol=1e-6)


def test_the_seed_decides_random_weights():
    first, again, other = (weights_of(create_model("squeezenet", 3, "none", seed=seed)) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert not any(np.array_equal(first[name], other[name]) for name in first if name.endswith("kernel"))


def test_weights_move_between_networks_as_copies(network):
    tensors = {name: tensor.copy() for name, tensor in weights_of(network).items()}
    twin = empty_model("squeezenet", 5, hidden=(16, 8), activation="tanh")
    load_weights(twin, tensors)
    for tensor in tensors.values():
        tensor += 1
    np.testing.assert_equal(weights_of(twin), weights_of(network))
    assert jax.tree.structure(twin) == jax.tree.structure(network)  # so one compiled program serves both


def test_loading_names_every_fault_and_changes_nothing(network):
    before = weights_of(network)
    tensors = {name: tensor + 1 for name, tensor in before.items() if name != "head/hidden/0/bias"}
    tensors |= {"spare": np.zeros(1), "head/classifier/bias": np.zeros(6)}
    with pytest.raises(LeafjaxError, match=r"hidden/0/bias.*spare.*classifier/bias is \[6\], not \[5\]"):
        load_weights(network, tensors)
    np.testing.assert_equal(weights_of(network), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "resnet-50"}, "Did you mean 'resnet50'"),
        ({"num_classes": 0}, "at least 1"),
        ({"hidden": (0,)}, "at least 1"),
        ({"dropout": 1.0}, "below 1"),
        ({"activation": "tan"}, "Did you mean 'tanh'"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(LeafjaxError, match=message):
        create_model(**{"name": "squeezenet", "weights": "none", **options})


def test_the_documented_example_registers_a_working_network(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "networks.md").read_text()
    example = re.search(r"```python\n(# small_net\.py.*?)```", page, re.DOTALL)[1]
    (tmp_path / "small_net.py").write_text(example)
    for _ in range(2):  # registering again replaces
        config = runpy.run_path(str(tmp_path / "small_net.py"))["get_config"]()
    name = config.model.name
    assert not registry.is_builtin(name)
    assert architecture(name).stage_names == ("stem", "stage1", "stage2")

    network, twin = create_model(name, 3, config.model.weights), empty_model(name, 3)
    load_weights(twin, weights_of(network))
    logits, again = (jax.jit(Network.__call__)(net, seeded.images(32, 32)) for net in (network, twin))
    assert logits.shape == (4, 3)
    assert not np.allclose(logits[0], logits[1])
    np.testing.assert_array_equal(logits, again)
    with pytest.raises(LeafjaxError, match="no pretrained weights"):
        create_model(name, 3)


def own(stages):
    return lambda num_classes, *, rngs: Network(stages(rngs), Head(3, num_classes, rngs=rngs))


@pytest.mark.parametrize(
    ("name", "build", "message"),
    [
        ("resnet18", own(lambda _: {"stem": MaxPool(2, 2)}), "built-in"),
        ("mine", own(lambda _: {"trunk": MaxPool(2, 2)}), "one-word names"),
        ("mine", own(lambda rngs: {"stem": nnx.Dropout(0.1, rngs=rngs)}), "random state"),
        ("mine", lambda num_classes, *, rngs: Head(3, num_classes, rngs=rngs), "must return a Network"),
    ],
)
def test_a_faulty_registration_is_refused(name, build, message):
    with pytest.raises(LeafjaxError, match=message):
        register_network(name, build)
    assert len(network_names()) == 16


def test_the_models_command_lists_every_network(capsys):
    models_command.run(argparse.Namespace(names=[]))
    entries = capsys.readouterr().out.split("\n\n")
    assert [entry.split()[0] for entry in entries] == network_names()
    for fact in ("11,689,512", "stem stage1", "timm/resnet18.tv_in1k", "BSD-3-Clause", "He et al.", "0.485"):
        assert fact in entries[3]


def test_listing_the_networks_does_not_import_jax():
    check = "import sys, leafjax.cli.models; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
