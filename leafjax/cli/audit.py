"""Check labelled photos for duplicates, leaks and shortcuts."""

import argparse
import json

from leafjax.cli.overrides import SOURCE_HELP


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument(
        "--classes", default="", metavar="A,B", help="check only these classes; patterns work"
    )
    parser.add_argument(
        "--page", metavar="FILE", help="where the page with pictures goes (default: leafjax-audit-NAME.html)"
    )
    parser.add_argument("--json", action="store_true", help="print every finding as one JSON object")


def run(args: argparse.Namespace) -> None:
    from leafjax.reports.audit import audit_text
    from leafjax.workflows.audit import audit

    results = audit(args.source, page=args.page, classes=args.classes)
    print(json.dumps(results) if args.json else audit_text(results))
