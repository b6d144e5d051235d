"""Which photos `segment` reads, and names for what it writes that overwrite nothing but its own earlier work.

Each picture it writes carries a mark of what it was made from. So a second run knows its own outputs from photos,
and gives each photo the name it had, even if the first run was interrupted.
"""

import io
import itertools
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from leafjax.cache import digest
from leafjax.data.folders import photo_names
from leafjax.errors import LeafjaxError
from leafjax.files import first_bytes, replacing

_MARK_KEY = "leafjax segment"
_HEAD_BYTES = 256  # the mark follows the PNG's header at once
_LONGEST_STEM = 230  # in bytes; file systems allow a name 255


class Input(NamedTuple):
    path: Path
    name: Path  # below the folder that was given


def find_inputs(paths: Iterable[Path]) -> list[Input]:
    """The given photos, and those in the given folders other than `segment`'s own pictures. Each comes once."""
    inputs: dict[str, Input] = {}
    for given in paths:
        found = [Input(given, Path(given.name))]
        if given.is_dir():
            found = [
                Input(given / name, Path(name)) for name in photo_names(given) if not _is_ours(given / name)
            ]
            if not found:
                raise LeafjaxError(f"no photos in {given}. Pictures that segment wrote do not count.")
        for photo in found:
            inputs.setdefault(os.path.abspath(photo.path), photo)  # noqa: PTH100 (a link keeps its own name)
    return list(inputs.values())


def _is_ours(path: Path, mark: str = "") -> bool:
    return path.suffix == ".png" and f"tEXt{_MARK_KEY}\0{mark}".encode() in first_bytes(path, _HEAD_BYTES)


def encode_png(picture: Image.Image, mark: str) -> bytes:
    file, info = io.BytesIO(), PngInfo()
    info.add_text(_MARK_KEY, mark)
    picture.save(file, "PNG", pnginfo=info, compress_level=1)
    return file.getvalue()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


class OutputFolder:
    """Hands out names in a folder. One that is taken, in any letter case, gets `~2`, `~3`... before its ending."""

    def __init__(self, folder: Path, inputs: Sequence[Input] = ()):
        if folder.exists() and not folder.is_dir():
            raise LeafjaxError(f"{folder} is a file; --out takes a folder.")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.taken = {_folded(self.folder / parent) for photo in inputs for parent in photo.name.parents}
        self.taken |= {_folded(Path(os.path.realpath(photo.path))) for photo in inputs}

    def mark(self, photo: Path) -> str:
        """Stays the same when the photos and their outputs move together."""
        return digest(os.path.relpath(os.path.realpath(photo), self.folder))

    def pictures(self, stem: Path, endings: Sequence[str], mark: str) -> list[Path]:
        return self._claim(stem, endings, lambda path: _is_ours(path, mark))

    def table(self, stem: str, header: Sequence[str]) -> Path:
        start = ",".join(header).encode()
        return self._claim(Path(stem), [".csv"], lambda path: first_bytes(path, len(start)) == start)[0]

    def _claim(self, stem: Path, endings: Sequence[str], ours: Callable[[Path], bool]) -> list[Path]:
        name = stem.name
        while len(os.fsencode(name)) > _LONGEST_STEM:
            name = name[:-1]
        for number in itertools.count(1):
            numbered = f"{name}~{number}" if number > 1 else name
            paths = [self.folder / stem.parent / (numbered + ending) for ending in endings]
            if all(
                _folded(path) not in self.taken and (not os.path.lexists(path) or ours(path))
                for path in paths
            ):
                break
        self.taken.update(map(_folded, paths))
        return paths


def _folded(path: Path) -> str:
    """Equal for names that macOS or Windows would take for one."""
    return unicodedata.normalize("NFD", str(path)).casefold()
