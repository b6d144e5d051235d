"""Each measurement has a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

Figures = dict[str, float]


def timed_process(*arguments: object, **variables: str) -> tuple[str, Figures]:
    """Run Python to its end. Returns its output, its seconds, and its peak memory apart from mapped files."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | variables) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.05)
        seconds, output = time.perf_counter() - start, process.stdout.read()
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed.")
    return output, {"seconds": seconds, "memory": peak / 1e9}


def side(name: str, **task: object) -> Figures:
    with tempfile.TemporaryDirectory() as cache:
        task["started"] = time.time()
        output, process = timed_process(
            "-m", f"scripts.benchmark.{name}", json.dumps(task), LEAFJAX_CACHE=cache
        )
    return json.loads(output.splitlines()[-1]) | {"memory": process["memory"]}
