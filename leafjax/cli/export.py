"""Write a model as one ONNX file."""

import argparse

from leafjax.cli.model import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> None:
    raise NotImplementedError
