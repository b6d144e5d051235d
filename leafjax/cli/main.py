"""The `leafjax` command. Each subcommand is a module with `add_arguments` and `run`, which imports its workflow."""

import argparse
import importlib
import pkgutil

import leafjax.cli


def main() -> int:
    parser = argparse.ArgumentParser(prog="leafjax")
    commands = parser.add_subparsers(required=True)
    for found in pkgutil.iter_modules(leafjax.cli.__path__):
        module = importlib.import_module(f"leafjax.cli.{found.name}")
        if hasattr(module, "add_arguments"):
            sub = commands.add_parser(found.name)
            module.add_arguments(sub)
            sub.set_defaults(run=module.run)
    args = parser.parse_args()
    return args.run(args) or 0
