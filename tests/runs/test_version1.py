"""`version1/` was written by the first release, from tests/tiny.py with `CLASSES`. Never write it again."""

import json
import shutil
from pathlib import Path

import pytest

import leafjax
from leafjax.cli.main import run
from leafjax.data.sources import list_source
from leafjax.files import read_json, read_records
from leafjax.training.trainer import Trainer

CLASSES = {"data.classes": "*healthy,*Late*,*mosaic*"}


@pytest.fixture
def old(tiny, tmp_path):
    tiny()  # registers the network
    return shutil.copytree(Path(__file__).with_name("version1"), tmp_path / "run")


def test_it_predicts_what_it_recorded_and_says_what_it_cannot_tell(old, caplog):
    assert read_json(old / "model/model.json")["format_version"] == 1
    rows, photos = (
        read_records(old / "predictions.csv"),
        {item.path: item for item in list_source("synthetic")},
    )
    model = leafjax.load(old)
    predictions = model.predict([photos[row["path"]].content.read() for row in rows])
    for row, prediction in zip(rows, predictions, strict=True):
        assert prediction.probabilities == pytest.approx({n: float(row[n]) for n in model.classes}, abs=1e-4)
        assert prediction.reason in ("", "too close to call")
    assert "not calibrated" in caplog.text


def test_it_is_evaluated_and_reported(old):
    scores = leafjax.evaluate(old, "synthetic", classes=CLASSES["data.classes"])
    assert scores["left_out"] == len(read_records(old / "model/learnt.csv"))
    assert run(["report", str(old)]) == 0
    assert "its confidence is not calibrated" in (old / "report.html").read_text(encoding="utf-8")


def test_its_command_leaves_it_as_it_is_or_extends_it(old, tiny, tiny_file, caplog, capsys):
    saved = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    flags = [f"--config={tiny_file}", f"--config.data.classes={CLASSES['data.classes']}", f"--workdir={old}"]
    assert run(["train", *flags]) == 0
    assert f"accuracy {read_json(old / 'metrics.json')['test']['accuracy']:.2%}" in capsys.readouterr().out
    assert saved == {path: path.read_bytes() for path in saved}
    with caplog.at_level("INFO", "leafjax"):
        leafjax.train(tiny(CLASSES | {"train.epochs": 3}), old)
    assert "Resuming at step 6 of 9" in caplog.text
    assert leafjax.load(old).reference is not None


def test_without_its_metrics_it_is_calibrated_but_not_trained_again(old, tiny, monkeypatch):
    weights = (old / "model/weights.safetensors").read_bytes()
    (old / "metrics.json").unlink()
    monkeypatch.delattr(Trainer, "train")
    leafjax.train(tiny(CLASSES), old)
    assert leafjax.load(old).temperature != 1
    assert (old / "model/weights.safetensors").read_bytes() == weights


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"resize_rule": "crop"}, "resize_rule 'crop'"),
        ({"segmentation": "auto", "mask_version": 2}, "mask_version 2"),
    ],
)
def test_preprocessing_that_this_code_lacks_is_refused(change, message, old):
    record = read_json(old / "model/model.json")
    record["preprocessing"] |= change
    (old / "model/model.json").write_text(json.dumps(record))
    with pytest.raises(leafjax.LeafjaxError, match=message):
        leafjax.load(old)
