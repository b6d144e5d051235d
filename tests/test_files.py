import csv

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


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(OSError), replacing(path) as scratch:
        scratch.write_text("half")
        raise OSError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
