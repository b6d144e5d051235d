import io
import itertools

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photo():
    """Makes the bytes of a small photo that differs from every other one in the test."""
    seeds = itertools.count()

    def make(format="PNG", **options):
        file = io.BytesIO()
        pixels = np.random.default_rng(next(seeds)).integers(0, 256, (8, 8, 3), np.uint8)
        Image.fromarray(pixels).save(file, format, **options)
        return file.getvalue()

    return make


@pytest.fixture
def lay_out(tmp_path, photo):
    """Writes a folder from a list of photos' paths, or from a mapping of paths to bytes."""

    def write(files, folder="photos"):
        for name, content in (files if isinstance(files, dict) else dict.fromkeys(files)).items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(photo() if content is None else content)
        return tmp_path / folder

    return write
