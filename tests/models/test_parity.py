"""Every network against what scripts/record_references.py recorded from timm, torchvision and transformers."""

import math

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from leafjax.models.compiling import compiler_options
from leafjax.models.conversion import convert
from leafjax.models.create import empty_model, normalisation
from leafjax.models.registry import architecture, is_builtin, network_names
from leafjax.models.weights import load_weights, shapes_of, weights_of
from tests.models import seeded

RECORDS = {path.stem: dict(np.load(path)) for path in sorted(seeded.REFERENCES.glob("*.npz"))}
STEPS = [case for case, record in RECORDS.items() if "loss" in record]
# Each program runs once, on small images, so optimising it would take longer than it saves.
QUICKLY = compiler_options() | {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    QUICKLY["xla_cpu_use_fusion_emitters"] = False  # halves the compile time, where XLA has the choice


def network_name(case):
    return case.partition("-")[0]


def prepare(case):
    """The network with the record's weights, and the record's images as it expects them."""
    name, record = network_name(case), RECORDS[case]
    network = empty_model(name)
    shapes = shapes_of(network)
    tensors = convert(seeded.checkpoint(record), shapes, architecture(name).layouts, case)
    absent = {path: np.zeros(shape) for path, shape in shapes.items() if path.startswith("head/classifier")}
    load_weights(network, absent | tensors)
    mean, std = normalisation(name)
    return network, ((seeded.images(*record["size"]) - mean) / std).astype(np.float32)


@jax.jit(compiler_options=QUICKLY)
def features_and_logits(network, x):
    features = network.pool(network.trunk(x))
    return features, network.head(features)


def output_error(case, network, x):
    expected = RECORDS[case]["outputs"]
    features, logits = features_and_logits(network, x)
    return seeded.relative_error(logits if expected.shape[1] == 1000 else features, expected)


def test_every_network_has_a_record_and_every_family_a_step():
    names = set(filter(is_builtin, network_names()))
    assert len(names) == 16
    assert set(map(network_name, RECORDS)) == names
    assert {architecture(network_name(case)).family for case in STEPS} == {
        architecture(n).family for n in names
    }


@pytest.mark.parametrize("case", RECORDS)
def test_outputs_and_parameter_count_match_the_reference(case):
    record, entry = RECORDS[case], architecture(network_name(case))
    # Outputs that hardly depended on the image would agree however wrong the early layers were.
    assert seeded.relative_error(*record["outputs"][:2]) > 0.02
    network, x = prepare(case)
    assert output_error(case, network, x) < 1e-4

    counted = network if record["outputs"].shape[1] == 1000 else network.stages
    count = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(nnx.state(counted, nnx.Param)))
    assert count == record["parameters"]
    assert count == entry.parameters or case.endswith("_classifier")
    assert network.stage_names == entry.stage_names


@pytest.mark.parametrize(("attribute", "value"), [("padding", (2, 3)), ("epsilon", 1e-3)])
def test_one_wrong_setting_in_one_layer_is_caught(attribute, value):
    network, x = prepare("resnet18-timm")
    layer = network.stages["stem"].layers[0]
    setattr(layer.conv if attribute == "padding" else layer.norm, attribute, value)
    assert output_error("resnet18-timm", network, x) > 1e-3


@jax.jit(compiler_options=QUICKLY)
def sgd_step(network, x):
    def loss_of(network):
        return optax.softmax_cross_entropy_with_integer_labels(network(x), seeded.LABELS).mean()

    loss, gradients = nnx.value_and_grad(loss_of)(network)
    parameters = nnx.state(network, nnx.Param)
    nnx.update(network, jax.tree.map(lambda p, g: p - seeded.LEARNING_RATE * g, parameters, gradients))
    return loss, network


@pytest.mark.parametrize("case", STEPS)
def test_one_sgd_step_moves_weights_and_statistics_as_the_reference_does(case):
    record = RECORDS[case]
    network, x = prepare(case)
    before = weights_of(network)
    network.train()
    loss, network = sgd_step(network, x)
    after = weights_of(network)

    theirs = dict(zip(record["names"], record["changes"], strict=True))
    layout = next(
        layout
        for layout in architecture(network_name(case)).layouts
        if all(name in theirs for path in before for name in layout.names(path))
    )
    # Errors are shares of how far each tensor moved, which is far stricter than comparing the tensors.
    errors = {}
    for path in before:
        squared, signed = sum(theirs[name] for name in layout.names(path))
        our_squared, our_signed = seeded.change(before[path], after[path])
        distance = squared**0.5
        errors[path] = np.abs([our_squared**0.5 - distance, our_signed - signed]) / (distance + 1e-3)
    statistics = [error for path, error in errors.items() if path.endswith(("/mean", "/var"))]
    assert loss == pytest.approx(record["loss"], rel=1e-4)
    assert np.max([*statistics, errors["head/classifier/kernel"]]) < 1e-3
    # Rounding puts a few activations on the other side of a ReLU, and on maps this small each one turns the
    # gradients below it a little. That changes their direction much more than their length.
    length, direction = np.transpose(list(errors.values()))
    assert np.median(length) < 2e-3 and length.max() < 0.03
    assert np.median(direction) < 0.02 and direction.max() < 0.25
