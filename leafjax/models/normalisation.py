"""Batch statistics."""

import jax.numpy as jnp
from jaxtyping import Array


def batch_statistics(x: Array, rows: int | None) -> tuple[Array, Array]:
    real = None if rows is None else (jnp.arange(len(x)) < rows)[:, None, None, None]
    x = x.astype(jnp.float32)
    return x.mean((0, 1, 2), where=real), x.var((0, 1, 2), where=real)
