"""Process-wide settings, which the command makes for itself and importing the package never does."""

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from leafjax.cache import cache_cap, cache_folder

# mallopt's parameter and our value, under the name by which the environment sets the same thing.
_ALLOCATOR = {"arena_max": (-8, 1), "mmap_max": (-4, 0), "trim_threshold": (-1, -1)}
# Room for a step's scratch memory to move to and fro. With less, ResNet-18's is given back and faulted in again
# at every third step.
_SPARE_BYTES = 2**30
_COMPILED_CAP = 10**9


def prepare_process() -> None:
    """Call before importing jax. Whatever the user has set in the environment stays."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    _keep_freed_memory()
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with suppress(OSError):  # without a writable cache, programs are just compiled each time
            _keep_compiled_programs()


def _keep_freed_memory() -> None:
    """XLA allocates its scratch memory at each step. If the kernel took it back, it would be faulted in anew."""
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        return
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    ours = [
        setting
        for name, setting in _ALLOCATOR.items()
        if not {f"MALLOC_{name.upper()}", f"MALLOC_{name.upper()}_"} & os.environ.keys()
        and f"malloc.{name}" not in tunables
    ]
    for setting in ours:
        libc.mallopt(*setting)
    if ours:
        threading.Thread(target=_release_holes, args=(libc,), name="release-holes", daemon=True).start()


def _release_holes(libc: ctypes.CDLL) -> None:
    """Give freed memory back whenever the process outgrows the most that it has really needed.

    glibc often finds the last step's block a few bytes too small to align the next one's in, and takes
    another. Left alone, the holes add up to several times the scratch memory.
    """
    needed = 0
    with suppress(OSError):
        while True:
            time.sleep(0.05)
            if _private_bytes() > needed + _SPARE_BYTES:
                libc.malloc_trim(ctypes.c_size_t(0))
                needed = max(needed, _private_bytes())


def _private_bytes() -> int:
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_bytes().split())
    return (resident - shared) * os.sysconf("SC_PAGE_SIZE")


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
