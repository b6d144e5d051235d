"""The results page is what the kept files say, and a study's folder becomes such a file."""

import pytest

from leafjax.files import read_json, read_records
from scripts.results import keeping
from scripts.results.page import PAGE, STUDIES, page


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m scripts.results`"


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_writes_where_it_is_read(name):
    assert STUDIES[name].endswith(f"--workdir=runs/{name}")


def test_a_runs_scores_are_kept(finished_run, tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "RESULTS", tmp_path)
    keeping.keep("tiny", finished_run)
    rows, results = read_records(tmp_path / "tiny.csv"), read_json(finished_run / "metrics.json")
    assert [row["scored_on"] for row in rows] == ["validation", "test"]
    for row in rows:
        scores = results[row["scored_on"]]
        kept = [float(row[key]) for key in ("photos", "accuracy", "accuracy_low", "accuracy_high")]
        expected = [scores["photos"], scores["accuracy"], *scores["intervals"]["accuracy"]]
        assert kept == pytest.approx(expected, rel=1e-4)
