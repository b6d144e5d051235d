"""Name the disease in photos."""

import argparse
from pathlib import Path

from leafjax.cli.model import add_ensemble_argument, add_model_arguments, register_networks


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a photo, or a folder of them at any depth")
    parser.add_argument(
        "--csv",
        type=Path,
        metavar="FILE",
        help="write path,predicted,confidence,status there; - is standard output",
    )
    parser.add_argument("--explain", type=Path, metavar="DIR", help="draw there where the network looked")
    add_ensemble_argument(parser)


def run(args: argparse.Namespace) -> int:
    from leafjax.workflows.predict import predict

    register_networks(args)
    statuses = predict([args.model, *args.others], args.paths, args.csv, args.explain)
    return 1 if statuses["unreadable"] else 0
