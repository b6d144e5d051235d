"""Score a model on labelled photos, leaving out those that it has learnt from."""

import argparse
import json

from leafjax.cli.model import add_model_arguments, register_networks
from leafjax.cli.overrides import SOURCE_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--data", required=True, metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--classes", default="", metavar="A,B", help="score only these classes; patterns work"
    )
    parser.add_argument("--class-map", default="", metavar="THEIRS=OURS,...", help="pair up class names")
    parser.add_argument("--json", action="store_true", help="print every metric as one JSON object")


def run(args: argparse.Namespace) -> None:
    from leafjax.reports.summary import class_table, summary
    from leafjax.workflows.evaluate import evaluate

    register_networks(args)
    scores = evaluate(args.model, args.data, classes=args.classes, class_map=args.class_map)
    if args.json:
        print(json.dumps(scores))
        return
    print(class_table(scores), summary(scores, "Score", synthetic=scores["synthetic"]), sep="\n\n")
    if scores["left_out"]:
        print(
            f"Left out: {scores['left_out']:,} photos, as the model has learnt from them or from their leaves."
        )
