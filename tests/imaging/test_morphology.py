import subprocess
import sys

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from leafjax.imaging import morphology as m


def spiral(size):
    """Walls around one corridor, a pixel wide, from the frame to the centre."""
    walls = np.ones((size, size), bool)
    y, x, dy, dx = 1, 0, 0, 1
    walls[y, x] = False
    for length in [size - 2, *np.repeat(range(size - 3, 0, -2), 2)[:-1]]:
        for _ in range(length):
            y, x = y + dy, x + dx
            walls[y, x] = False
        dy, dx = dx, -dy
    return walls


def noise(shape, density=0.42, seed=0):
    return np.random.default_rng(seed).random(shape) < density


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 1, 40), (2, 33, 2), (3, 64, 31), (67, 45, 20)])
def test_fill_holes_matches_scipy(shape):
    masks = noise(shape)
    np.testing.assert_array_equal(m.fill_holes(masks), [ndimage.binary_fill_holes(mask) for mask in masks])


def test_a_spiral_is_filled_only_when_its_mouth_is_shut():
    open_, shut = spiral(101), spiral(101)
    shut[1, 0] = True
    assert ndimage.label(~open_)[1] == 1
    assert 0.45 < open_.mean() < 0.55
    np.testing.assert_array_equal(m.fill_holes(np.stack([open_, shut])), [open_, np.ones_like(shut)])


@jax.jit
def operations(canvas, height, width, steps):
    bits, inside = m.pack(canvas[None]), m.frame(canvas.shape, height, width)
    results = (m.fill(bits, inside), m.dilate(bits, steps, inside), m.erode(bits, steps, inside))
    return [m.unpack(result, len(canvas))[0] for result in (*results, m.despeckle(bits, inside))]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 100), st.integers(1, 70), st.integers(1, 4), st.floats(0.02, 0.98), st.integers(0, 99))
def test_operations_match_scipy_whatever_the_padding_holds(height, width, steps, density, seed):
    canvas = noise((100, 70), density, seed)
    mask = canvas[:height, :width]
    along_rows = ndimage.median_filter(mask, (1, 3), mode="constant")
    expected = (
        ndimage.binary_fill_holes(mask),
        ndimage.binary_dilation(mask, iterations=steps),
        ndimage.binary_erosion(mask, iterations=steps, border_value=1),
        ndimage.median_filter(along_rows, (3, 1), mode="constant"),
    )
    for result, wanted in zip(operations(canvas, height, width, steps), expected, strict=True):
        np.testing.assert_array_equal(result, np.pad(wanted, ((0, 100 - height), (0, 70 - width))))


@pytest.mark.parametrize("spread", [m.spread_by_sweeps, m.spread_by_leaps])
def test_both_ways_of_flooding_match_scipy(spread):
    free = np.stack([~spiral(69), ~noise((69, 69), 0.38), np.ones((69, 69), bool)])
    seeds = np.zeros_like(free)
    seeds[:, :2, :9] = True
    reached = jax.jit(lambda a, b: m.unpack(m.flood_by(spread, m.pack(a), m.pack(b)), 69))(seeds, free)
    expected = [ndimage.binary_propagation(a & b, mask=b) for a, b in zip(seeds, free, strict=True)]
    np.testing.assert_array_equal(reached, expected)


def test_a_batch_sharded_over_devices_is_filled_alike():
    code = """
import jax, numpy as np
from scipy.ndimage import binary_fill_holes
from leafjax.imaging.morphology import fill_holes
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
masks = np.random.default_rng(0).random((4, 40, 40)) < 0.42
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), "batch"), jax.P("batch"))
filled = fill_holes(jax.device_put(masks, sharding))
np.testing.assert_array_equal(filled, list(map(binary_fill_holes, masks)))
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
