"""What a run learns from and is scored on: its sources, each split by itself, and any model that it goes on from."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Int
from ml_collections import ConfigDict

from leafjax.cache import digest
from leafjax.data.dataset import Dataset, load_dataset
from leafjax.data.splits import describe_split, leaked, split
from leafjax.errors import LeafjaxError
from leafjax.inference.learnt import already_learnt, learnt_from
from leafjax.inference.model import Model
from leafjax.models.registry import architecture
from leafjax.progress import log
from leafjax.training.mixing import joined, under_shared_classes
from leafjax.training.start import earlier_model


@dataclass(frozen=True)
class Material:
    dataset: Dataset
    subsets: np.ndarray
    sources: Int[np.ndarray, " photos"]  # 0 for data.source, then those of data.mix
    earlier: Model | None
    description: str  # of the split
    left_out: int  # held-out photos that are learnt from through an earlier run or another source


def source_names(config: ConfigDict) -> list[str]:
    return [config.data.source, *(name for name, _ in config.data.mix)]


def dataset_of(config: ConfigDict, mixed_in: str = "") -> Dataset:
    """The photos of data.source, or of a source that is mixed in, to which data.classes does not apply."""
    data = config.data
    return load_dataset(
        mixed_in or data.source,
        data.image_size or architecture(config.model.name).image_size,
        classes=() if mixed_in else data.classes,
        max_per_class=data.max_per_class,
        class_caps=data.class_caps,
    )


def gather(config: ConfigDict) -> Material:
    """A source is split as it would be alone, so that a later run holds out what an earlier one did."""
    data, names, earlier = config.data, source_names(config), earlier_model(config)
    parts = [dataset_of(config), *(dataset_of(config, name) for name in names[1:])]
    renamed = under_shared_classes(parts, earlier.classes if earlier else (), data.class_map)
    dataset = joined(dict(zip(names, renamed, strict=True)))
    if len(present := np.unique(dataset.labels)) < 2:
        raise LeafjaxError(
            f"the data has one class, {dataset.classes[present[0]]!r}. Training needs at least two."
        )
    subsets = np.concatenate([split(part, data.split, data.fractions, data.split_seed) for part in parts])
    sources = np.repeat(np.arange(len(parts)), [len(part.paths) for part in parts])
    description = " ".join(
        f"{name}: " * (len(names) > 1) + describe_split(part, data.split)
        for name, part in zip(names, parts, strict=True)
    )

    spoilt = _spoilt(dataset, subsets, sources, earlier, data.split)
    subsets[spoilt] = "unused"
    if "test" not in subsets:
        raise LeafjaxError(
            "every test photo has been learnt from, through model.weights or another source, so nothing is left "
            "to score. Add new photos, or split as the earlier run did."
        )
    if leaked(dataset, subsets)[subsets == "test"].all():
        raise LeafjaxError(
            "every test photo is a copy of a learnt photo or shows its leaf: see `leafjax audit`."
        )
    if spoilt.any():
        description += f" {spoilt.sum():,} held-out photos are left out, as they have been learnt from."
    if earlier:
        _tell_of_classes(dataset, earlier)
        dataset = replace(dataset, fingerprint=digest(dataset.fingerprint, earlier.learnt))
    return Material(dataset, subsets, sources, earlier, description, int(spoilt.sum()))


def _spoilt(
    dataset: Dataset, subsets: np.ndarray, sources: np.ndarray, earlier: Model | None, method: str
) -> Bool[np.ndarray, " photos"]:
    """Held-out photos that are learnt from elsewhere. A validation photo may serve for validation again."""
    spoilt = np.zeros(len(subsets), bool)
    for source in np.unique(sources):
        learnt = learnt_from(dataset, np.where(sources == source, "unused", subsets), method)
        learnt += earlier.learnt if earlier else ()
        trained = [photo for photo in learnt if photo.subset == "train"]
        for subset, known in (("test", learnt), ("validation", trained)):
            if known:
                spoilt |= (sources == source) & (subsets == subset) & already_learnt(dataset, known)
    return spoilt


def _tell_of_classes(dataset: Dataset, earlier: Model) -> None:
    if new := dataset.classes[len(earlier.classes) :]:
        log.info(f"New classes: {', '.join(new)}. If the model has one by another name, set data.class_map.")
    counts = np.bincount(dataset.labels, minlength=len(dataset.classes))
    if absent := [name for name, count in zip(dataset.classes, counts, strict=True) if not count]:
        log.warning(f"With no photos of {', '.join(absent)}, the model will forget them: see data.mix.")
