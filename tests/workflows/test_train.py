import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

import leafjax
from leafjax.errors import LeafjaxError
from leafjax.files import read_records
from leafjax.models.weights import weights_of
from leafjax.runs.folder import RunFolder
from leafjax.training.material import gather
from leafjax.training.start import starting_model


def photos(run, *subsets):
    return [row for row in read_records(run / "split.csv") if row["subset"] in subsets]


def test_the_run_folder_holds_what_is_promised(finished_run):
    run = RunFolder(finished_run)
    assert {"format_version", "config", "versions", "devices", "data"} <= run.record().keys()
    assert list(read_records(run.split)[0]) == ["path", "class", "group", "subset"]
    assert [row["epoch"] for row in read_records(run.history)] == ["1", "2", "3"]
    assert {path.name for path in run.model.iterdir()} == {
        "model.json",
        "weights.safetensors",
        "reference.safetensors",
        "learnt.csv",
    }
    rows = read_records(run.predictions)
    assert [row["path"] for row in rows] == [row["path"] for row in photos(finished_run, "test")]
    actual, predicted = ([row[key] for row in rows] for key in ("class", "predicted"))
    assert run.results()["test"]["f1"] == pytest.approx(metrics.f1_score(actual, predicted, average="macro"))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_network_learns_to_tell_green_leaves_from_brown(precision, tiny, write_leaves, tmp_path):
    source = write_leaves(write_leaves(tmp_path / "data", {"green": 1}, 50), {"brown": 1}, 50, first=50)
    for path in source.glob("brown/*"):
        Image.fromarray(np.array(Image.open(path))[..., [1, 0, 2]]).save(path)
    recipe = {"train.min_epoch_steps": 30, "optimizer.schedule": "one_cycle", "augmentation.method": "crops"}
    # On a CPU, only products this large are rounded to bfloat16.
    wide = {"train.batch_size": 256, "model.hidden": (64, 64), "precision": precision}
    config = tiny({"data.source": source, "data.max_per_class": 0} | recipe | wide)
    assert leafjax.train(config, tmp_path / "run")["test"]["accuracy"] >= 0.95


def test_a_report_says_when_its_leaves_are_synthetic(finished_run, tiny, tmp_path):
    leafjax.train(tiny(), tmp_path)
    pages = [(run / "report.html").read_text(encoding="utf-8") for run in (tmp_path, finished_run)]
    assert ["leaves are synthetic" in page for page in pages] == [True, False]


@pytest.mark.parametrize(
    "overrides", [{"segmentation.method": "auto"}, {"segmentation.method": "paper", "model.freeze": "trunk"}]
)
def test_a_moved_model_predicts_what_the_run_scored(overrides, tiny, leaves, tmp_path):
    leafjax.train(tiny({"data.source": leaves} | overrides), tmp_path / "run")
    model = leafjax.load(shutil.move(tmp_path / "run/model", tmp_path / "elsewhere"))
    rows = read_records(tmp_path / "run/predictions.csv")
    for row, prediction in zip(rows, model.predict([leaves / row["path"] for row in rows]), strict=True):
        assert prediction.probabilities == pytest.approx(
            {name: float(row[name]) for name in model.classes}, abs=1e-5
        )


def test_the_test_photos_have_no_say_in_the_model(tiny, write_leaves, tmp_path):
    weights = []
    for name, tested in (("right", {"a": 1, "b": 2}), ("swapped", {"a": 2, "b": 1})):
        write_leaves(tmp_path / name / "train", {"a": 1, "b": 2}, 15)
        write_leaves(tmp_path / name / "test", tested, 4, first=100)
        config = tiny({"data.source": tmp_path / name, "train.keep": "best", "train.epochs": 4})
        results = leafjax.train(config, tmp_path / f"{name} run")
        weights.append((tmp_path / f"{name} run/model/weights.safetensors").read_bytes())
    assert weights[0] == weights[1]
    accuracies = [
        float(row["validation_accuracy"]) for row in read_records(tmp_path / "swapped run/history.csv")
    ]
    assert results["validation"]["accuracy"] == max(accuracies) == accuracies[results["kept_epoch"] - 1]


def test_a_run_from_python_warns_of_nothing(tiny, leaves, tmp_path, caplog):
    leafjax.train(tiny({"data.source": leaves}), tmp_path)
    assert [record.message for record in caplog.records if record.levelname != "INFO"] == []


def test_a_blend_moves_the_saved_trunk_back_and_leaves_the_head(leaves, finished_run, tmp_path):
    config = RunFolder(finished_run).saved_config()
    material = gather(config)
    first = weights_of(starting_model(config, material.dataset, material.subsets).network)
    config.train.blend = 0.25
    results = leafjax.train(config, tmp_path)
    plain, blended = (weights_of(leafjax.load(run).network) for run in (finished_run, tmp_path))
    assert any(not np.allclose(plain[name], blended[name]) for name in plain)
    for name, weight in blended.items():
        share = 0 if name.startswith("head/") else 0.25
        np.testing.assert_allclose(weight, (1 - share) * plain[name] + share * first[name], atol=1e-6)
    scored = read_records(tmp_path / "predictions.csv")
    again = leafjax.load(tmp_path).predict([leaves / row["path"] for row in scored])
    assert [float(row["confidence"]) for row in scored] == pytest.approx(
        [p.confidence for p in again], abs=1e-4
    )
    history = read_records(tmp_path / "history.csv")
    assert float(history[-1]["validation_accuracy"]) == results["validation"]["accuracy"]


@pytest.mark.parametrize("remedy", ["weights", "upsample"])
def test_a_remedy_for_imbalance_lifts_the_rare_class(remedy, tiny, write_leaves, tmp_path):
    source = write_leaves(write_leaves(tmp_path / "data", {"common": 1}, 45), {"rare": 1}, 5, first=50)
    base = {"data.source": source, "data.max_per_class": 0, "model.freeze": "trunk", "train.epochs": 30}
    base["data.fractions"] = (0.8, 0, 0.2)  # no validation photos, so no temperature changes the chances
    chances = []
    for imbalance in ("none", remedy):
        leafjax.train(tiny(base | {"train.imbalance": imbalance}), tmp_path / imbalance)
        chances.append(
            np.mean([float(row["rare"]) for row in read_records(tmp_path / imbalance / "predictions.csv")])
        )
    assert chances[0] < 0.2 and chances[1] > 0.35


def test_names_stay_text_and_bad_photos_are_listed(tiny, write_leaves, tmp_path):
    names = {"<img src=x>": 1, "=SUM(A1)": 2, "confidence": 3, "mildiou é $x^$ 葉": 4}
    source = write_leaves(tmp_path / "data", names, 10)
    (source / "confidence/empty.jpg").touch()
    leafjax.train(tiny({"data.source": source, "data.fractions": (0.5, 0, 0.5)}), tmp_path / "run")

    texts, pictures = [], []
    parser = HTMLParser()
    parser.handle_data = texts.append
    parser.handle_starttag = lambda tag, attributes: pictures.extend(
        value for key, value in attributes if key == "src"
    )
    parser.feed((tmp_path / "run/report.html").read_text(encoding="utf-8"))
    assert set(names) <= set(texts)
    assert len(pictures) > 1 and all(picture.startswith("data:image/") for picture in pictures)
    assert {row["class"] for row in read_records(tmp_path / "run/split.csv")} == set(names)
    assert [row["path"] for row in read_records(tmp_path / "run/unreadable.csv")] == ["confidence/empty.jpg"]


def test_a_data_folder_is_never_written_to(tiny, leaves):
    with pytest.raises(LeafjaxError, match="inside the data folder"):
        leafjax.train(tiny({"data.source": leaves}), leaves / "run")
    assert not (leaves / "run").exists()


def test_evaluation_leaves_out_what_the_model_has_learnt(finished_run, leaves):
    scores, tested = leafjax.evaluate(finished_run, leaves), RunFolder(finished_run).results()["test"]
    assert scores["left_out"] == len(photos(finished_run, "train", "validation"))
    assert {key: scores[key] for key in tested} == tested


def test_evaluation_matches_classes_by_name_and_leaves_out_a_learnt_leaf(
    finished_run, leaves, write_leaves, tmp_path
):
    write_leaves(tmp_path, {"Tomato leaf": 1, "Tomato leaf mosaic virus": 3}, 3, first=100)
    learnt = next(row["path"] for row in photos(finished_run, "train") if row["class"] == "Tomato___healthy")
    shutil.copy(leaves / learnt, tmp_path / "Tomato leaf/leaf100_flipLR.png")
    scores = leafjax.evaluate(finished_run, tmp_path)
    assert scores["left_out"] == 2
    assert [row["photos"] for row in scores["per_class"].values()] == [0, 3, 2]


def test_a_model_from_a_later_format_is_refused(finished_run, tmp_path):
    file = shutil.copytree(finished_run / "model", tmp_path / "model") / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(LeafjaxError, match="Upgrade leafjax"):
        leafjax.load(file.parent)
