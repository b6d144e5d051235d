"""Matrix products of rounded operands on the CPU, with float32 results and gradients.

XLA uses the processor's bfloat16 instructions only if both operands and the result are laid out row by row.
Otherwise it goes back to float32, or fails when the program runs. So every layout here is pinned.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array

from leafjax.models.compiling import stored

# With a shorter side, or fewer rows to share the kernel, rounding and transposing take longer than they save.
_LEAST_SIDE, _LEAST_ROWS = 64, 256


def worth_rounding(rows: int, width_in: int, width: int) -> bool:
    return rows >= _LEAST_ROWS and min(width_in, width) >= _LEAST_SIDE


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def rounded_product(as_rows: Callable[[Array], Array], x: Array, kernel: Array) -> Array:
    """`as_rows(x) @ kernel`, where `as_rows` only copies. It is given `x` already rounded: half the bytes."""
    return _forward(as_rows, x, kernel)[0]


def _rounded(x: Array) -> Array:
    return stored(x.astype(jnp.bfloat16))


def _pinned(matrix: Array) -> Array:
    return stored(with_layout_constraint(matrix, Layout((0, 1))))


def _product(left: Array, right: Array) -> Array:
    return _pinned(jnp.dot(_pinned(left), _pinned(right), preferred_element_type=jnp.float32))


def _forward(as_rows: Callable[[Array], Array], x: Array, kernel: Array) -> tuple[Array, tuple]:
    rows, kernel = as_rows(_rounded(x)), _rounded(kernel)
    return _product(rows, kernel), (jax.vjp(as_rows, x)[1], rows, kernel)


def _backward(_: Callable[[Array], Array], saved: tuple, dy: Array) -> tuple[Array, Array]:
    from_rows, rows, kernel = saved
    dy = _rounded(dy)
    # The narrower operand is the one to transpose.
    dkernel = _product(rows.T, dy) if rows.shape[1] <= dy.shape[1] else _product(dy.T, rows).T
    return from_rows(_product(dy, kernel.T))[0], dkernel


rounded_product.defvjp(_forward, _backward)
