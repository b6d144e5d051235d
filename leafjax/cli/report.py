"""Write a run's report again, from its files alone."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run folder")


def run(args: argparse.Namespace) -> None:
    from leafjax.reports.run import write_run_report
    from leafjax.runs.folder import RunFolder

    print(f"Report: {write_run_report(RunFolder(args.folder))}")
