"""Several sums over the pixels of a batch, in one pass over memory."""

from collections.abc import Sequence
from operator import add

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# LLVM unrolls a sum of up to about this many terms, and only then vectorises it along the channels.
_RUNS = (8, 7, 10, 9, 6, 5, 4)


def channel_sums(
    terms: Sequence[Float[Array, "batch height width channels"]],
) -> list[Float[Array, " channels"]]:
    """Each term's sum over all but its last axis.

    XLA would write each term out and read it back. A single reduction with many operands is instead fused
    with the arithmetic that makes them; it adds a few rows, which leaves little for the ordinary sums.
    """
    shape = terms[0].shape
    for axis, run in ((axis, run) for axis in (1, 0) for run in _RUNS):
        if shape[axis] % run == 0:
            split = (*shape[:axis], -1, run, *shape[axis + 1 :])
            operands = tuple(term.reshape(split) for term in terms)
            zeros = tuple(jnp.zeros((), term.dtype) for term in terms)
            terms = jax.lax.reduce(operands, zeros, lambda a, b: tuple(map(add, a, b)), (axis + 1,))
            break
    return [term.sum((0, 1, 2)) for term in terms]
