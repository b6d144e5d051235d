import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from leafjax.data import pixel_cache
from leafjax.data.dataset import load_dataset
from leafjax.data.decoding import network_input
from leafjax.errors import LeafjaxError


@pytest.fixture
def folder(lay_out, photo):
    return lay_out({f"{name}/{n:02}.bmp": photo("BMP") for name in "ab" for n in range(20)})


@pytest.fixture
def decoded(monkeypatch):
    """The paths that get decoded."""
    paths, read = [], pixel_cache._read
    monkeypatch.setattr(pixel_cache, "_read", lambda item, size: paths.append(item.path) or read(item, size))
    return paths


def load(folder, size=8):
    dataset = load_dataset(str(folder), size)
    np.testing.assert_array_equal(
        dataset.pixels, [network_input(folder / path, size) for path in dataset.paths]
    )
    return dataset


def test_photos_are_decoded_once_into_a_read_only_map(folder, decoded):
    first, second = load(folder), load(folder)
    assert sorted(decoded) == first.paths
    assert isinstance(second.pixels, np.memmap)
    assert not second.pixels.flags.writeable
    assert second.seconds == first.seconds > 0


def test_the_size_is_in_the_pixel_key_but_not_the_fingerprint(folder):
    small, large = load(folder), load(folder, 12)
    assert small.fingerprint == large.fingerprint
    assert small.pixel_key != large.pixel_key


def test_an_edit_is_noticed_though_size_and_mtime_are_kept(folder, photo):
    before, file = load(folder), folder / "a/03.bmp"
    status = file.stat()
    file.write_bytes(photo("BMP"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file.stat().st_size == status.st_size
    after = load(folder)
    assert after.fingerprint != before.fingerprint
    assert after.pixel_key != before.pixel_key


def test_only_new_and_edited_photos_are_decoded_again(folder, photo, decoded):
    (folder / "a/01.bmp").write_bytes(b"")
    first = load(folder)
    decoded.clear()
    for name in ("a/03.bmp", "b/05new.bmp"):
        (folder / name).write_bytes(photo("BMP"))
    (folder / "a/10.bmp").unlink()
    second = load(folder)
    assert sorted(decoded) == ["a/01.bmp", "a/03.bmp", "b/05new.bmp"]
    assert (second.digests[-1], second.signatures[-1]) == (first.digests[-1], first.signatures[-1])


def test_added_relabelled_and_swapped_photos_are_noticed(folder, photo):
    seen = [load(folder).fingerprint]
    for old, new in [("a", "c"), ("b", "a"), ("c", "b")]:
        (folder / old).rename(folder / new)
    seen.append(load(folder).fingerprint)
    (folder / "a/new.png").write_bytes(photo())
    seen.append(load(folder).fingerprint)
    (folder / "a/new.png").rename(folder / "b/new.png")
    seen.append(load(folder).fingerprint)
    assert len(set(seen)) == 4


def test_up_to_five_per_cent_may_be_unreadable(folder, photo, caplog):
    (folder / "a/03.bmp").write_bytes(b"")
    scrambled = bytearray(photo())
    scrambled[43:60] = b"\xff" * 17
    (folder / "b/00.bmp").write_bytes(scrambled)
    dataset = load(folder)
    assert list(dataset.unreadable) == ["a/03.bmp", "b/00.bmp"]
    assert len(dataset.paths) == len(dataset.labels) == len(dataset.groups) == 38
    assert "a/03.bmp: the file is empty" in caplog.text
    (folder / "b/01.bmp").write_bytes(b"text")
    for _ in range(2):
        with pytest.raises(LeafjaxError, match=r"more than 5% of the 40 photos.*a/03.bmp.*b/01.bmp"):
            load(folder)


KILLED = """
import os, signal
from leafjax.data import pixel_cache
read_in_order = pixel_cache._read_in_order
def until_killed(items, size):
    for count, result in enumerate(read_in_order(items, size)):
        if count == 250:
            os.kill(os.getpid(), signal.SIGKILL)
        yield result
pixel_cache._read_in_order = until_killed
"""
DISK_FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (150_001, 150_001))"


@pytest.mark.parametrize(
    ("mishap", "status"), [(KILLED, -signal.SIGKILL), (DISK_FULL, 1)], ids=["kill", "disk"]
)
def test_caching_goes_on_from_where_it_stopped(lay_out, decoded, mishap, status):
    folder = lay_out({f"a/{n:03}.png": b"" if n == 5 else None for n in range(300)})
    code = f"{mishap}\nfrom leafjax.data.dataset import load_dataset\nload_dataset({str(folder)!r}, 16)"
    stopped = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert stopped.returncode == status
    assert status < 0 or "OSError" in stopped.stderr
    dataset = load(folder, 16)
    assert (len(dataset.paths), list(dataset.unreadable)) == (299, ["a/005.png"])
    assert 0 < len(decoded) < 250


def test_a_cache_file_that_was_cut_short_is_made_again(folder):
    os.truncate(load(folder).pixels.filename, 1000)
    assert len(load(folder).pixels) == 40
