import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from PIL import Image

import leafjax
from leafjax.data.synthetic import draw_leaf

TINY = str(Path(__file__).with_name("tiny.py"))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    """Tests never touch the user's cache, and compile each program once."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAFJAX_CACHE", str(tmp_path_factory.mktemp("cache")))
        if not jax.config.jax_compilation_cache_dir:
            jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
        yield


@pytest.fixture(scope="session")
def tiny_file():
    return TINY


@pytest.fixture(scope="session")
def tiny():
    """`tiny({"train.epochs": 1})` is the config of tests/tiny.py with those overrides."""
    return lambda overrides=None: leafjax.get_config(TINY, overrides)


@pytest.fixture(scope="session")
def write_leaves():
    """`write_leaves(folder, {class name: synthetic label}, count)` writes class folders of PNG files."""

    def write(folder, classes, count, first=0):
        for name, label in classes.items():
            (folder / name).mkdir(parents=True, exist_ok=True)
            for seed in range(first, first + count):
                Image.fromarray(draw_leaf(label, seed, 48)[0]).save(folder / name / f"leaf{seed}.png")
        return folder

    return write


@pytest.fixture(scope="session")
def leaves(tmp_path_factory, write_leaves):
    classes = {"Tomato___Late_blight": 2, "Tomato___Tomato_mosaic_virus": 3, "Tomato___healthy": 1}
    return write_leaves(tmp_path_factory.mktemp("leaves"), classes, 20)


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory, tiny, leaves):
    """A run of the tiny network on `leaves`. Copy it before changing it."""
    workdir = tmp_path_factory.mktemp("finished") / "run"
    leafjax.train(tiny({"data.source": leaves, "train.epochs": 3}), workdir)
    return workdir


@pytest.fixture(scope="session")
def start_command():
    """Start `leafjax ARGUMENTS` as a process of its own, on `devices` simulated CPU devices."""

    def start(*arguments, devices=1, **variables):
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)} | variables
        command = [sys.executable, "-m", "leafjax", *map(str, arguments)]
        return subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    return start
