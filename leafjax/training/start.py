"""The model that a run starts from."""

import numpy as np
from ml_collections import ConfigDict

from leafjax.data.dataset import Dataset
from leafjax.imaging.masks import Thresholds
from leafjax.inference.model import Blueprint, Learnt, Model
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.create import create_model, normalisation


def starting_model(config: ConfigDict, dataset: Dataset, subsets: np.ndarray) -> Model:
    settings, segmentation = config.model, config.segmentation
    blueprint = Blueprint(*(settings[name] for name in Blueprint._fields))
    network = create_model(
        num_classes=len(dataset.classes), weights=settings.weights, seed=config.seed, **blueprint._asdict()
    )
    mean, std = normalisation(settings.name, settings.weights)
    thresholds = Thresholds(*(segmentation[name] for name in Thresholds._fields))
    preprocessing = Preprocessing(
        dataset.pixels.shape[1],
        tuple(mean),
        tuple(std),
        segmentation.method,
        thresholds,
        crops=settings.crops,
    )
    # Validation photos choose between epochs and between runs, so they count as learnt from.
    rows = np.flatnonzero(np.isin(subsets, ("train", "validation")))
    learnt = tuple(Learnt(dataset.digests[row], dataset.groups[row], config.data.split) for row in rows)
    return Model(network, blueprint, dataset.classes, preprocessing, learnt, dataset.synthetic)
