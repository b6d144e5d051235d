"""The results page is what the kept files say, and a study's folder becomes such a file."""

import pytest

from leafjax.files import read_json, read_records
from scripts.results import keeping
from scripts.results.page import PAGE, STUDIES, of_arm, page, points


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m scripts.results`"


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_writes_where_it_is_read(name):
    assert STUDIES[name].endswith(f"--workdir=runs/{name}")


def test_an_arm_is_shown_with_its_own_difference(tmp_path, monkeypatch):
    monkeypatch.setattr("scripts.results.page.RESULTS", tmp_path)
    (tmp_path / "sweep.csv").write_text(
        "model.freeze,scored_on,difference,low,high,verdict\n"
        "stem,outside,0.02,-0.01,0.05,no detectable difference\n"
        "stem,test,-0.0001,-0.02,0.02,no detectable difference\n"
        "trunk,test,-0.1,-0.15,-0.05,lower\n"
    )
    arms = [{"model.freeze": name, "optimizer.learning_rate": "0.1"} for name in ("none", "stem", "trunk")]
    shown = [points(of_arm("sweep", arm, scored_on="test")) for arm in arms]
    assert shown == ["", "+0.0 (-2.0 to +2.0)", "**-10.0** (-15.0 to -5.0)"]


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
