"""Downloading PlantVillage's tomato photos, an eighth of its author's zip, with range requests."""

import io
import os
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile, ZipInfo

import requests
from filelock import FileLock

from leafjax.cache import cache_folder
from leafjax.data.archives import DAMAGE, member_path
from leafjax.data.folders import has_photo_suffix, photo_names
from leafjax.errors import LeafjaxError
from leafjax.files import read_json, write_json
from leafjax.progress import log, progress_bar

_ZIP = "datasets/mohanty/PlantVillage/resolve/main/data.zip"
_TOMATO = re.compile(r"(?:^|/)color/(Tomato___[^/:]+/[^/:]+)$")
_REQUEST_BYTES = 16_000_000
_GAP_BYTES = 50_000  # fetching this much that is unwanted is quicker than another request
_WAITS = (0, 1, 4)  # seconds before each try
_REMEDY = (
    "The same command goes on from where it stopped. Or download PlantVillage yourself, and give its "
    "color folder with data.classes=('Tomato*',)."
)


def tomato_folder() -> Path:
    """The folder of tomato class folders, downloaded first unless every photo is there."""
    folder = cache_folder() / "plantvillage"
    record = folder / ".complete.json"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not (record.exists() and read_json(record) == _sizes(folder)):
            url = f"{(os.environ.get('HF_ENDPOINT') or 'https://huggingface.co').rstrip('/')}/{_ZIP}"
            try:
                _download(url, folder)
            except (_FetchError, *DAMAGE) as error:
                raise LeafjaxError(f"cannot download {url}: {error}. {_REMEDY}") from error
            write_json(record, _sizes(folder))
    return folder


def _sizes(folder: Path) -> dict[str, int]:
    return {name: (folder / name).stat().st_size for name in photo_names(folder)}


def _download(url: str, folder: Path) -> None:
    with requests.Session() as session, _RemoteFile(session, url) as remote, ZipFile(remote) as archive:
        files = {
            member: folder / found[1]
            for member in archive.infolist()
            if (found := _TOMATO.search(member_path(member))) and has_photo_suffix(found[1])
        }
        if not files:
            raise _FetchError("it has no color/Tomato___* folders")
        missing = {member for member, file in files.items() if not _is_whole(file, member)}
        log.info("Downloading %s tomato photos to %s", f"{len(missing):,}", folder)
        with progress_bar("Downloading", len(files), done=len(files) - len(missing)) as bar:
            for start, end, members in _spans(archive.infolist(), missing, remote.size):
                remote.hold(start, end)
                for member in members:
                    files[member].parent.mkdir(exist_ok=True)
                    files[member].write_bytes(archive.read(member))  # which checks the CRC
                bar.update(len(members))


def _is_whole(file: Path, member: ZipInfo) -> bool:
    return file.is_file() and zlib.crc32(file.read_bytes()) == member.CRC


def _spans(
    members: list[ZipInfo], wanted: set[ZipInfo], size: int
) -> Iterator[tuple[int, int, list[ZipInfo]]]:
    """Byte ranges, each for one request, with the wanted members that lie in them."""
    members = sorted(members, key=lambda member: member.header_offset)
    start, end, span = 0, 0, list[ZipInfo]()
    for member, following in zip(members, [*(m.header_offset for m in members[1:]), size], strict=True):
        if member in wanted:
            if span and (member.header_offset - end > _GAP_BYTES or end - start >= _REQUEST_BYTES):
                yield start, end, span
                span = []
            start = start if span else member.header_offset
            # The zip's directory, which may be large, follows the last member.
            end = min(following, member.header_offset + member.compress_size + _GAP_BYTES)
            span.append(member)
    if span:
        yield start, end, span


class _FetchError(Exception):
    """Not an OSError, which `zipfile` would hide behind "not a zip file"."""


class _RemoteFile(io.RawIOBase):
    """A file on a web server, as `zipfile` needs it. A read outside the range that it holds is a request."""

    def __init__(self, session: requests.Session, url: str):
        self._session, self._url = session, url
        self._position, self._start, self._held = 0, 0, b""
        self.size = 0
        self.hold(0, 1)  # the answer gives the size

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def read(self, count: int = -1) -> bytes:
        start = self._position
        end = self.size if count < 0 else min(self.size, start + count)
        if end <= start:
            return b""
        if start < self._start or end > self._start + len(self._held):
            self.hold(start, end)
        self._position = end
        return self._held[start - self._start : end - self._start]

    def hold(self, start: int, end: int) -> None:
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            raise _FetchError("HF_HUB_OFFLINE is set")
        for wait in _WAITS:
            time.sleep(wait)
            try:
                self._start, self._held = start, self._request(start, end)
                return
            except requests.RequestException as error:
                answered = isinstance(error, requests.HTTPError)
                cause = str(error) if answered else f"the connection failed ({type(error).__name__})"
        raise _FetchError(cause)

    def _request(self, start: int, end: int) -> bytes:
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        with self._session.get(self._url, headers=headers, stream=True, timeout=60) as answer:
            status = f"the server answered {answer.status_code} {answer.reason}"
            if answer.status_code == 429 or answer.status_code >= 500:  # worth another try
                raise requests.HTTPError(status)
            if not answer.ok:
                raise _FetchError(status)
            sent = re.fullmatch(rf"bytes {start}-{end - 1}/(\d+)", answer.headers.get("Content-Range", ""))
            if not sent:
                raise _FetchError("the server does not send parts of files")
            if len(answer.content) != end - start:
                raise requests.HTTPError("the answer was cut short")
            self.size = int(sent[1])
            return answer.content
