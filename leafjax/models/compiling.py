"""How networks are compiled and run: which forms the layers take, the order of work, and XLA's options."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, TypeVar

import jax

from leafjax.threads import in_order

Arrays = TypeVar("Arrays")

BFLOAT16_FLAGS = {"avx512_bf16", "amx_bf16"}

# A jax context rather than a plain variable, so that `jit` traces again when it changes.
_plain = jax.make_user_context(False)


def plain_forms() -> AbstractContextManager[None]:
    """Within this, layers use XLA's own convolution and pooling, as they do on accelerators.

    For export, and for forward-mode differentiation, which the CPU's hand-written gradients do not allow.
    """
    return _plain(True)


def cpu_forms() -> bool:
    """Whether layers take the forms that are written for the CPU."""
    return jax.default_backend() == "cpu" and not _plain.value


def stored(arrays: Arrays) -> Arrays:
    """Have these written to memory once. On the CPU, XLA would rather work them out anew for each reader."""
    return jax.lax.optimization_barrier(arrays) if cpu_forms() else arrays


def reshaped(x: jax.Array, *shape: int) -> jax.Array:
    """A reshape kept out of the loops on either side, where its divisions would stop vectorisation."""
    return stored(stored(x).reshape(shape))


def after(x: jax.Array, arrays: Iterable[jax.Array]) -> jax.Array:
    """`x`, but not before these arrays, which must be finite. XLA orders work by its data alone."""
    return stored(x + 0 * sum(array.ravel()[0] for array in arrays)) if cpu_forms() else x


def side_by_side(call: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    """`map` of a compiled program, with its results on the host.

    A lone CPU device gets two batches at once. One program leaves cores idle between its many short operations.
    """

    def fetched(batch: Any) -> Any:
        return jax.device_get(call(batch))

    if cpu_forms() and jax.device_count() == 1:
        return in_order(fetched, batches, threads=2)
    return map(fetched, batches)


def compiler_options() -> dict[str, str | bool | int]:
    """For `jax.jit(..., compiler_options=...)`, which only an outermost `jit` accepts."""
    if jax.default_backend() != "cpu":
        return {}
    # This pass drops barriers before fusion, which would undo `stored`.
    options: dict[str, str | bool | int] = {"xla_disable_hlo_passes": "cse_barrier_expander"}
    flags = processor_flags()
    if flags & BFLOAT16_FLAGS:
        # XLA's 256 suits the first AVX-512 processors, which slow their clocks for whole registers.
        options["xla_cpu_prefer_vector_width"] = 512
    elif "avx2" in flags:
        # Leave YNNPACK only the sums. Eigen's products keep the threads busier, but have no bfloat16.
        options["xla_cpu_experimental_ynn_fusion_type"] = "LIBRARY_FUSION_TYPE_REDUCE"
    return options


def processor_flags() -> set[str]:
    """The instruction sets that Linux lists, among other words; nothing on other systems."""
    try:
        return set(Path("/proc/cpuinfo").read_text().split())
    except OSError:
        return set()
