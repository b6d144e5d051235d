"""A shard: one of several processes that share a sweep's folder, each on a device of its own."""

import os
import re
import shutil
import subprocess

from leafjax.errors import LeafjaxError

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise LeafjaxError(f"--shard must be I/N, with I from 0 to N - 1, such as 0/4, not {text!r}.")
    return int(found[1]), int(found[2])


def take_one_gpu(index: int, count: int) -> None:
    """Hide all but one of the GPUs that this process may use. Call before JAX starts: it takes memory on each."""
    if not (gpus := _visible_gpus()):
        return
    os.environ[_VISIBLE] = gpus[index % len(gpus)]
    if count > len(gpus):  # another shard may be on it
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _visible_gpus() -> list[str]:
    if _VISIBLE in os.environ:  # as Slurm or the user has left it
        return [name.strip() for name in os.environ[_VISIBLE].split(",") if name.strip()]
    if not (program := shutil.which("nvidia-smi")):
        return []
    answer = subprocess.run(
        [program, "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return [] if answer.returncode else answer.stdout.split()
