import csv
import errno
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax.files import read_rows, replacing, write_csv


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("=+-@'\t\r\n,\" aé葉", max_size=5), min_size=2, max_size=4))
def test_text_is_no_formula_and_reads_back_unchanged(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    write_csv(path, cells, [cells])
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(cell.startswith(tuple("=+-@\t\r")) for row in csv.reader(file) for cell in row)
    assert read_rows(path) == [cells, cells]


def test_a_path_is_no_formula_either(tmp_path):
    write_csv(tmp_path / "paths.csv", ["path", "score"], [[Path("=a.jpg"), -1]])
    assert (tmp_path / "paths.csv").read_text().split() == ["path,score", "'=a.jpg,-1"]


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(OSError, match=r"wanted\.csv"), replacing(tmp_path / "wanted.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    with pytest.raises(PermissionError, match=r"wanted\.csv"), replacing(tmp_path / "wanted.csv") as scratch:
        raise OSError(errno.EACCES, "Permission denied", str(scratch))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
