"""The `leafjax` command. Each subcommand is a module with `add_arguments` and `run`, which imports its workflow."""

import argparse
import importlib
import logging
import os
import sys
from collections.abc import Sequence

from leafjax.cli.overrides import take_overrides
from leafjax.errors import LeafjaxError, unknown
from leafjax.workflows.interrupts import no_interrupt_lost

COMMANDS = ("train", "sweep", "report", "evaluate", "predict", "segment", "audit", "export", "models")
_RESUMING = ("train", "sweep")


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
    parser, arguments = make_parser(), arguments or ["--help"]
    try:
        if not arguments[0].startswith("-") and arguments[0] not in COMMANDS:
            raise unknown("command", arguments[0], COMMANDS)
        overrides, rest = take_overrides(arguments)
        args = parser.parse_args(rest)
        if overrides and "overrides" not in args:
            parser.error(f"{rest[0]} takes no --config.KEY=VALUE")
        args.overrides = overrides
        with no_interrupt_lost():
            return args.run(args) or 0
    except BrokenPipeError:  # as in `leafjax predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (LeafjaxError, OSError) as error:
        print(f"leafjax: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        resumes = " The same command goes on from the last saved point." * (arguments[0] in _RESUMING)
        print(f"\nleafjax: interrupted.{resumes}", file=sys.stderr)
        return 130


def main() -> int:
    from leafjax.cli.process import prepare_process
    from leafjax.progress import show_notes

    # A file name that the terminal cannot show must not end a long job.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    show_notes()
    # Orbax and Grain talk of their own workings, and log a traceback for errors that they also raise.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    try:
        prepare_process()
    except LeafjaxError as error:
        sys.exit(f"leafjax: error: {error}")
    return run(sys.argv[1:])
