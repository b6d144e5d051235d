"""Photos in a zip. They are read where they lie, so no name in it can lead to a file being written."""

import threading
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from leafjax.data.decoding import UnreadablePhoto
from leafjax.data.folders import has_photo_suffix, is_junk, starts_like_a_photo
from leafjax.data.index import MAX_FILE_BYTES, Content, file_stamp
from leafjax.errors import LeafjaxError

MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 100  # photos hardly compress, so more than this is a zip bomb
_ALWAYS_ALLOWED_BYTES = 10**9
_ENCRYPTED, _UTF8 = 0x1, 0x800
DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


def zipped_photos(file: Path) -> dict[str, Content]:
    """The photos in a zip by their paths, without the junk that `find_photos` skips."""
    stamp = file_stamp(file)
    try:
        archive = ZipFile(file)
    except DAMAGE as error:
        raise LeafjaxError(f"{file} is not a whole zip ({error}). Download or make it again.") from error
    if len(archive.infolist()) > MAX_MEMBERS:
        raise LeafjaxError(f"{file} holds more than the limit of {MAX_MEMBERS:,} files.")
    lock = threading.Lock()

    def read(member: ZipInfo, count: int) -> bytes:
        try:
            with lock, archive.open(member) as stream:
                return stream.read(count)
        except DAMAGE as error:
            raise UnreadablePhoto(member.filename, f"the zip is damaged here ({error})") from error

    def is_photo(path: str, member: ZipInfo) -> bool:
        if member.flag_bits & _ENCRYPTED:
            raise LeafjaxError(f"{file} needs a password. Unpack it, and give the folder.")
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # zipfile puts no bound on the others
            raise LeafjaxError(f"{file} is not compressed with Deflate. Unpack it, and give the folder.")
        with suppress(UnreadablePhoto):
            return has_photo_suffix(path) or starts_like_a_photo(read(member, 12))
        return False

    members = {path: m for m in archive.infolist() if (path := member_path(m)) and is_photo(path, m)}
    _check_size(file, members)
    return {
        path: Content(
            partial(read, member, member.file_size), partial("{} {}".format, stamp, member.header_offset)
        )
        for path, member in sorted(members.items())
    }


def member_path(member: ZipInfo) -> str:
    """A file's path as it would be unpacked, or "" for a folder, for junk and for a path that climbs out."""
    name = member.filename
    if not member.flag_bits & _UTF8:
        with suppress(UnicodeError):  # macOS and `zip` write UTF-8 without saying so
            name = name.encode("cp437").decode()
    name = name.replace("\\", "/")
    parts = [part for part in name.split("/") if part not in ("", ".")]
    return "" if name.endswith("/") or any(map(is_junk, parts)) else "/".join(parts)


def _check_size(file: Path, members: dict[str, ZipInfo]) -> None:
    for path, member in members.items():
        if member.file_size > MAX_FILE_BYTES:
            raise LeafjaxError(
                f"{path} in {file} is over the limit of {MAX_FILE_BYTES // 10**6} MB for a photo."
            )
    total = sum(member.file_size for member in members.values())
    if total > max(_ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * file.stat().st_size):
        raise LeafjaxError(
            f"{file} unpacks to {total / 1e9:.1f} GB, over the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it and give the folder."
        )
