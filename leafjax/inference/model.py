"""A trained model: its network, classes and preprocessing, saved as plain data in one movable folder."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import safetensors.numpy
from flax import nnx
from jaxtyping import Array, Float, UInt8

from leafjax.data.decoding import Photo
from leafjax.errors import LeafjaxError
from leafjax.files import read_rows, replacing, write_csv, write_json
from leafjax.inference.features import pooled_features
from leafjax.inference.prediction import Prediction, predictions
from leafjax.inference.preprocessing import Images, Preprocessing
from leafjax.models.compiling import compiler_options
from leafjax.models.create import empty_model, load_weights, weights_of
from leafjax.models.network import Network
from leafjax.models.registry import architecture, is_builtin
from leafjax.runs.format import FORMAT_VERSION, read_versioned

_BATCH = 16


class Blueprint(NamedTuple):
    """What it takes to build the network again."""

    name: str
    hidden: tuple[int, ...] = ()
    activation: str = "relu"
    dropout: float | None = None


class Learnt(NamedTuple):
    """A photo that shaped the model, and so may not score it."""

    digest: str
    group: str
    split: str  # grouped: the other photos of its leaf may not score the model either


@dataclass
class Model:
    network: Network
    blueprint: Blueprint
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    learnt: tuple[Learnt, ...] = ()
    synthetic: bool = False
    temperature: float = 1.0  # probabilities are the softmax of the logits divided by this

    def predict(self, photos: Photo | Iterable[Photo]) -> list[Prediction]:
        """A prediction for each photo: paths, folders, arrays or PIL images, one or many."""
        return list(predictions(self, photos))

    def probabilities(self, images: UInt8[np.ndarray, "n size size 3"]) -> Float[np.ndarray, "n classes"]:
        """Class probabilities of decoded, resized photos."""
        graph, weights = nnx.split(self.network)
        # Two batch sizes in all, so two compilations: one photo, or full batches.
        size = 1 if len(images) < _BATCH // 4 else _BATCH
        results = [np.empty((0, len(self.classes)), np.float32)]
        for start in range(0, len(images), size):
            batch = images[np.arange(start, start + size).clip(max=len(images) - 1)]
            results.append(
                np.asarray(_compiled()(graph, self.preprocessing, weights, batch, self.temperature))
            )
        return np.concatenate(results)[: len(images)]

    def save(self, folder: Path) -> None:
        with replacing(folder) as scratch:
            record = {
                "format_version": FORMAT_VERSION,
                "network": self.blueprint._asdict(),
                "builtin": is_builtin(self.blueprint.name),
                "classes": self.classes,
                "preprocessing": self.preprocessing.to_json(),
                "synthetic": self.synthetic,
            }
            write_json(scratch / "model.json", record)
            write_csv(scratch / "learnt.csv", Learnt._fields, self.learnt)
            (scratch / "weights.safetensors").write_bytes(safetensors.numpy.save(weights_of(self.network)))


@cache
def _compiled() -> Callable[..., Array]:
    """Made on first use, since asking for the compiler's options starts JAX's backend."""
    return jax.jit(_probabilities, static_argnums=(0, 1), compiler_options=compiler_options())


def _probabilities(
    graph: nnx.GraphDef, preprocessing: Preprocessing, weights: Any, images: Images, temperature: float
) -> Array:
    network = nnx.merge(graph, weights)
    features = pooled_features(network, preprocessing, preprocessing.masked(images))
    return jax.nn.softmax(network.head(features) / temperature)


def model_folder(run: str | os.PathLike) -> Path | None:
    """The saved model that a run folder, or the `model/` inside it, holds."""
    path = Path(run).expanduser()
    return next((folder for folder in (path / "model", path) if (folder / "model.json").is_file()), None)


def load(run: str | os.PathLike) -> Model:
    """The model of a run folder, or of its `model/` folder wherever that has been moved."""
    if (folder := model_folder(run)) is None:
        started = (Path(run).expanduser() / "config.json").exists()
        raise LeafjaxError(
            f"{run} holds no model" + (" yet: repeat the command that began it." if started else ".")
        )
    record = read_versioned(folder / "model.json")
    try:
        blueprint = Blueprint(**record["network"] | {"hidden": tuple(record["network"]["hidden"])})
        if not record["builtin"]:
            _require_registration(blueprint.name, folder)
        network = empty_model(num_classes=len(record["classes"]), **blueprint._asdict())
        load_weights(network, safetensors.numpy.load_file(folder / "weights.safetensors"))
        return Model(
            network,
            blueprint,
            tuple(record["classes"]),
            Preprocessing.from_json(record["preprocessing"]),
            tuple(Learnt(*row) for row in read_rows(folder / "learnt.csv")[1:]),
            record["synthetic"],
        )
    except (KeyError, TypeError, safetensors.SafetensorError) as error:
        raise LeafjaxError(f"the model in {folder} is damaged: {error!r}.") from error


def _require_registration(name: str, folder: Path) -> None:
    try:
        architecture(name)
    except LeafjaxError:
        raise LeafjaxError(
            f"the model in {folder} uses {name!r}, a network of your own, which must be registered again: "
            "pass the file that registers it as --config=FILE, or call leafjax.get_config(FILE) first."
        ) from None
