"""List the networks, with their sizes, stages and pretrained weights."""

import argparse

from leafjax.models.registry import architecture, network_names


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="show only these networks")


def run(args: argparse.Namespace) -> None:
    print("\n\n".join(architecture(name).describe() for name in args.names or network_names()))
