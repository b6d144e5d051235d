"""Write the report of a run or a sweep again, from its files alone. A sweep need not be finished."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a run's folder, or a sweep's")


def run(args: argparse.Namespace) -> None:
    from leafjax.reports.run import write_run_report
    from leafjax.reports.sweep import write_sweep_report
    from leafjax.runs.folder import RunFolder
    from leafjax.runs.sweep_folder import SweepFolder

    if (sweep := SweepFolder(args.folder)).index.exists():
        print(write_sweep_report(sweep))
    else:
        print(f"Report: {write_run_report(RunFolder(args.folder))}")
