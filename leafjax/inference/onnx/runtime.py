"""The one way into onnxruntime, with its telemetry off."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


def open_session(
    content: bytes, *, threads: int = 1, simplified_to: Path | None = None
) -> "InferenceSession":
    """A session on the CPU. With `simplified_to`, the graph is simplified in portable ways and saved there."""
    # Its official builds report their use to Microsoft, unless this is set before they start.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # errors are raised as well
    if simplified_to:
        # Higher levels bring in onnxruntime's own operators, and layouts for this processor.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(simplified_to)
    return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
