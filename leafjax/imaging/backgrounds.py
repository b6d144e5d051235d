"""Made-up backgrounds: plain sheets, and blotches in the colours of soil, shade and foliage."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key

_OUTDOORS = np.array(
    [
        (15, 20, 12),
        (40, 70, 30),
        (95, 140, 65),
        (150, 185, 120),
        (70, 50, 35),
        (150, 120, 90),
        (215, 215, 210),
    ],
    np.float32,
)
_GRIDS = (3, 7, 17, 43)  # cells a side of the noise, from coarse to fine
_COLOURS = 4


def background(key: Key[Array, ""], size: int) -> Float[Array, "size size 3"]:
    """From 0 to 255."""
    noise_key, colour_key, draw_key = jax.random.split(key, 3)
    fineness, edge, plain, sheet = jax.random.uniform(draw_key, (4,))
    cells = jax.random.normal(noise_key, (len(_GRIDS), _GRIDS[-1], _GRIDS[-1], _COLOURS))
    noise = sum(
        (0.2 + fineness) ** octave
        * jax.image.resize(cells[octave, :grid, :grid], (size, size, _COLOURS), "cubic")
        for octave, grid in enumerate(_GRIDS)
    )
    rgb, choice, odd = jnp.split(jax.random.uniform(colour_key, (_COLOURS, 5)), (3, 4), axis=1)
    outdoors = jnp.array(_OUTDOORS)[(choice[:, 0] * len(_OUTDOORS)).astype(int)] * (0.85 + 0.3 * rgb)
    blotches = jax.nn.softmax(noise * (0.5 + 3 * edge)) @ jnp.where(odd < 0.1, 255 * rgb, outdoors)
    # White and black are the commonest sheets.
    sheet = jnp.select([sheet < 0.35, sheet < 0.55], [jnp.full(3, 255.0), jnp.zeros(3)], 255 * rgb[0])
    return jnp.clip(jnp.where(plain < 0.3, sheet, blotches), 0, 255)
