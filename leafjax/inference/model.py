"""A trained model: its network, classes and preprocessing, saved as plain data in one movable folder."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, overload

import jax
import numpy as np
import safetensors.numpy
from flax import nnx
from jaxtyping import Array, Float, UInt8

from leafjax.data.decoding import RESIZE_RULE, Photo
from leafjax.errors import LeafjaxError
from leafjax.files import read_rows, replacing, write_csv, write_json
from leafjax.imaging.masks import MASK_VERSION
from leafjax.inference.doubt import Answers, joined
from leafjax.inference.ensemble import Ensemble
from leafjax.inference.novelty import Gaussian, Probe, Reference
from leafjax.inference.prediction import Prediction
from leafjax.inference.preprocessing import Images, Preprocessing
from leafjax.models.compiling import compiler_options, side_by_side
from leafjax.models.create import empty_model
from leafjax.models.network import Network
from leafjax.models.registry import architecture, is_builtin
from leafjax.models.weights import load_weights, weights_of
from leafjax.progress import log
from leafjax.runs.format import FORMAT_VERSION, read_versioned

Run = str | os.PathLike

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
    split: str  # random; grouped, if the rest of its group may not score the model either; or given by its source
    subset: str = "train"  # or validation
    signature: str = ""  # by which its copies are known


@dataclass
class Model:
    network: Network
    blueprint: Blueprint
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    learnt: tuple[Learnt, ...] = ()
    synthetic: bool = False
    temperature: float = 1.0  # probabilities are the softmax of the logits divided by this
    reference: Reference | None = None  # without one, no photo counts as unlike the training photos

    def predict(self, photos: Photo | Iterable[Photo]) -> list[Prediction]:
        """A prediction for each photo: paths, folders, arrays or PIL images, one or many."""
        return Ensemble([self]).predict(photos)

    def probabilities(self, images: UInt8[np.ndarray, "n size size 3"]) -> Float[np.ndarray, "n classes"]:
        """Class probabilities of decoded, resized photos."""
        return self.answers(images).probabilities

    def answers(self, images: UInt8[np.ndarray, "n size size 3"]) -> Answers:
        """Those, with how unlike the training photos each is."""
        graph, weights = nnx.split(self.network)
        stage = self.reference.stage if self.reference else self.network.stage_names[-1]
        # Two batch sizes in all, so two compilations: one photo, or full batches.
        size = 1 if len(images) < _BATCH // 4 else _BATCH
        batches = (
            images[np.arange(start, start + size).clip(max=len(images) - 1)]
            for start in range(0, len(images), size)
        )
        program = partial(_compiled(), graph, self.preprocessing, stage, weights, self.temperature)
        parts = [Answers(np.empty((0, len(self.classes)), np.float32), np.empty(0))]
        for chances, traits in side_by_side(program, batches):
            parts.append(
                Answers(chances, self.reference.novelty(traits) if self.reference else np.zeros(size))
            )
        return joined(parts).of(np.arange(len(images)))

    def save(self, folder: Path) -> None:
        with replacing(folder) as scratch:
            record = {
                "format_version": FORMAT_VERSION,
                "network": self.blueprint._asdict(),
                "builtin": is_builtin(self.blueprint.name),
                "classes": self.classes,
                "preprocessing": self.preprocessing.to_json(),
                "synthetic": self.synthetic,
                "temperature": self.temperature,
                "reference": self.reference
                and {"stage": self.reference.stage, "limit": self.reference.limit},
            }
            write_json(scratch / "model.json", record)
            write_csv(scratch / "learnt.csv", Learnt._fields, self.learnt)
            (scratch / "weights.safetensors").write_bytes(safetensors.numpy.save(weights_of(self.network)))
            if self.reference:
                arrays = self.reference.gaussian._asdict()
                (scratch / "reference.safetensors").write_bytes(safetensors.numpy.save(arrays))


@cache
def _compiled() -> Callable[..., tuple[Array, Array]]:
    """Made on first use, since asking for the compiler's options starts JAX's backend."""
    return jax.jit(_outputs, static_argnums=(0, 1, 2), compiler_options=compiler_options())


def _outputs(
    graph: nnx.GraphDef,
    preprocessing: Preprocessing,
    stage: str,
    weights: Any,
    temperature: float,
    images: Images,
) -> tuple[Array, Array]:
    logits, traits = Probe(nnx.merge(graph, weights), stage).outputs(
        preprocessing, preprocessing.masked(images)
    )
    return jax.nn.softmax(logits / temperature), traits


def warn_if_synthetic(models: Iterable[Model]) -> None:
    if any(model.synthetic for model in models):
        log.warning("This model was trained on synthetic leaves: its answers say nothing about real ones.")


def model_folder(run: Run) -> Path | None:
    """The saved model that a run folder, or the `model/` inside it, holds."""
    path = Path(run).expanduser()
    return next((folder for folder in (path / "model", path) if (folder / "model.json").is_file()), None)


@overload
def load(run: Run) -> Model: ...  # type: ignore[overload-overlap]  # a str is a sequence of str
@overload
def load(run: Sequence[Run]) -> Ensemble: ...
def load(run: Run | Sequence[Run]) -> Model | Ensemble:
    """The model of a run folder, or of its `model/` folder wherever that has been moved. A list gives an ensemble."""
    if not isinstance(run, Run):
        return Ensemble([load(member) for member in run])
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
        preprocessing = Preprocessing.from_json(record["preprocessing"])
        _require_same_preprocessing(preprocessing, folder)
        network = empty_model(num_classes=len(record["classes"]), **blueprint._asdict())
        load_weights(network, safetensors.numpy.load_file(folder / "weights.safetensors"))
        reference = None
        if record["reference"]:
            gaussian = Gaussian(**safetensors.numpy.load_file(folder / "reference.safetensors"))
            reference = Reference(**record["reference"], gaussian=gaussian)
        else:
            log.warning(
                f"The model in {folder} is from an earlier leafjax: its confidence is not calibrated, and it "
                "cannot tell what is unlike its training photos."
            )
        return Model(
            network,
            blueprint,
            tuple(record["classes"]),
            preprocessing,
            tuple(Learnt(*row) for row in read_rows(folder / "learnt.csv")[1:]),
            record["synthetic"],
            float(record["temperature"]),
            reference,
        )
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise LeafjaxError(f"the model in {folder} is damaged: {error!r}.") from error


def _require_same_preprocessing(saved: Preprocessing, folder: Path) -> None:
    """Other masks or another resizing would change the model's answers without a word."""
    pairs: dict[str, tuple] = {"resize_rule": (saved.resize_rule, RESIZE_RULE)}
    if saved.segmentation != "none":
        pairs["mask_version"] = (saved.mask_version, MASK_VERSION)
    for name, (theirs, ours) in pairs.items():
        if theirs != ours:
            raise LeafjaxError(
                f"the model in {folder} was trained with {name} {theirs!r}, and this leafjax has only {ours!r}. "
                "Use the version of leafjax that trained it, or train it again."
            )


def _require_registration(name: str, folder: Path) -> None:
    try:
        architecture(name)
    except LeafjaxError:
        raise LeafjaxError(
            f"the model in {folder} uses {name!r}, a network of your own, which must be registered again: "
            "pass the file that registers it as --config=FILE, or call leafjax.get_config(FILE) first."
        ) from None
