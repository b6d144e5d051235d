import json
import os
import platform
import subprocess
import sys

import pytest

with_glibc = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="about glibc's allocator")
COMPILE = "import jax; jax.jit(lambda x: x + 1)(1.0)"
FAULTS_IN_A_SECOND_ALLOCATION = """
import resource
bytearray(10**8)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
bytearray(10**8)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
# Six blocks, of which only one is in use at a time, each at a new place in the heap.
WANDERING_BLOCK = """
import ctypes, time
from leafjax.cli import process
process._SPARE_BYTES = 20 * 10**6
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
blocks = [ctypes.c_void_p(libc.malloc(size)) for n in range(6) for size in (30 * 10**6, 10**7)][::2]
for block in blocks:
    ctypes.memset(block, 1, 30 * 10**6)
    time.sleep(0.2)
    libc.free(block)
print(process._private_bytes())
"""
# A block of a training step's size, which takes turns between two places in the heap.
BLOCK_TO_AND_FRO = """
import ctypes, resource, time
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
size = 400 * 10**6
blocks = [ctypes.c_void_p(libc.malloc(n)) for n in (size, 10**7, size, 10**7)][::2]
for block in blocks:
    ctypes.memset(block, 1, size)
    time.sleep(0.2)
    libc.free(block)
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for block in [libc.malloc(size), libc.malloc(size)]:
    ctypes.memset(block, 1, size)
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.fixture
def prepared(tmp_path):
    """Run code in a new process that has been prepared, and give what it prints."""

    def run(code, **settings):
        ours = ("JAX_COMP", "JAX_PERSIST", "MALLOC_", "GLIBC_", "TF_CPP")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        script = f"from leafjax.cli.process import prepare_process\nprepare_process()\n{code}"
        result = subprocess.run(
            [sys.executable, "-c", script],
            env=environment | {"LEAFJAX_CACHE": str(tmp_path)} | settings,
            capture_output=True,
            text=True,
        )
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_a_program_cut_short_by_a_kill_is_compiled_again(prepared, tmp_path):
    prepared(COMPILE)
    (program,) = (tmp_path / "compiled").glob("*-cache")
    program.write_bytes(program.read_bytes()[:100])
    next((tmp_path / "compiled").glob("*-atime")).unlink()
    prepared(COMPILE)
    assert program.stat().st_size > 100


def test_the_users_settings_win_and_jax_is_not_imported(prepared, tmp_path):
    settings = {"JAX_COMPILATION_CACHE_DIR": "elsewhere", "TF_CPP_MIN_LOG_LEVEL": "0"}
    code = "import json, os, sys; assert 'jax' not in sys.modules; print(json.dumps(dict(os.environ)))"
    assert json.loads(prepared(code, **settings)).items() >= settings.items()
    assert not (tmp_path / "compiled").exists()


def test_a_cache_that_cannot_be_made_is_done_without(prepared, tmp_path):
    (tmp_path / "compiled").touch()
    assert prepared("import os; print('JAX_COMPILATION_CACHE_DIR' in os.environ)") == "False\n"


@with_glibc
def test_freed_memory_is_kept_unless_the_user_says_otherwise(prepared):
    kept = int(prepared(FAULTS_IN_A_SECOND_ALLOCATION))
    assert kept < 20 < int(prepared(FAULTS_IN_A_SECOND_ALLOCATION, MALLOC_MMAP_MAX_="65536"))


@with_glibc
def test_holes_in_the_heap_do_not_pile_up(prepared):
    assert int(prepared(WANDERING_BLOCK)) < 150 * 10**6


@with_glibc
def test_scratch_memory_that_moves_is_not_faulted_in_again(prepared):
    assert int(prepared(BLOCK_TO_AND_FRO)) < 100
