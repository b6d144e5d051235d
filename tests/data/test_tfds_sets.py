import io
import sys

import numpy as np
import pytest
import tensorflow_datasets as tfds

from leafjax.data.dataset import load_dataset
from leafjax.data.decoding import network_input
from leafjax.errors import LeafjaxError


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    """Writes a prepared data set from split -> examples."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))

    def write(splits, **more_features):
        folder = tmp_path / "leaves/1.0.0"
        folder.mkdir(parents=True)
        features = {
            "image": tfds.features.Image(),
            "label": tfds.features.ClassLabel(names=["sick", "healthy"]),
        }
        identity = tfds.core.DatasetIdentity("leaves", tfds.core.Version("1.0.0"), str(folder), __name__)
        info = tfds.core.DatasetInfo(
            builder=identity, features=tfds.features.FeaturesDict(features | more_features)
        )
        writer = tfds.core.SequentialWriter(info, max_examples_per_shard=2, file_format="array_record")
        writer.initialize_splits(list(splits))
        writer.add_examples(splits)
        writer.close_all()
        return folder

    return write


def test_splits_file_names_and_pixels_are_kept(prepare, photo):
    photos = [photo("JPEG"), photo(), photo(), photo()]
    examples = [
        {"image": io.BytesIO(content), "label": label, "image/filename": name}
        for content, label, name in zip(
            photos, [1, 0, 0, 0], ["é.jpg", "1.png", "1_flipLR.png", "2.png"], strict=True
        )
    ]
    prepare({"train": examples[:3], "test": examples[3:]}, **{"image/filename": tfds.features.Text()})
    dataset = load_dataset("tfds:leaves", 8)
    assert dataset.paths == [
        "test/sick/2.png",
        "train/healthy/é.jpg",
        "train/sick/1.png",
        "train/sick/1_flipLR.png",
    ]
    assert (dataset.classes, dataset.labels.tolist()) == (("healthy", "sick"), [1, 0, 1, 1])
    assert dataset.given_subsets == ["test", "train", "train", "train"]
    assert dataset.groups[2] == dataset.groups[3]
    np.testing.assert_array_equal(dataset.pixels, [network_input(photos[i], 8) for i in (3, 0, 1, 2)])
    assert "tensorflow" not in sys.modules


def test_photos_without_names_are_numbered_and_those_without_labels_left_out(prepare, photo):
    prepare({"train": [{"image": io.BytesIO(photo()), "label": label} for label in (0, -1, 1)]})
    assert load_dataset("tfds:leaves:1.0.0", 8).paths == ["train/healthy/0000002", "train/sick/0000000"]


@pytest.mark.parametrize("name", ["plant_village", "nonesuch"])
def test_a_set_that_is_not_prepared_says_how_to_prepare_it(prepare, name):
    with pytest.raises(LeafjaxError, match=f"tfds build {name} --file_format=array_record"):
        load_dataset(f"tfds:{name}", 8)


def test_tfrecords_and_damaged_shards_are_refused(prepare, photo):
    folder = prepare({"train": [{"image": io.BytesIO(photo()), "label": 0}]})
    next(folder.glob("*.array_record*")).write_bytes(b"cut short")
    with pytest.raises(LeafjaxError, match="cannot read the train split"):
        load_dataset("tfds:leaves", 8)
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace("array_record", "tfrecord"))
    with pytest.raises(LeafjaxError, match="not in the ArrayRecord format"):
        load_dataset("tfds:leaves", 8)
