"""Run an experiment, or what is left of it, and compare its arms.

  leafjax sweep --experiment=freezing --data=photos --workdir=runs/freezing

Shipped: freezing, segmentation, imbalance, leakage, field, paper_a_table3, paper_a_table4, paper_a_table5,
paper_a_table6, paper_a_networks, paper_b.

--config.KEY=VALUE changes the base config. If the experiment varies that key, VALUE (or A,B,C) replaces its values.
"""

import argparse
import sys

from leafjax.cli.overrides import add_override_arguments, overrides_of


def _key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"give KEY=VALUE, such as model.name=resnet18, not {text!r}")
    return key, value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--experiment", required=True, metavar="NAME|FILE", help="what to run")
    add_override_arguments(parser)
    parser.add_argument("--workdir", required=True, metavar="DIR", help="the sweep's folder")
    parser.add_argument("--seeds", type=int, metavar="N", help="run seeds 0 to N - 1")
    parser.add_argument(
        "--only",
        type=_key_and_value,
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="keep to this value of an axis, or to this seed; repeat it for several",
    )
    parser.add_argument("--dry-run", action="store_true", help="list the runs and the disk they need")
    parser.add_argument("--shard", metavar="I/N", help="do share I of N, from 0, on one device")
    parser.add_argument("--references", metavar="DIR", help="cut-outs or masks, for paper_a_table3")


def run(args: argparse.Namespace) -> int:
    from leafjax.workflows.sweep import sweep

    text, failures = sweep(
        args.experiment,
        args.workdir,
        overrides_of(args),
        seeds=args.seeds,
        only={key: [value for other, value in args.only if other == key] for key, _ in args.only},
        shard=args.shard,
        dry_run=args.dry_run,
        references=args.references,
    )
    print(text)
    for name, cause in failures.items():
        print(f"leafjax: error: {name} failed: {cause}", file=sys.stderr)
    return int(bool(failures))
