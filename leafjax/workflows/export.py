"""Exporting a saved model as one ONNX file."""

import os
from importlib.util import find_spec
from pathlib import Path

from leafjax.errors import LeafjaxError
from leafjax.inference.model import load, warn_if_synthetic
from leafjax.progress import log


def export(run: str | os.PathLike, onnx: str | os.PathLike) -> Path:
    """Write the model of `run` to the file `onnx`, and return that file's path.

    The file takes float32 NHWC RGB photos, 0 to 255, at the model's size, and returns probabilities. Masking,
    crops, normalisation, calibration and class names are inside. It is run against the model before it is kept.
    """
    if not isinstance(run, str | os.PathLike):
        raise LeafjaxError("export takes the folder of one run. An ensemble cannot be exported as one file.")
    if missing := [name for name in ("onnx", "onnxruntime") if not find_spec(name)]:
        raise LeafjaxError(
            f"export needs {' and '.join(missing)}, from leafjax's onnx extra: pip install {' '.join(missing)}"
        )
    from leafjax.inference.onnx.file import write_onnx

    model, path = load(run), Path(onnx).expanduser()
    warn_if_synthetic([model])
    difference = write_onnx(model, path.resolve())
    log.info(f"Checked in onnxruntime: probabilities differ from the model's by {difference:.1g} at most.")
    return path
