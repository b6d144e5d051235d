"""`--config.KEY=VALUE` and `--data`, for the commands that take a config."""

import argparse
from collections.abc import Sequence

from leafjax.errors import LeafjaxError

SOURCE_HELP = (
    "class folders, a zip of them, a CSV of path,class[,group], tfds:NAME, plantvillage or synthetic"
)
_PREFIX = "--config."


def take_overrides(arguments: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Split off the overrides, which argparse cannot know in advance, from the other arguments."""
    overrides, rest, remaining = {}, [], iter(arguments)
    for argument in remaining:
        if not argument.startswith(_PREFIX):
            rest.append(argument)
            continue
        key, equals, value = argument.removeprefix(_PREFIX).partition("=")
        if not equals and (value := next(remaining, "--")).startswith("--"):
            raise LeafjaxError(f"{argument} needs a value: {argument}=VALUE.")
        overrides[key] = value
    return overrides, rest


def add_override_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", metavar="SOURCE", help=SOURCE_HELP)
    parser.set_defaults(overrides={})


def overrides_of(args: argparse.Namespace) -> dict[str, str]:
    return args.overrides | ({} if args.data is None else {"data.source": args.data})
