import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from leafjax.cache import cached


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path))


def fill(folder):
    (folder / "content").write_bytes(bytes(1000))


def test_an_entry_is_built_once_and_keeps_its_cost():
    built = []
    with ThreadPoolExecutor(4) as pool:
        entries = list(
            pool.map(lambda _: cached("kind", 1, lambda folder: built.append(folder) or 7.0), range(4))
        )
    assert built == [entries[0].folder]
    assert {entry.seconds for entry in entries} == {7.0}


def test_a_failed_build_is_not_taken_for_a_whole_one():
    def fail(folder):
        (folder / "content").write_bytes(b"half")
        raise OSError

    with pytest.raises(OSError):
        cached("kind", 1, fail)
    assert (cached("kind", 1, fill).folder / "content").stat().st_size == 1000


def test_the_least_recently_used_entries_make_room(monkeypatch):
    monkeypatch.setenv("LEAFJAX_CACHE_GB", "2.5e-6")
    first, second = (cached("kind", key, fill, size=1000).folder for key in (1, 2))
    os.utime(first, (2000, 2000))
    os.utime(second, (1000, 1000))
    third = cached("kind", 3, fill, size=1000).folder
    assert [folder.exists() for folder in (first, second, third)] == [True, False, True]
