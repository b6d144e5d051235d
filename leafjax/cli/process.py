"""Process-wide settings, which the command makes for itself and importing the package never does."""

import ctypes
import os
import platform
from contextlib import suppress

from leafjax.cache import cache_cap, cache_folder

# mallopt's parameter and our value, under the name by which the environment sets the same thing.
_ALLOCATOR = {"arena_max": (-8, 1), "mmap_max": (-4, 0), "trim_threshold": (-1, -1)}
_COMPILED_CAP = 10**9


def prepare_process() -> None:
    """Call before importing jax. Whatever the user has set in the environment stays."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    _keep_freed_memory()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # without a writable cache, programs are just compiled each time
            _keep_compiled_programs()


def _keep_freed_memory() -> None:
    """XLA allocates its scratch memory at each step; given back to the kernel, it is faulted in anew each time."""
    if platform.system() != "Linux" or not hasattr(libc := ctypes.CDLL(None), "mallopt"):
        return
    for name, setting in _ALLOCATOR.items():
        variables = {f"MALLOC_{name.upper()}", f"MALLOC_{name.upper()}_"}
        if not variables & os.environ.keys() and f"malloc.{name}" not in os.environ.get("GLIBC_TUNABLES", ""):
            libc.mallopt(*setting)


def _keep_compiled_programs() -> None:
    folder = cache_folder() / "compiled"
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        return
    # A cap also makes jax lock the folder around each read and write.
    cap = os.environ.setdefault(
        "JAX_COMPILATION_CACHE_MAX_SIZE", str(max(0, min(_COMPILED_CAP, cache_cap() // 4)))
    )
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
    if cap != "-1":
        # jax writes a program, then its time stamp. One without a stamp was cut short by a kill; jax would
        # never replace it, and would fail on it at every later write.
        names = {path.name for path in folder.iterdir()}
        for name in names:
            if name.endswith("-cache") and name.removesuffix("cache") + "atime" not in names:
                (folder / name).unlink(missing_ok=True)
