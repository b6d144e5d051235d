"""Translated functions in onnxruntime, against the same functions in JAX."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from scipy import ndimage

from leafjax import LeafjaxError, leaf_mask
from leafjax.data.synthetic import draw_leaf
from leafjax.imaging.morphology import fill_holes
from leafjax.inference.onnx.runtime import open_session
from leafjax.inference.onnx.translation import to_onnx
from leafjax.models.compiling import plain_forms
from leafjax.models.pooling import average_pool, max_pool

SHAPE = (6, 7, 4)
KERNEL = np.random.default_rng(0).normal(size=(3, 2, 2, 6)).astype(np.float32)


def translated(function, shape):
    with plain_forms():
        model = to_onnx(function, shape, ("x", "y"))
    onnx.checker.check_model(model, full_check=True)
    session = open_session(model.SerializeToString())
    return lambda x: session.run(None, {"x": x.astype(np.float32)})[0]


def words(x):
    """All 32 bits in use."""
    return jnp.abs(x * 1024).astype(jnp.uint32) * np.uint32(2654435761)


def halves(x):
    return jnp.stack([x >> 16, x & 0xFFFF]).astype(jnp.float32).swapaxes(0, 1)


CASES = {
    "activations": lambda x: jax.nn.relu6(9 * x) + jax.nn.leaky_relu(x) + jax.nn.silu(x) + jax.nn.relu(x),
    "more activations": lambda x: jax.nn.gelu(x, approximate=False) + jax.nn.elu(x) + jax.nn.softplus(x),
    "normalising": lambda x: jax.nn.softmax(jax.nn.standardize(x, (1, 2))),
    "grouped convolution": lambda x: lax.conv_general_dilated(
        x, KERNEL, (2, 1), [(1, 2), (0, 1)], None, (1, 2), ("NHWC", "HWIO", "NHWC"), 2
    ),
    "pooling": lambda x: max_pool(x, 3, 2, ceil=True) + average_pool(x, 3, 2, 1)[:, :, :3],
    "products": lambda x: jnp.einsum("bhwc,bhkc->kbhw", x, x[:, :, :3]).sum(0) @ KERNEL.ravel()[:7],
    "channel shuffle": lambda x: jnp.stack(jnp.split(x, 2, -1), -1).reshape(x.shape),
    "batch folded in": lambda x: jnp.broadcast_to(x[:, None, :1], (len(x), 2, *SHAPE)).reshape(len(x), -1),
    "a new batch axis": lambda x: jnp.concatenate([jnp.ones((len(x), 1, 7, 4)), x], 1),
    "padding that crops": lambda x: (
        lax.pad(x, 2.0, [(0, 0, 0), (6, -6, 0), (-2, 3, 0), (0, 0, 0)]) + x[:, :, :1]
    ),
    "indexing": lambda x: x[:, np.array([[5], [0], [-2]]), np.array([1, 1, 6, 3])],
    "indexing by the data": jax.vmap(lambda x: x[:, x[0, :, 0].argmax()].at[1, 2].add(x.min())),
    "words that wrap": lambda x: halves((words(x) + words(x * 3) << 3) - ~words(x) ^ words(x) >> 31),
    "the largest word": lambda x: halves(jnp.maximum(words(x), words(x * 3)).max(1)),
    "bits counted": lambda x: lax.population_count(words(x)).astype(jnp.float32),
    "floor division": lambda x: ((x * 64).astype(int) // 7 + jnp.round(x * 2)).astype(jnp.float32),
    "logic": lambda x: jnp.where(x > 0, x != x[:, :1], (x < -1).any(1, keepdims=True)).astype(jnp.float32),
    "branch and loop": lambda x: lax.while_loop(
        lambda y: y.max() < 50, lambda y: lax.cond(y.max() > 9, lambda: y * 2, lambda: y + 3), x
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_onnxruntime_computes_what_jax_does_at_any_batch_size(case):
    x = np.random.default_rng(1).normal(size=(3, *SHAPE)).astype(np.float32)
    run, expected = translated(CASES[case], SHAPE), jax.jit(CASES[case])(x)
    np.testing.assert_allclose(run(x), expected, rtol=1e-6, atol=1e-5)
    if case != "branch and loop":  # which looks at the whole batch
        np.testing.assert_allclose(run(x[:1]), expected[:1], rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (jnp.sort, "'sort'"),
        (lambda x: jax.jit(jnp.cumsum, static_argnums=1)(x, 1), "'cumsum'"),
        (lambda x: x[:2], "'slice' along the batch"),
        (lambda x: x.astype(jnp.bfloat16), "bfloat16"),
    ],
)
def test_what_has_no_translation_is_refused_by_name(function, named):
    with pytest.raises(LeafjaxError, match=named):
        to_onnx(function, SHAPE, ("x", "y"))


@cache
def hole_filler():
    return translated(lambda x: fill_holes(x > 0), (70, 37))


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 2**32 - 1), st.floats(0.2, 0.7), st.integers(1, 3))
def test_holes_are_filled_as_scipy_fills_them(seed, density, batch):
    masks = np.random.default_rng(seed).random((batch, 70, 37)) < density
    np.testing.assert_array_equal(hole_filler()(masks), [ndimage.binary_fill_holes(mask) for mask in masks])


@pytest.mark.parametrize("method", ["paper", "auto"])
def test_masks_are_the_same_pixel_for_pixel(method):
    clutter = np.random.default_rng(0).integers(0, 256, (72, 72, 3), np.uint8)
    images = np.stack([*(draw_leaf(label, 1, 72)[0] for label in range(5)), clutter, 0 * clutter])
    expected = np.asarray(leaf_mask(images, method))
    assert 0.1 < expected[:5].mean() < 0.7
    run = translated(lambda x: leaf_mask(x.astype(jnp.uint8), method), (72, 72, 3))
    np.testing.assert_array_equal(run(images), expected)
