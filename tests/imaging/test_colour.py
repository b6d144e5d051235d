from fractions import Fraction

import jax
import numpy as np
import pytest
from skimage.color import rgb2hsv

from leafjax.imaging.colour import Thresholds, rgb_to_hsv, within


def test_hsv_matches_scikit_image():
    colours = np.random.default_rng(0).integers(0, 256, (64, 64, 3), dtype=np.uint8)
    colours[0] = colours[0, :, :1]  # greys
    colours[1, 0] = 0
    np.testing.assert_allclose(rgb_to_hsv(colours), rgb2hsv(colours), atol=1e-6)


def exact_tables(bounds):
    """Each channel's verdict, in rational arithmetic, for every value of what the paper's equations read."""
    hue, saturation, value = ([Fraction(str(bound)) for bound in pair] for pair in bounds)
    hues = np.zeros((3, 511, 256), bool)
    for delta in range(256):
        for difference in range(-delta, delta + 1):
            step = Fraction(difference, delta or 1)
            for sector in range(3):
                hues[sector, difference, delta] = hue[0] <= (step + 2 * sector) % 6 / 6 <= hue[1]
    saturations = [
        [saturation[0] <= Fraction(d, top or 1) <= saturation[1] for top in range(256)] for d in range(256)
    ]
    return (
        hues,
        np.array(saturations),
        np.array([value[0] <= Fraction(top, 255) <= value[1] for top in range(256)]),
    )


@pytest.mark.parametrize("bounds", [Thresholds(), Thresholds((0.123457, 0.9), (0.25, 0.7501), (0.2, 1.0))])
def test_thresholds_are_exact_for_every_colour(bounds):
    hues, saturations, values = exact_tables(bounds)
    judge = jax.jit(within, static_argnums=1)
    g, b = np.mgrid[:256, :256]
    for red in range(256):
        r = np.full_like(g, red)
        top = np.maximum(np.maximum(r, g), b)
        delta = top - np.minimum(np.minimum(r, g), b)
        sector = np.where(top == r, 0, np.where(top == g, 1, 2))
        expected = (
            hues[sector, sector.choose([g - b, b - r, r - g]), delta] & saturations[delta, top] & values[top]
        )
        assert np.array_equal(judge(np.dstack([r, g, b]).astype(np.uint8), bounds), expected)
