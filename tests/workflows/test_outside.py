import shutil

import pytest

import leafjax
from leafjax import Experiment, LeafjaxError
from leafjax.cli.main import run
from leafjax.files import read_records
from leafjax.reports.summary import run_summary
from leafjax.runs.folder import RunFolder
from leafjax.training.trainer import Trainer
from leafjax.workflows.outside import score_outside, unscored_outside


@pytest.fixture
def farm(write_leaves, tmp_path):
    """Of its seeds, 19 is also among `leaves`."""
    return write_leaves(tmp_path / "farm", {"Tomato leaf": 1, "tizón": 2, "weeds": 4}, 4, first=19)


@pytest.fixture
def outside(farm, leaves):
    return {"data.source": leaves, "data.outside": [farm], "data.class_map": "tizón=late blight,weeds="}


def test_a_run_shows_its_outside_scores(outside, farm, tiny, tmp_path):
    results = leafjax.train(tiny(outside), tmp_path / "run")
    scores = results["outside"]["farm"]
    alone = leafjax.evaluate(tmp_path / "run", farm, class_map=outside["data.class_map"])
    assert alone.items() <= scores.items() and results == RunFolder(tmp_path / "run").results()
    learnt = [row for row in read_records(tmp_path / "run/split.csv") if row["subset"] != "test"]
    left_out = sum(row["path"].endswith(("healthy/leaf19.png", "blight/leaf19.png")) for row in learnt)
    assert (scores["photos"], scores["left_out"]) == (8 - left_out, left_out) and left_out
    assert f"Outside set farm, on {8 - left_out} photos" in run_summary(results)
    assert "outside set farm" in (tmp_path / "run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "message"),
    [({"data.class_map": "weeds="}, "matches 'tizón'"), ({"data.outside": "nowhere"}, "does not exist")],
)
def test_a_bad_set_is_refused_before_a_sweep_starts(change, message, outside, tiny, tmp_path):
    with pytest.raises(LeafjaxError, match=f"data.outside.*{message}"):
        leafjax.train(tiny(outside | change), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    experiment = Experiment(config=tiny(outside | change), axes={"train.batch_size": (16,)})
    with pytest.raises(LeafjaxError, match=message):
        leafjax.sweep(experiment, tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


def test_a_set_is_scored_again_only_when_it_has_changed(finished_run, outside, farm, tiny, tmp_path):
    folder = RunFolder(shutil.copytree(finished_run, tmp_path / "run"))
    twin = shutil.copytree(farm, tmp_path / "north/farm")
    config = tiny(outside | {"data.outside": [farm, twin]})
    assert list(score_outside(folder, config)["outside"]) == [str(farm), str(twin)]
    assert not folder.report.exists() and not unscored_outside(folder, config)
    (twin / "tizón/leaf21.png").unlink()
    assert list(unscored_outside(folder, config)) == [str(twin)]


def test_a_finished_sweep_gains_a_set_without_training(outside, tiny, leaves, tmp_path, monkeypatch):
    monkeypatch.setattr("leafjax.workflows.train.write_run_report", lambda run: run.report.touch())
    monkeypatch.setattr("leafjax.reports.sweep.embedded_figure", lambda figure: "")
    axes, sweep = {"optimizer.learning_rate": (0.01, 0.03)}, tmp_path / "sweep"
    experiment = Experiment(config=tiny({"data.source": leaves}), axes=axes, seeds=1)
    leafjax.sweep(experiment, sweep)
    monkeypatch.delattr(Trainer, "train")
    text, failures = leafjax.sweep(experiment, sweep, outside)
    assert not failures and "Accuracy (%), outside set farm" in text
    scores = [
        RunFolder(path).results()["outside"]["farm"]["accuracy"]
        for path in sorted(sweep.glob("runs/*/seed=0"))
    ]
    for table in ("scores", "runs"):
        rows = read_records(sweep / f"tables/{table}.csv")
        assert [float(row["outside set farm: accuracy"]) for row in rows] == scores
    lab, farm = read_records(sweep / "tables/differences.csv")
    assert (lab["scored_on"], farm["scored_on"]) == ("test", "outside set farm")
    assert float(farm["difference"]) == pytest.approx(scores[1] - scores[0])


def test_leaked_test_photos_stand_apart_from_the_headline(tiny_file, write_leaves, tmp_path, capsys):
    classes = {"a": 1, "b": 2, "c": 3}
    write_leaves(tmp_path / "data/train", classes, 10)
    write_leaves(tmp_path / "data/test", classes, 4, first=9)
    folder = RunFolder(tmp_path / "run")
    assert (
        run(["train", f"--config={tiny_file}", f"--data={tmp_path / 'data'}", f"--workdir={folder.path}"])
        == 0
    )
    results = folder.results()
    assert (results["test"]["photos"], results["test_with_leaks"]["photos"]) == (9, 12)
    assert len(read_records(folder.predictions)) == 9
    assert "Test with leaks, on 12 photos" in capsys.readouterr().out
    assert "3 of its test photos are copies" in folder.report.read_text(encoding="utf-8")
