"""Name the disease in photos."""

import argparse
from pathlib import Path

from leafjax.cli.model import add_model_arguments, register_networks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder of them at any depth")
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="write path,predicted,confidence,status there"
    )


def run(args: argparse.Namespace) -> int:
    from leafjax.workflows.predict import predict

    register_networks(args)
    statuses = predict(args.model, args.paths, args.csv)
    return 1 if statuses["unreadable"] else 0
