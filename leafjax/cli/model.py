"""The arguments of every command that opens a saved model."""

import argparse


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help="a run folder, or the model/ inside it")
    parser.add_argument(
        "--config", metavar="FILE", help="for a network of your own: the file that registers it"
    )


def add_ensemble_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--with",
        dest="others",
        action="append",
        default=[],
        metavar="RUN",
        help="average with this run too, as an ensemble; repeat it for several",
    )


def register_networks(args: argparse.Namespace) -> None:
    if args.config:
        from leafjax.config import get_config

        get_config(args.config)
