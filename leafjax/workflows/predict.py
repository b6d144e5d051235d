"""Predicting for photos and folders, into a table on standard output or a CSV file, with pictures if asked."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from leafjax.data.folders import has_photo_suffix
from leafjax.errors import LeafjaxError
from leafjax.files import stream_csv, write_csv
from leafjax.inference.model import load, warn_if_synthetic
from leafjax.inference.prediction import Prediction, each_photo, predictions
from leafjax.progress import log, progress_bar
from leafjax.runs.folder import RunFolder

_HEADER = ("path", "predicted", "confidence", "status")


def predict(
    runs: Sequence[str], paths: Sequence[str], csv: Path | None = None, explain: Path | None = None
) -> Counter[str]:
    """Returns the number of photos of each status. A `csv` of "-" is standard output."""
    csv = csv and csv.expanduser()
    if csv and (csv.is_dir() or has_photo_suffix(csv.name)):
        raise LeafjaxError(f"--csv={csv} names a photo or a folder, not a CSV file.")
    for run in map(RunFolder, paths[:-1]):
        if run.config.exists() and run.split.exists():
            raise LeafjaxError(
                f"{run.path} is a run, not photos. To average it in, give it as --with={run.path}"
            )
    photos = list(each_photo(paths))
    model = load(runs)
    warn_if_synthetic(model.members)
    results = predictions(model, photos)
    if explain:
        from leafjax.workflows.predict_pictures import picture_paths, with_pictures

        results = with_pictures(results, model, picture_paths(explain.expanduser(), paths, photos))
    statuses: Counter[str] = Counter()

    def counted() -> Iterator[Prediction]:
        for prediction in results:
            statuses[prediction.status] += 1
            if prediction.status == "unreadable":
                log.warning(f"Cannot read {prediction.path}: {prediction.reason}.")
            yield prediction

    if not csv:
        _show(counted(), max(map(len, ("predicted", *model.classes))))
    elif csv == Path("-"):
        stream_csv(sys.stdout, _HEADER, _rows(counted(), len(photos)))
    else:
        write_csv(csv, _HEADER, _rows(counted(), len(photos)))
        print(f"{', '.join(f'{count:,} {status}' for status, count in statuses.items())}: {csv}")
    return statuses


def _rows(results: Iterator[Prediction], total: int) -> Iterator[tuple]:
    with progress_bar("Predicting", total) as bar:
        for result in results:
            bar.update()
            confidence = None if result.confidence is None else round(result.confidence, 6)
            yield result.path, result.predicted, confidence, result.status


def _show(results: Iterator[Prediction], width: int) -> None:
    print(f"{'predicted':{width}}  confidence  {'status':10}  path")
    for result in results:
        confidence = "" if result.confidence is None else f"{result.confidence:.1%}"
        reason = f"  ({result.reason})" * (result.status == "uncertain")
        print(f"{result.predicted:{width}}  {confidence:>10}  {result.status:10}  {result.path}{reason}")
