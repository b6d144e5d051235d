"""Cut leaves out of photos, and measure how much of each is discoloured.

examples:
  leafjax segment photos --out=cut
  leafjax segment leaf.jpg --out=cut --method=paper --hue=0.1,0.5 --figures
  leafjax segment photos --suggest
  leafjax segment photos --reference=masks
"""

import argparse
from pathlib import Path

from leafjax.errors import LeafjaxError

_CHANNELS = ("hue", "saturation", "value")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("it is empty")
    return Path(text).expanduser()


def _bounds(text: str) -> tuple[float, float]:
    try:
        lower, upper = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"give two numbers, such as 0.18,0.5, not {text!r}") from None
    return lower, upper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=_path, metavar="PATH", help="a photo or a folder")
    parser.add_argument("--out", type=_path, metavar="DIR", help="where cut-outs, masks and tables go")
    parser.add_argument(
        "--method",
        metavar="auto|paper",
        help="auto (the default) follows each photo's colours; paper uses fixed HSV thresholds",
    )
    for channel in _CHANNELS:
        parser.add_argument(
            f"--{channel}", type=_bounds, metavar="LOW,HIGH", help=f"{channel} bounds, 0 to 1; implies paper"
        )
    parser.add_argument("--figures", action="store_true", help="draw each photo's HSV planes and histograms")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--suggest", action="store_true", help="only print thresholds that suit these photos")
    task.add_argument("--reference", type=_path, metavar="DIR", help="score against these masks or cut-outs")


def run(args: argparse.Namespace) -> int:
    bounds = {channel: getattr(args, channel) for channel in _CHANNELS if getattr(args, channel)}
    method = args.method or ("paper" if bounds else "auto")
    if bounds and method == "auto":
        raise LeafjaxError(
            "auto sets its own thresholds: --hue, --saturation and --value go with --method=paper."
        )
    if args.suggest and (bounds or args.figures):
        raise LeafjaxError(
            "--suggest takes no thresholds and no --figures; with --out it draws its histograms."
        )
    if not args.out and (args.figures or not (args.suggest or args.reference)):
        raise LeafjaxError("give --out=DIR, the folder to write to.")
    if args.suggest:
        return _suggest(args)

    from leafjax.imaging.colour import Thresholds

    thresholds, failed = Thresholds(**bounds), 0
    if args.reference:
        from leafjax.workflows.segment_scores import score_photos, scores_table

        records, failed = score_photos(args.paths, args.reference, method, thresholds, args.out)
        print(scores_table(records))
    if args.out:
        from leafjax.workflows.segment import segment

        statuses, table, sheet = segment(args.paths, args.out, method, thresholds, figures=args.figures)
        print("Photos:", ", ".join(f"{count} {status}" for status, count in statuses.most_common()))
        print(f"Areas: {table}" + (f"\nContact sheet: {sheet}" if sheet else ""))
        failed += statuses["unreadable"]
    return int(failed > 0)


def _suggest(args: argparse.Namespace) -> int:
    from leafjax.workflows.segment_thresholds import suggest_thresholds

    thresholds, failed = suggest_thresholds(args.paths, args.out)
    print(*(f"--{name}={lower:g},{upper:g}" for name, (lower, upper) in thresholds._asdict().items()))
    return int(failed > 0)
