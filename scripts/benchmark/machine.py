"""Say what the benchmark runs on. A process of its own, so that the driver never holds a GPU's memory."""

import json
import os
from importlib.metadata import version

import jax

from leafjax.models.precision import resolve_precision

gpu = jax.default_backend() == "gpu"
hardware = jax.devices()[0].device_kind if gpu else f"{os.cpu_count()} cores"
name = f"{hardware}; jax {version('jax')}; torch {version('torch')}"
print(json.dumps({"gpu": gpu, "bf16": resolve_precision("auto") == "bfloat16", "name": name}))
