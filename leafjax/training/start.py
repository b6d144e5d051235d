"""The model that a run starts from: pretrained, random, or an earlier run's."""

import numpy as np
from ml_collections import ConfigDict

from leafjax.data.dataset import Dataset
from leafjax.errors import LeafjaxError
from leafjax.imaging.masks import Thresholds
from leafjax.inference.learnt import learnt_from
from leafjax.inference.model import Blueprint, Model, load, model_folder
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.conversion import CLASSIFIER
from leafjax.models.create import create_model, empty_model, normalisation
from leafjax.models.network import Network
from leafjax.models.weights import load_weights, weights_of
from leafjax.runs.folder import RunFolder


def goes_on(config: ConfigDict) -> bool:
    """Whether model.weights names a run, finished or not, or a run's model."""
    weights = config.model.weights
    return weights not in ("pretrained", "none") and bool(
        model_folder(weights) or RunFolder(weights).split.exists()
    )


def earlier_model(config: ConfigDict) -> Model | None:
    """The model of the run that model.weights names, if it names one."""
    settings = config.model
    if not goes_on(config):
        return None
    model = load(settings.weights)
    for name in ("name", "hidden", "activation"):
        if (theirs := getattr(model.blueprint, name)) != settings[name]:
            raise LeafjaxError(
                f"model.{name} is {theirs!r} in {settings.weights}, but {settings[name]!r} here. "
                "To go on from a run, use the config that made it."
            )
    return model


def thresholds_of(config: ConfigDict) -> Thresholds:
    return Thresholds(*(config.segmentation[name] for name in Thresholds._fields))


def starting_model(
    config: ConfigDict, dataset: Dataset, subsets: np.ndarray, earlier: Model | None = None
) -> Model:
    settings = config.model
    blueprint = Blueprint(*(settings[name] for name in Blueprint._fields))
    if earlier:
        network = _widened(earlier, blueprint, len(dataset.classes))
        mean, std = earlier.preprocessing.mean, earlier.preprocessing.std
    else:
        network = create_model(
            num_classes=len(dataset.classes),
            weights=settings.weights,
            seed=config.seed,
            **blueprint._asdict(),
        )
        if settings.blank_classifier:
            network.head.classifier.kernel[...] *= 0
        mean, std = normalisation(settings.name, settings.weights)
    preprocessing = Preprocessing(
        dataset.pixels.shape[1],
        tuple(mean),
        tuple(std),
        config.segmentation.method,
        thresholds_of(config),
        crops=settings.crops,
    )
    learnt = dict.fromkeys(
        [*(earlier.learnt if earlier else ()), *learnt_from(dataset, subsets, config.data.split)]
    )
    synthetic = dataset.synthetic and (earlier.synthetic if earlier else True)
    return Model(network, blueprint, dataset.classes, preprocessing, tuple(learnt), synthetic)


def _widened(earlier: Model, blueprint: Blueprint, classes: int) -> Network:
    """The earlier network with room for new classes, which start as the average of the old ones."""
    tensors = weights_of(earlier.network)
    for name in CLASSIFIER:
        room = [(0, 0)] * (tensors[name].ndim - 1) + [(0, classes - len(earlier.classes))]
        tensors[name] = np.pad(tensors[name], room, "mean")
    network = empty_model(num_classes=classes, **blueprint._asdict())
    load_weights(network, tensors)
    return network
