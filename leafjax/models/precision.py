"""The choice between float32 and bfloat16."""

import jax
from flax import nnx

from leafjax.errors import LeafjaxError
from leafjax.models.compiling import BFLOAT16_FLAGS, processor_flags


def resolve_precision(precision: str) -> str:
    """Turn "auto" into bfloat16 where the hardware has instructions for it, and into float32 elsewhere."""
    if precision == "auto":
        return "bfloat16" if _has_bfloat16(jax.local_devices()[0]) else "float32"
    if precision not in ("float32", "bfloat16"):
        raise LeafjaxError(f"precision must be auto, float32 or bfloat16, not {precision!r}.")
    return precision


def set_precision(network: nnx.Module, precision: str) -> None:
    """Set the precision of every convolution and matrix product. Parameters and statistics stay float32."""
    network.set_attributes(precision=resolve_precision(precision), raise_if_not_found=False)


def _has_bfloat16(device: jax.Device) -> bool:
    if device.platform == "cpu":
        return bool(BFLOAT16_FLAGS & processor_flags())
    if device.platform == "gpu":
        # NVIDIA's have it from 8.0 (Ampere) on. AMD's are named "gfx...".
        major = str(getattr(device, "compute_capability", "")).partition(".")[0]
        return major.isdigit() and int(major) >= 8
    return device.platform == "tpu"
