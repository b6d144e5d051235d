"""Check labelled photos for duplicates, leaks and shortcuts."""

import argparse

from leafjax.cli.overrides import SOURCE_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)


def run(args: argparse.Namespace) -> None:
    raise NotImplementedError
