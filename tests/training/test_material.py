"""Mixed sources, and runs that go on from an earlier one."""

import shutil
import uuid

import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.files import read_records, write_csv
from leafjax.models.weights import weights_of
from leafjax.training.material import gather
from leafjax.training.start import starting_model

OLD = ("Tomato___Late_blight", "Tomato___Tomato_mosaic_virus", "Tomato___healthy")


@pytest.fixture(scope="module")
def mine(tmp_path_factory, write_leaves):
    """Another spelling of an old class, and a new class that sorts before them all."""
    return write_leaves(
        tmp_path_factory.mktemp("mine"), {"Tomato leaf late blight": 2, "Rust": 4}, 10, first=100
    )


def test_classes_are_matched_by_name_and_each_source_keeps_its_split(tiny, leaves, mine):
    alone = gather(tiny({"data.source": leaves}))
    mixed = gather(tiny({"data.source": leaves, "data.mix": {str(mine): 2}}))
    dataset = mixed.dataset
    assert dataset.classes == (*OLD, "Rust")
    assert np.bincount(dataset.labels).tolist() == [30, 20, 20, 10]
    assert mixed.subsets[:60].tolist() == alone.subsets.tolist()
    assert dataset.paths[60] == f"{mine}/Rust/leaf100.png"
    np.testing.assert_array_equal(dataset.pixels[60:], gather(tiny({"data.source": mine})).dataset.pixels)


def test_the_class_map_pairs_other_names(tiny, leaves, mine):
    config = tiny({"data.source": leaves, "data.mix": {str(mine): 1}, "data.class_map": "Rust=healthy"})
    assert np.bincount(gather(config).dataset.labels).tolist() == [30, 20, 30]


def test_one_new_class_can_be_mixed_in(tiny, leaves, mine):
    config = tiny({"data.source": mine, "data.classes": "Rust"})
    with pytest.raises(leafjax.LeafjaxError, match="one class, 'Rust'"):
        gather(config)
    config.data.mix = ((str(leaves), 1.0),)
    assert gather(config).dataset.classes == ("Rust", *OLD)


def test_a_photo_in_two_sources_is_never_both_learnt_and_scored(tiny, leaves, tmp_path):
    shutil.copytree(leaves, tmp_path / "again")
    for photo in tmp_path.glob("again/*/leaf1?.png"):
        photo.rename(photo.with_name(f"a{photo.name}"))  # so that the copy is split otherwise
    mixed = gather(tiny({"data.source": leaves, "data.mix": {str(tmp_path / "again"): 1}}))
    digests = np.array(mixed.dataset.digests)
    assert mixed.left_out > 0
    assert not set(digests[mixed.subsets == "test"]) & set(
        digests[np.isin(mixed.subsets, ("train", "validation"))]
    )


def test_a_run_starts_with_the_earlier_models_weights_and_classes(tiny, finished_run, mine):
    config = tiny({"data.source": mine, "model.weights": finished_run})
    material = gather(config)
    model = starting_model(config, material.dataset, material.subsets, material.earlier)
    assert model.classes == (*OLD, "Rust")
    old, new = weights_of(leafjax.load(finished_run).network), weights_of(model.network)
    for name, tensor in old.items():
        np.testing.assert_array_equal(new[name][..., : tensor.shape[-1]], tensor)


def test_what_the_earlier_run_learnt_is_not_scored(tiny, finished_run, leaves):
    before = [row["subset"] for row in read_records(finished_run / "split.csv")]
    same = gather(tiny({"data.source": leaves, "model.weights": finished_run}))
    assert (same.subsets.tolist(), same.left_out) == (before, 0)
    other = gather(tiny({"data.source": leaves, "model.weights": finished_run, "data.split_seed": 1}))
    assert other.left_out > 0
    assert {was for was, now in zip(before, other.subsets, strict=True) if now == "test"} == {"test"}
    assert "train" not in {was for was, now in zip(before, other.subsets, strict=True) if now == "validation"}


def test_another_network_is_refused(tiny, finished_run, leaves):
    with pytest.raises(leafjax.LeafjaxError, match=r"model\.name is 'tiny' in .* but 'resnet18' here"):
        gather(tiny({"data.source": leaves, "model.weights": finished_run, "model.name": "resnet18"}))


def test_going_on_with_mixed_sources_and_scenes(tiny, finished_run, leaves, mine, tmp_path):
    changes = {"model.weights": finished_run, "data.mix": {str(leaves): 1}, "model.crops": 0.7}
    config = tiny({"data.source": mine, "augmentation.method": "scenes", "augmentation.layers": 1} | changes)
    results = leafjax.train(config, tmp_path)
    assert {name: scores["photos"] for name, scores in results["sources"].items()} == {
        str(mine): 4,
        str(leaves): 12,
    }
    # Photos of either run are left out, and the saved model's crops are those of the run's own scoring.
    again = leafjax.evaluate(tmp_path, leaves)
    assert (again["left_out"], again["confusion"]) == (48, results["sources"][str(leaves)]["confusion"])
    row = read_records(tmp_path / "predictions.csv")[0]
    (prediction,) = leafjax.load(tmp_path).predict(mine / row["path"])
    assert prediction.confidence == pytest.approx(float(row["confidence"]), abs=1e-4)


def test_turned_copies_of_learnt_photos_are_not_scored(finished_run, leaves, tmp_path):
    for row in read_records(finished_run / "split.csv"):
        (tmp_path / row["class"]).mkdir(exist_ok=True)
        Image.open(leaves / row["path"]).rotate(90).save(tmp_path / row["path"])
    scores = leafjax.evaluate(finished_run, tmp_path)
    assert (scores["photos"], scores["left_out"]) == (12, 48)


def test_the_class_map_renames_and_leaves_out_classes_of_the_first_source_too(tiny, leaves, mine):
    mixed = {"data.source": mine, "data.mix": {str(leaves): 1}}
    assert np.bincount(gather(tiny(mixed | {"data.class_map": "Rust=healthy"})).dataset.labels).tolist() == [
        30,
        30,
        20,
    ]
    assert gather(tiny(mixed | {"data.class_map": "Rust="})).dataset.classes == (
        "Tomato leaf late blight",
        *OLD[1:],
    )


@pytest.mark.parametrize("count", [1, 2])
def test_a_mixed_class_too_small_to_split_is_trained_on(count, tiny, leaves, write_leaves, tmp_path):
    write_leaves(tmp_path, {"Rust": 4}, count, first=200)
    mixed = gather(tiny({"data.source": leaves, "data.mix": {str(tmp_path): 1}}))
    assert "train" in mixed.subsets[mixed.sources == 1]


def test_a_sources_own_test_photos_still_count_when_going_on(tiny, write_leaves, tmp_path):
    write_leaves(tmp_path / "all", {"blight": 2, "healthy": 1}, 40)
    for place, photo in enumerate(sorted(tmp_path.glob("all/*/*.png"))):
        number = int(photo.stem.removeprefix("leaf"))
        folder = tmp_path / "own" / ("test" if number % 4 == 0 else "train") / photo.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        photo.rename(folder / f"{uuid.UUID(int=place)}___RS_HL {number}.png")  # blocks of captures
    config = tiny({"data.source": tmp_path / "own", "data.fractions": (0.8, 0, 0.2), "data.max_per_class": 0})
    first = gather(config)
    assert "test photos share a group" in first.description
    starting_model(config, first.dataset, first.subsets).save(tmp_path / "model")
    config.model.weights = str(tmp_path / "model")
    assert gather(config).subsets.tolist() == first.subsets.tolist()


def test_an_outside_set_that_would_all_be_learnt_is_refused_at_once(
    tiny, leaves, finished_run, mine, tmp_path
):
    rows = [row for row in read_records(finished_run / "split.csv") if row["subset"] == "train"]
    write_csv(
        tmp_path / "seen.csv", ("path", "class"), [(leaves / row["path"], row["class"]) for row in rows]
    )
    with pytest.raises(leafjax.LeafjaxError, match="would learn from all"):
        leafjax.train(
            tiny({"data.source": leaves, "data.outside": str(tmp_path / "seen.csv")}), tmp_path / "run"
        )
    assert not (tmp_path / "run").exists()


def test_a_sweep_can_mix_sources_and_go_on_from_a_run(tiny, finished_run, leaves, mine, tmp_path):
    config = tiny({"data.source": mine, "data.mix": {str(leaves): 1}, "model.weights": finished_run})
    experiment = leafjax.Experiment(config=config, axes={"optimizer.learning_rate": (0.01,)}, seeds=1)
    assert not leafjax.sweep(experiment, tmp_path).failures
    assert len(list(tmp_path.glob("runs/*/*/model"))) == 1
    with pytest.raises(leafjax.LeafjaxError, match="not the same"):
        leafjax.sweep(experiment, tmp_path, {"data.class_map": "Rust=healthy"})
