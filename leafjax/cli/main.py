"""The `leafjax` command. Each subcommand is a module with `add_arguments` and `run`, which imports its workflow."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from leafjax.cli.overrides import take_overrides
from leafjax.errors import LeafjaxError, unknown

COMMANDS = ("train", "sweep", "report", "evaluate", "predict", "segment", "audit", "export", "models")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="leafjax", description="Tell tomato leaf diseases apart from photos."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"leafjax.cli.{name}")
        summary, _, details = (module.__doc__ or "").partition("\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=details,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process as it is, and return its exit status."""
    parser = make_parser()
    try:
        if arguments and not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
            raise unknown("command", arguments[0], COMMANDS)
        overrides, rest = take_overrides(arguments or ["--help"])
        args = parser.parse_args(rest)
        if overrides and "overrides" not in args:
            parser.error(f"{rest[0]} takes no --config.KEY=VALUE")
        args.overrides = overrides
        return args.run(args) or 0
    except BrokenPipeError:  # as in `leafjax predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (LeafjaxError, OSError) as error:
        print(f"leafjax: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nleafjax: interrupted. The same command goes on from the last saved point.", file=sys.stderr)
        return 130


def main() -> int:
    from leafjax.cli.process import prepare_process
    from leafjax.progress import show_notes

    # A file name that the terminal cannot show must not end a long job.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    show_notes()
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax and Grain talk of their own workings
    try:
        prepare_process()
    except LeafjaxError as error:
        sys.exit(f"leafjax: error: {error}")
    return run(sys.argv[1:])
