"""Depthwise convolution as shifted multiply-adds. XLA's own, on the CPU, is tens of times slower."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array

from leafjax.models.compiling import stored
from leafjax.models.sums import channel_sums
from leafjax.models.windows import Slide, overlap_add, pad, taps, total


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve_depthwise(x: Array, kernel: Array, down: Slide, across: Slide) -> Array:
    return _weigh(taps(pad(x, down, across), down, across), kernel)


def _weights(kernel: Array) -> list[Array]:
    return list(stored(kernel).reshape(-1, kernel.shape[-1]))


def _weigh(shifted: list[Array], kernel: Array) -> Array:
    return total([tap * weight for tap, weight in zip(shifted, _weights(kernel), strict=True)])


def _forward(x: Array, kernel: Array, down: Slide, across: Slide) -> tuple[Array, tuple[Array, Array]]:
    padded = pad(x, down, across)
    return _weigh(taps(padded, down, across), kernel), (padded, kernel)


def _backward(down: Slide, across: Slide, saved: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    padded, kernel = saved
    if down.stride == across.stride == 1 and down.padding < down.size and across.padding < across.size:
        back = [Slide(s.windows, s.size, 1, s.size - 1 - s.padding, s.length) for s in (down, across)]
        dy = pad(dy, back[0], back[1])
        dx = _weigh(taps(dy, *back)[::-1], kernel)
        dy = dy[:, back[0].padding :, back[1].padding :][:, : down.windows, : across.windows]
    else:
        dy = stored(dy)
        dx = overlap_add([dy * weight for weight in _weights(kernel)], down, across)
    sums = channel_sums([tap * dy for tap in taps(padded, down, across)])
    return dx, jnp.stack(sums).reshape(kernel.shape)


convolve_depthwise.defvjp(_forward, _backward)
