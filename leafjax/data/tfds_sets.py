"""Data sets that TensorFlow Datasets has prepared as ArrayRecord files, read without TensorFlow."""

import os
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.read_only_builder import builder_from_files

from leafjax.data.index import Content, Item, composed, subset_named
from leafjax.data.pixel_cache import photo_digest
from leafjax.errors import LeafjaxError
from leafjax.progress import log

_FILE_NAMES = ("image/filename", "filename", "file_name", "image_name", "path")


def prepared_photos(name: str) -> list[Item]:
    """The labelled photos of `name`, or `name/config:version`, in the splits it came with."""
    builder = _prepared(name)
    splits = list(builder.info.splits)
    known = [split for split in splits if subset_named(split)] or splits
    if others := [split for split in splits if split not in known]:
        log.warning("Left out of tfds:%s the splits that are not train, validation or test: %s", name, others)
    items = [item for split in known for item in _photos(builder, split)]
    if not items:
        raise LeafjaxError(f"tfds:{name} has no labelled photos.")
    return items


def _prepared(name: str) -> Any:
    how = (
        "Prepare it once, in an environment that has TensorFlow: "
        f"tfds build {name} --file_format=array_record. TFDS_DATA_DIR says where prepared sets lie."
    )
    try:
        # `tfds.builder` would go on to look on the network.
        builder = builder_from_files(name, data_dir=os.environ.get("TFDS_DATA_DIR"))
    except tfds.core.DatasetNotFoundError:
        raise LeafjaxError(f"tfds:{name} is not prepared on this machine. {how}") from None
    except ValueError as error:
        raise LeafjaxError(f"cannot open tfds:{name}: {str(error).splitlines()[0]}") from error
    if tfds.core.FileFormat.ARRAY_RECORD not in builder.info.available_file_formats():
        raise LeafjaxError(f"{builder.data_dir} is not in the ArrayRecord format. Move it away. {how}")
    return builder


def _feature(builder: Any, kind: type, preferred: str) -> str:
    found = [key for key, feature in builder.info.features.items() if isinstance(feature, kind)]
    if len(found) > 1:
        found = [key for key in found if key in (builder.info.supervised_keys or [preferred])]
    if len(found) != 1:
        raise LeafjaxError(
            f"tfds:{builder.name} needs one {kind.__name__} feature, or one named {preferred!r}."
        )
    return found[0]


def _photos(builder: Any, split: str) -> Iterator[Item]:
    features = builder.info.features
    image = _feature(builder, tfds.features.Image, "image")
    label = _feature(builder, tfds.features.ClassLabel, "label")
    file_name = next((key for key in _FILE_NAMES if key in features), None)
    # The bytes go to our own decoder, like any file's.
    raw = {
        key: tfds.decode.SkipDecoding() for key, f in features.items() if isinstance(f, tfds.features.Image)
    }
    records = builder.as_data_source(split, decoders=raw, file_format=tfds.core.FileFormat.ARRAY_RECORD)
    lock = threading.Lock()

    def record(number: int) -> dict[str, Any]:
        try:
            with lock:
                return records[number]
        except (RuntimeError, IndexError) as error:
            raise LeafjaxError(f"cannot read the {split} split in {builder.data_dir}: {error}") from error

    def read(number: int) -> bytes:
        return bytes(record(number)[image])

    names, paths = features[label].names, set()
    for number in range(len(records)):
        example = record(number)
        if example[label] < 0:  # the label is withheld
            continue
        name = composed(names[int(example[label])])
        file = example[file_name] if file_name else f"{number:07}"
        file = composed(file.decode(errors="surrogateescape") if isinstance(file, bytes) else str(file))
        path = f"{split}/{name}/{file}"
        if path in paths:
            path = f"{split}/{name}/{number:07}/{file}"
        paths.add(path)
        content = Content(partial(read, number), partial(str, photo_digest(bytes(example[image]))))
        yield Item(path, name, content, subset_named(split))
