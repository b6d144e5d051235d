"""Mixed sources, and runs that go on from an earlier one."""

import shutil

import numpy as np
import pytest

import leafjax
from leafjax.files import read_records
from leafjax.models.create import weights_of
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
