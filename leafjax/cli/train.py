"""Train a model, or resume its training, and write a run folder.

Any key of the config can be set as --config.KEY=VALUE:

  leafjax train --config=transfer --config.model.name=resnet50 --data=photos --workdir=runs/first
"""

import argparse

from leafjax.cli.overrides import add_override_arguments, overrides_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", default="fast", metavar="NAME|FILE", help="the recipe (default: fast)")
    add_override_arguments(parser)
    parser.add_argument("--workdir", required=True, metavar="DIR", help="the run folder")
    hosts = parser.add_argument_group("one run on several hosts (found by themselves under srun)")
    hosts.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    hosts.add_argument("--processes", type=int, metavar="N", help="how many processes there are")
    hosts.add_argument("--process", type=int, metavar="I", help="which one this is, from 0")


def run(args: argparse.Namespace) -> None:
    from leafjax.config import get_config

    config = get_config(args.config, overrides_of(args))

    from leafjax.reports.summary import run_summary
    from leafjax.runs.folder import RunFolder
    from leafjax.training.mesh import is_leader, join_hosts

    join_hosts(args.coordinator, args.processes, args.process)

    from leafjax.workflows.train import train

    results = train(config, args.workdir)
    if is_leader():
        print(run_summary(results))
        print(f"Report: {RunFolder(args.workdir).report}")
