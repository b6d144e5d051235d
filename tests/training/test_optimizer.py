import jax
import numpy as np
import optax
import pytest
from sklearn.utils.class_weight import compute_class_weight

import leafjax
from leafjax.training.optimizer import OptimizerSettings, learning_rates, make_optimizer
from leafjax.training.trainer import class_weights, epoch_sizes

LAYER = {"kernel": np.full((4, 3), 2.0, np.float32), "bias": np.full(3, 2.0, np.float32)}
PARAMS = {"stages": {"stem": LAYER, "stage1": LAYER}, "head": {"classifier": LAYER}}


def two_steps(settings):
    optimizer = make_optimizer(settings, 0.1, ("stem",))

    @jax.jit
    def step(params, state):
        updates, state = optimizer.update(jax.tree.map(lambda p: 0 * p + 1, params), state, params)
        return optax.apply_updates(params, updates), state

    return step(*step(PARAMS, optimizer.init(PARAMS)))[0]


def test_sgd_has_momentum_decay_on_kernels_and_a_boosted_classifier():
    def by_hand(decay, rate):
        weight, velocity = 2.0, 0.0
        for _ in range(2):
            velocity = 0.9 * velocity + 1 + decay * weight
            weight -= rate * velocity
        return pytest.approx(weight, rel=1e-5)

    params = two_steps(OptimizerSettings("sgdm", 0.9, 0.01, 10.0))
    assert params["stages"]["stage1"]["kernel"][0, 0] == by_hand(0.01, 0.1)
    assert params["stages"]["stage1"]["bias"][0] == by_hand(0, 0.1)
    assert params["head"]["classifier"]["kernel"][0, 0] == by_hand(0.01, 1.0)


@pytest.mark.parametrize("name", ["sgdm", "adamw", "muon"])
def test_frozen_stages_get_neither_gradient_nor_decay(name):
    stages = two_steps(OptimizerSettings(name, 0.9, 0.1, 1.0))["stages"]
    assert all((leaf == 2).all() for leaf in stages["stem"].values())
    assert all((leaf < 2).all() for leaf in stages["stage1"].values())


def test_schedules():
    middles = np.arange(100) + 0.5
    cosine = optax.warmup_cosine_decay_schedule(0, 0.3, 20, 100)(middles)
    np.testing.assert_allclose(learning_rates("cosine", 0.3, 0.2, 100), cosine, atol=1e-6)
    triangle = np.interp(middles, [0, 20, 100], [0, 0.3, 0])
    np.testing.assert_allclose(learning_rates("one_cycle", 0.3, 0.2, 100), triangle, atol=1e-6)
    np.testing.assert_allclose(learning_rates("constant", 0.3, 0.2, 100), 0.3)


def test_class_weights_equal_scikit_learns():
    labels = np.repeat([0, 1, 3], [50, 7, 20])
    expected = compute_class_weight("balanced", classes=np.array([0, 1, 3]), y=labels)
    np.testing.assert_allclose(class_weights(labels, 4)[[0, 1, 3]], expected, rtol=1e-6)


@pytest.mark.parametrize(("epochs", "sizes"), [(1, [160]), (2, [80, 160]), (5, [80, 80, 160, 160, 160])])
def test_images_grow_to_their_full_size(epochs, sizes):
    config = leafjax.get_config("fast", {"train.growth": (0.5, 1), "train.epochs": epochs})
    assert epoch_sizes(config, 160) == sizes
