"""Export to ONNX. These modules need the `onnx` extra."""
