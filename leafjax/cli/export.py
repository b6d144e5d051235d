"""Write a model as one ONNX file.

The file takes float32 RGB photos, [batch, size, size, 3] from 0 to 255, and returns probabilities.
Masking, crops, normalisation, calibration and class names are inside; the `uncertain` status is not.
"""

import argparse

from leafjax.cli.model import add_model_arguments, register_networks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--onnx", required=True, metavar="FILE", help="the file to write")


def run(args: argparse.Namespace) -> None:
    from leafjax.workflows.export import export

    register_networks(args)
    print(export(args.model, args.onnx))
