"""Writing a run's split, predictions, model and metrics into its folder."""

from typing import Any

import jax
import numpy as np
from flax import nnx
from PIL import Image

from leafjax.data.dataset import Dataset
from leafjax.files import remove, replacing, write_csv, write_json
from leafjax.inference.model import Model
from leafjax.runs.folder import RunFolder
from leafjax.training.step import Weights

_MISTAKES_SHOWN = 24


def write_split(run: RunFolder, dataset: Dataset, subsets: np.ndarray) -> None:
    names = (dataset.classes[label] for label in dataset.labels)
    rows = zip(dataset.paths, names, dataset.groups, subsets.tolist(), strict=True)
    write_csv(run.split, ("path", "class", "group", "subset"), rows)
    remove(run.unreadable)
    if dataset.unreadable:
        write_csv(run.unreadable, ("path", "cause"), dataset.unreadable.items())


def write_predictions(run: RunFolder, dataset: Dataset, rows: np.ndarray, probabilities: np.ndarray) -> None:
    """The test photos' predictions, and pictures of the most confident mistakes, named by their row from 0."""
    labels, predicted, confidence = dataset.labels[rows], probabilities.argmax(1), probabilities.max(1)
    lines = (
        [
            dataset.paths[row],
            dataset.classes[labels[i]],
            dataset.classes[predicted[i]],
            confidence[i],
            *probabilities[i],
        ]
        for i, row in enumerate(rows)
    )
    write_csv(run.predictions, ("path", "class", "predicted", "confidence", *dataset.classes), lines)
    wrong = np.flatnonzero(labels != predicted)
    with replacing(run.mistakes) as scratch:
        scratch.mkdir()
        for i in wrong[np.argsort(-confidence[wrong], kind="stable")][:_MISTAKES_SHOWN]:
            picture = Image.fromarray(np.asarray(dataset.pixels[rows[i]]))
            picture.thumbnail((256, 256))
            picture.save(scratch / f"{i}.jpg", quality=90)


def write_results(run: RunFolder, model: Model, weights: Weights, results: dict[str, Any]) -> None:
    """Save the model with its trained weights, then the metrics, which mark the run as finished."""
    nnx.update(model.network, *jax.device_get(weights))
    model.save(run.model)
    write_json(run.metrics, results)
