"""A model as one ONNX file, from pixels to probabilities, which is checked before it is put in place."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from google.protobuf.message import DecodeError
from jaxtyping import Array, Float

from leafjax.data.synthetic import draw_leaf
from leafjax.errors import LeafjaxError
from leafjax.files import replacing
from leafjax.inference.features import pooled_features
from leafjax.inference.model import Model
from leafjax.inference.onnx.runtime import open_session
from leafjax.inference.onnx.translation import to_onnx
from leafjax.models.compiling import plain_forms
from leafjax.models.weights import weights_of

INPUT, OUTPUT = "images", "probabilities"
TOLERANCE = 1e-3
# A little under the 2 GiB that a protocol buffer can hold.
_MOST_BYTES = 2 * 10**9


def write_onnx(model: Model, path: Path) -> float:
    """Returns the largest difference between the file's probabilities and the model's, on a few drawn leaves."""
    if path.exists() and not _replaceable(path):
        raise LeafjaxError(f"{path} exists and is not an ONNX file. Choose another name.")
    if (held := sum(array.nbytes for array in weights_of(model.network).values())) > _MOST_BYTES:
        raise LeafjaxError(f"this model's weights take {held / 1e9:.1f} GB, and one ONNX file holds 2 GB.")
    size = model.preprocessing.image_size
    with replacing(path) as scratch:
        scratch.touch()  # so that a folder that cannot be written is found before the work
        with plain_forms():
            content = to_onnx(partial(_probabilities, model), (size, size, 3), (INPUT, OUTPUT))
        content = _simplified(content)
        _describe(content, model)
        scratch.write_bytes(content.SerializeToString())
        return _check(scratch, model)


def _replaceable(path: Path) -> bool:
    """Whether this is an ONNX file, or an empty one."""
    if not path.is_file() or path.stat().st_size >= 2**31:
        return False
    try:
        return not path.stat().st_size or bool(onnx.load_from_string(path.read_bytes()).graph.output)
    except DecodeError:
        return False


def _probabilities(model: Model, images: Float[Array, "batch size size 3"]) -> Float[Array, "batch classes"]:
    if model.preprocessing.segmentation != "none":
        images = model.preprocessing.masked(jnp.round(images).clip(0, 255).astype(jnp.uint8))
    features = pooled_features(model.network, model.preprocessing, images)
    return jax.nn.softmax(model.network.head(features) / model.temperature)


def _simplified(content: onnx.ModelProto) -> onnx.ModelProto:
    """With constants folded, BatchNorm merged into convolutions, and the transposes between them cancelled."""
    with tempfile.TemporaryDirectory() as folder, _runtime_refusals():
        path = Path(folder, "simplified.onnx")
        open_session(content.SerializeToString(), simplified_to=path)
        simple = onnx.load(path)
    # onnxruntime declares every set of operators that it knows, which other runtimes would refuse.
    del simple.opset_import[:]
    simple.opset_import.extend(content.opset_import)
    return simple


def _describe(content: onnx.ModelProto, model: Model) -> None:
    content.producer_name, content.producer_version = "leafjax", version("leafjax")
    content.doc_string = "From upright sRGB photos, stretched to a square, as NHWC floats from 0 to 255."
    facts = {
        "classes": json.dumps(model.classes),
        "image_size": str(model.preprocessing.image_size),
        "resize_rule": model.preprocessing.resize_rule,
        "network": model.blueprint.name,
        "segmentation": model.preprocessing.segmentation,
        "synthetic": json.dumps(model.synthetic),
    }
    onnx.helper.set_model_props(content, facts)


def _check(path: Path, model: Model) -> float:
    images = np.stack([draw_leaf(label, 0, model.preprocessing.image_size)[0] for label in range(3)])
    with _runtime_refusals():
        session = open_session(path.read_bytes())
        (theirs,) = session.run([OUTPUT], {INPUT: images.astype(np.float32)})
    difference = float(np.abs(theirs - model.probabilities(images)).max())
    if not difference <= TOLERANCE:
        raise LeafjaxError(
            f"this model cannot be exported: in onnxruntime its probabilities differ by {difference:.2g}, "
            f"and {TOLERANCE:g} is allowed."
        )
    return difference


@contextmanager
def _runtime_refusals() -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError):
        raise
    except Exception as error:  # onnxruntime's exceptions share no other base
        raise LeafjaxError(f"this model cannot be exported: {' '.join(str(error).split())}") from error
