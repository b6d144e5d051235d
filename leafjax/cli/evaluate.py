"""Score a model on labelled photos, leaving out those that it has learnt from."""

import argparse
import json

from leafjax.cli.model import add_ensemble_argument, add_model_arguments, register_networks
from leafjax.cli.overrides import SOURCE_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--data", required=True, metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--classes", default="", metavar="A,B", help="score only these classes; patterns work"
    )
    parser.add_argument("--class-map", default="", metavar="THEIRS=OURS,...", help="pair up class names")
    add_ensemble_argument(parser)
    parser.add_argument(
        "--shortcuts",
        action="store_true",
        help="also score the leaf alone, the background alone, and swapped ones",
    )
    parser.add_argument("--json", action="store_true", help="print every metric as one JSON object")


def run(args: argparse.Namespace) -> None:
    from leafjax.reports.summary import evaluation_summary
    from leafjax.workflows.evaluate import evaluate

    register_networks(args)
    runs = [args.model, *args.others]
    scores = evaluate(
        runs, args.data, classes=args.classes, class_map=args.class_map, shortcuts=args.shortcuts
    )
    print(json.dumps(scores) if args.json else evaluation_summary(scores))
