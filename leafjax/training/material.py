"""What a run learns from and is scored on: its sources, each split by itself, and any model that it goes on from."""

from collections.abc import Iterator
from contextlib import contextmanager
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
from leafjax.training.start import earlier_model, goes_on


@dataclass(frozen=True)
class Material:
    dataset: Dataset
    subsets: np.ndarray
    sources: Int[np.ndarray, " photos"]  # 0 for data.source, then those of data.mix
    earlier: Model | None
    description: str  # of the split
    left_out: int  # held-out photos that are learnt from through an earlier run or another source
    sources_fingerprint: str


def source_names(config: ConfigDict) -> list[str]:
    return [config.data.source, *(name for name, _ in config.data.mix)]


def image_size(config: ConfigDict) -> int:
    return config.data.image_size or architecture(config.model.name).image_size


def _class_map(config: ConfigDict) -> dict[str, str]:
    """A lone source keeps its classes: there, the map is for outside sets only."""
    return dict(config.data.class_map) if config.data.mix or goes_on(config) else {}


def read_sources(config: ConfigDict) -> list[Dataset]:
    """The photos of data.source, then of each source in data.mix, to which data.classes does not apply."""
    data, parts = config.data, []
    for number, name in enumerate(source_names(config)):
        with _naming(name, config):
            part = load_dataset(
                name,
                image_size(config),
                classes=() if number else data.classes,
                max_per_class=data.max_per_class,
                class_caps=data.class_caps,
                without=[theirs for theirs, ours in _class_map(config).items() if not ours],
            )
        parts.append(part)
    return parts


def sources_fingerprint(config: ConfigDict, parts: list[Dataset]) -> str:
    """Of the photos and how they are labelled, whatever model a run starts from."""
    pairs = sorted(
        pair for pair in _class_map(config).items() if any(pair[0] in part.classes for part in parts)
    )
    return digest([part.fingerprint for part in parts], pairs) if pairs or parts[1:] else parts[0].fingerprint


@contextmanager
def _naming(source: str, config: ConfigDict) -> Iterator[None]:
    try:
        yield
    except LeafjaxError as error:
        if not config.data.mix:
            raise
        raise LeafjaxError(f"in {source}: {error}") from error


def gather(config: ConfigDict) -> Material:
    """A source is split as it would be alone, so that a later run holds out what an earlier one did."""
    data, names, earlier = config.data, source_names(config), earlier_model(config)
    parts = read_sources(config)
    renamed = under_shared_classes(parts, earlier.classes if earlier else (), _class_map(config).items())
    dataset = joined(dict(zip(names, renamed, strict=True)))
    if len(present := np.unique(dataset.labels)) < 2:
        raise LeafjaxError(
            f"the data has one class, {dataset.classes[present[0]]!r}. Training needs at least two."
        )
    dealt = []
    for name, part in zip(names, parts, strict=True):
        with _naming(name, config):
            # A user's own photos often include a class of one or two.
            dealt.append(
                split(part, data.split, data.fractions, data.split_seed, lenient=bool(data.mix or earlier))
            )
    subsets = np.concatenate(dealt)
    sources = np.repeat(np.arange(len(parts)), [len(part.paths) for part in parts])
    description = " ".join(
        f"{name}: " * (len(names) > 1) + describe_split(part, data.split)
        for name, part in zip(names, parts, strict=True)
    )

    spoilt = _spoilt(dataset, subsets, sources, earlier, data.split)
    subsets[spoilt] = "unused"
    if "test" not in subsets:
        raise LeafjaxError(
            "no test photo is left that has not been learnt from, in this run or the one in model.weights. "
            "Add new photos, or split as the earlier run did."
        )
    if leaked(dataset, subsets)[subsets == "test"].all():
        raise LeafjaxError(
            "every test photo is a copy of a learnt photo or shows its leaf: see `leafjax audit`."
        )
    if spoilt.any():
        description += f" {spoilt.sum():,} held-out photos are left out, as they have been learnt from."
    _tell_of_classes(dataset, len(earlier.classes) if earlier else renamed[0].labels.max() + 1)
    if earlier:
        dataset = replace(dataset, fingerprint=digest(dataset.fingerprint, earlier.learnt))
    return Material(
        dataset, subsets, sources, earlier, description, int(spoilt.sum()), sources_fingerprint(config, parts)
    )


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


def _tell_of_classes(dataset: Dataset, known: int) -> None:
    if new := dataset.classes[known:]:
        log.info(
            f"New classes: {', '.join(new)}. If one is an old class by another name, set data.class_map."
        )
    counts = np.bincount(dataset.labels, minlength=len(dataset.classes))
    if absent := [name for name, count in zip(dataset.classes, counts, strict=True) if not count]:
        log.warning(f"With no photos of {', '.join(absent)}, the model will forget them: see data.mix.")
