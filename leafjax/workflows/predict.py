"""Predicting for photos and folders, into a table on standard output or a CSV file."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from leafjax.data.folders import has_photo_suffix
from leafjax.errors import LeafjaxError
from leafjax.files import write_csv
from leafjax.inference.model import load
from leafjax.inference.prediction import Prediction, each_photo, predictions
from leafjax.progress import log, progress_bar


def predict(run: str, paths: Sequence[str], csv: Path | None = None) -> Counter[str]:
    """Returns the number of photos of each status."""
    if csv and (csv.is_dir() or has_photo_suffix(csv.name)):
        raise LeafjaxError(f"--csv={csv} names a photo or a folder, not a CSV file.")
    photos = list(each_photo(paths))
    model = load(run)
    if model.synthetic:
        log.warning("This model was trained on synthetic leaves: its answers say nothing about real ones.")
    statuses: Counter[str] = Counter()

    def counted() -> Iterator[Prediction]:
        for prediction in predictions(model, photos):
            statuses[prediction.status] += 1
            if prediction.status == "unreadable":
                log.warning(f"Cannot read {prediction.path}: {prediction.reason}.")
            yield prediction

    if csv:
        _write(csv.expanduser(), counted(), len(photos))
        print(f"{', '.join(f'{count:,} {status}' for status, count in statuses.items())}: {csv}")
    else:
        _show(counted(), max(map(len, ("predicted", *model.classes))))
    return statuses


def _write(csv: Path, results: Iterator[Prediction], total: int) -> None:
    def rows() -> Iterator[tuple]:
        with progress_bar("Predicting", total) as bar:
            for result in results:
                bar.update()
                confidence = None if result.confidence is None else round(result.confidence, 6)
                yield result.path, result.predicted, confidence, result.status

    write_csv(csv, ("path", "predicted", "confidence", "status"), rows())


def _show(results: Iterator[Prediction], width: int) -> None:
    print(f"{'predicted':{width}}  confidence  {'status':10}  path")
    for result in results:
        confidence = "" if result.confidence is None else f"{result.confidence:.1%}"
        print(f"{result.predicted:{width}}  {confidence:>10}  {result.status:10}  {result.path}")
