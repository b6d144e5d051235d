"""CSV manifests of `path,class[,group][,subset]`, as people and spreadsheets save them."""

import csv
import io
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from leafjax.data.folders import has_photo_suffix
from leafjax.data.index import Item, composed, file_content, subset_named
from leafjax.errors import LeafjaxError
from leafjax.files import unguard_cell

MAX_MANIFEST_BYTES = 200_000_000
# Each column's headings, the preferred one first.
_HEADINGS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image", "photo"),
    "class": ("class", "classname", "label"),
    "group": ("group", "groupid"),
    "subset": ("subset", "split"),
}
_TITLE_LINES = 50


def read_manifest(file: Path) -> list[Item]:
    """The photos that a manifest lists. Relative paths start from its own folder."""
    items: dict[str, Item] = {}
    spellings: dict[str, str] = {}
    for line, cells in _records(file):
        where = f"{file}, line {line}"
        for column in ("path", "class", "subset"):
            if cells.get(column) == "":
                raise LeafjaxError(f"{where}: the {column} is empty.")
        subset = cells.get("subset", "")
        if subset.lower() == "unused":  # so that a run's split.csv is a manifest
            continue
        if subset and not subset_named(subset):
            raise LeafjaxError(f"{where}: the subset is {subset!r}, not train, validation, test or unused.")
        path = posixpath.normpath(cells["path"].replace("\\", "/"))
        name, group = (
            cells.get(column, "").replace("\N{NO-BREAK SPACE}", " ") for column in ("class", "group")
        )
        if (other := spellings.setdefault(" ".join(name.casefold().split()), name)) != name:
            raise LeafjaxError(f"{where}: the class {name!r} is {other!r} further up. Spell it one way.")
        item = Item(path, name, file_content(_locate(file, path)), subset_named(subset), group)
        first = items.setdefault(path, item)
        if (first.name, first.subset, first.group) != (item.name, item.subset, item.group):
            raise LeafjaxError(f"{where}: {path} is listed further up with another class, group or subset.")
    if not items:
        raise LeafjaxError(f"{file} lists no photos.")
    if not any(os.path.lexists(_locate(file, path)) for path in items):
        raise LeafjaxError(
            f"none of the photos in {file} exists. The first would be {_locate(file, next(iter(items)))}, "
            "since relative paths start from the manifest's folder."
        )
    return list(items.values())


def _locate(manifest: Path, path: str) -> str:
    typed = str(manifest.parent / os.path.expanduser(path))  # noqa: PTH111 (Path's raises on a file named ~x)
    if path.isascii() or os.path.lexists(typed):
        return typed
    return str(manifest.parent / unicodedata.normalize("NFD", path))  # as a Mac may have named the file


def _records(file: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not blank, with its line number and its cells by column."""
    if file.stat().st_size > MAX_MANIFEST_BYTES:
        raise LeafjaxError(f"{file} is over the limit of {MAX_MANIFEST_BYTES // 10**6} MB for a manifest.")
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise LeafjaxError(f'{file} is not UTF-8 text. Save it as "CSV UTF-8".')
    lines = io.StringIO(text).readlines()
    start, delimiter, columns, header = _find_table(lines, file)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for row in reader:
            row = [_clean(cell) for cell in row]
            cells = {column: row[at] if at < len(row) else "" for column, at in columns.items()}
            if any(row[len(header) :]):
                raise csv.Error(f"there are more cells than columns. Quote any name with {delimiter!r} in it")
            if any("\n" in cell for cell in cells.values()):
                raise csv.Error("a cell runs over the end of the line, as when a quotation mark is left open")
            if any(row) and row != header:
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise LeafjaxError(f"{file}, line {line}: {error}.") from error


def _clean(cell: str) -> str:
    return composed(unguard_cell(cell.strip().strip("\ufeff\u200b")))


def _find_table(lines: list[str], file: Path) -> tuple[int, str, dict[str, int], list[str]]:
    """The first line of data, the delimiter, each column's place, and the header."""
    filled = [number for number, line in enumerate(lines) if line.strip(" ,;\t\n")]
    for number in filled[:_TITLE_LINES]:
        for delimiter in ",;\t|":
            row = [_clean(cell) for cell in next(csv.reader([lines[number][:10_000]], delimiter=delimiter))]
            headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in row]
            columns = {
                column: headings.index(found[0])
                for column, names in _HEADINGS.items()
                if (found := [name for name in names if name in headings])
            }
            if "path" in columns and "class" in columns:
                if twice := [row[at] for at in columns.values() if headings.count(headings[at]) > 1]:
                    raise LeafjaxError(f"{file}, line {number + 1}: two columns are headed {twice[0]!r}.")
                return number + 1, delimiter, columns, row
            if number == filled[0] and len(row) in (2, 3) and has_photo_suffix(row[0]):  # no header
                return number, delimiter, dict(zip(_HEADINGS, range(len(row)), strict=False)), [""] * len(row)
    raise LeafjaxError(f"{file} has no header with the columns path and class. Start it with: path,class")
