import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from flax import nnx

from leafjax.errors import LeafjaxError
from leafjax.models import precision, winograd
from leafjax.models.chunks import in_chunks
from leafjax.models.compiling import compiler_options, plain_forms, stored
from leafjax.models.layers import BatchNorm, ConvNorm, Dense
from leafjax.models.pooling import max_pool

on_one_cpu = pytest.mark.skipif(
    jax.default_backend() != "cpu" or jax.device_count() > 1, reason="about a single CPU device"
)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def seeded(build):
    """A module with positive, random variables, made without compiling an initialiser."""
    graph, state = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    random = np.random.default_rng(1)

    def fill(leaf):
        values = random.normal(0, 0.2, leaf.shape) if leaf.ndim > 1 else random.uniform(0.5, 1, leaf.shape)
        return jax.device_put(values.astype(np.float32))

    return nnx.merge(graph, jax.tree.map(fill, state))


def test_running_statistics_are_unbiased_and_ignore_padding():
    norm, x = BatchNorm(4), noise(5, 2, 2, 4)
    x[3:] = np.nan
    norm.train()
    norm.rows = 3
    assert np.isfinite(norm(x)[:3]).all()
    np.testing.assert_allclose(norm.mean[...], 0.1 * x[:3].mean((0, 1, 2)), atol=1e-6)
    np.testing.assert_allclose(norm.var[...], 0.9 + 0.1 * x[:3].var((0, 1, 2), ddof=1), atol=1e-6)


@pytest.mark.parametrize(("side", "groups"), [(9, 1), (2, 1), (9, 4)])
def test_a_frozen_norm_gives_the_same_folded_or_not(side, groups):
    layer = seeded(lambda rngs: ConvNorm(4, 4, kernel=3, groups=groups, rngs=rngs))
    x, norm = noise(2, side, side, 4), jax.device_get(nnx.to_pure_dict(nnx.state(layer.norm)))
    found, convolved = jax.device_get(jax.jit(lambda x: (layer(x), layer.conv(x)))(x))
    expected = (convolved - norm["mean"]) / np.sqrt(norm["var"] + 1e-5) * norm["scale"] + norm["bias"]
    np.testing.assert_allclose(found, expected.clip(0), atol=1e-5)


def check_sharded_training():
    """Every form, in a loop on a padded batch over two devices, against XLA's forms on the real rows alone."""
    winograd._LEAST_SAVING = 0
    network = seeded(
        lambda rngs: nnx.Sequential(
            ConvNorm(3, 48, kernel=3, stride=2, rngs=rngs),
            ConvNorm(48, 48, kernel=3, activation=None, rngs=rngs),
            ConvNorm(48, 48, kernel=3, groups=48, rngs=rngs),
            lambda x: max_pool(x, 3, 2, 1),
            ConvNorm(48, 8, kernel=1, activation=None, rngs=rngs),
        )
    )

    def train(x):
        network.train(rows=7)
        graph, *state = nnx.split(network, nnx.Param, ...)

        def loss(weights, statistics, x):
            model = nnx.merge(graph, weights, statistics, copy=True)
            return (model(x)[:7] * noise(7, 4, 4, 8)).mean(), nnx.state(model, nnx.BatchStat)

        def step(state, x):
            gradient, statistics = jax.grad(loss, has_aux=True)(*state, x)
            return [jax.tree.map(lambda w, g: w - 0.1 * g, state[0], gradient), statistics]

        def loop(state, x):
            return jax.lax.fori_loop(0, 2, lambda _, state: step(state, x), state)

        options = compiler_options() | {"xla_backend_optimization_level": 0}
        return jax.tree.leaves(jax.jit(loop, compiler_options=options)(state, x))

    x = noise(8, 16, 16, 3)
    mesh = jax.sharding.Mesh(jax.devices()[:2], "batch")
    found = train(jax.device_put(x, jax.NamedSharding(mesh, jax.P("batch"))))
    assert len(found[0].devices()) == 2
    with plain_forms():
        for a, b in zip(found, train(x[:7]), strict=True):
            np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def test_training_is_the_same_on_two_devices():
    script = f"import runpy; runpy.run_path({__file__!r})['check_sharded_training']()"
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


@on_one_cpu
def test_our_options_keep_stored_arrays_out_of_fusions():
    function = jax.jit(lambda x: stored(x * x) + x, compiler_options=compiler_options())
    assert "opt-barrier" in function.lower(noise(8)).compile().as_text()


@on_one_cpu
@pytest.mark.parametrize(
    ("batch", "weights", "size"), [(1, 1, 1), (12, 1, 4), (10, 1, 5), (11, 1, 11), (16, 5_000_000, 8)]
)
def test_chunks_divide_the_batch_and_change_nothing(batch, weights, size):
    sizes = []

    def run(images, weight):
        def function(chunk):
            sizes.append(len(chunk))
            return {"corner": chunk[:, 0, :2] * weight[0]}

        return in_chunks(function, images)

    images = noise(batch, 224, 224, 1)
    found = jax.jit(run)(images, np.full(weights, 2, np.float32))
    np.testing.assert_array_equal(found["corner"], 2 * images[:, 0, :2])
    assert sizes[-1] == size


@pytest.mark.parametrize(
    ("device", "flags", "expected"),
    [
        ({"platform": "cpu"}, {"avx2"}, "float32"),
        ({"platform": "cpu"}, {"avx2", "avx512_bf16"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "7.5"}, {"avx512_bf16"}, "float32"),
        ({"platform": "gpu", "compute_capability": "12.0"}, set(), "bfloat16"),
        ({"platform": "tpu"}, set(), "bfloat16"),
    ],
)
def test_auto_precision_follows_the_hardware(monkeypatch, device, flags, expected):
    monkeypatch.setattr(jax, "local_devices", lambda: [SimpleNamespace(**device)])
    monkeypatch.setattr(precision, "processor_flags", lambda: flags)
    assert precision.resolve_precision("auto") == expected
    assert precision.resolve_precision("float32") == "float32"


def test_an_unknown_precision_is_refused():
    with pytest.raises(LeafjaxError, match="float16"):
        precision.resolve_precision("float16")


def test_accelerators_get_bfloat16_activations_and_float32_state():
    network = seeded(
        lambda rngs: nnx.Sequential(
            ConvNorm(3, 8, kernel=3, rngs=rngs), lambda x: max_pool(x, 2, 2), Dense(8, 2, rngs=rngs)
        )
    )
    network.train()
    x, run = noise(4, 6, 6, 3), nnx.jit(lambda network, x: network(x))
    with plain_forms():
        exact = run(network, x)
        precision.set_precision(network, "bfloat16")
        rounded = run(network, x)
    assert rounded.dtype == "bfloat16"
    np.testing.assert_allclose(np.float32(rounded), exact, atol=0.05)
    assert {leaf.dtype.name for leaf in jax.tree.leaves(nnx.state(network))} == {"float32"}
