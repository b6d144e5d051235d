"""`predict --explain`: a picture for each photo, of where the model looked."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from leafjax.data.decoding import decode, network_input
from leafjax.errors import LeafjaxError
from leafjax.files import replacing
from leafjax.inference.ensemble import Ensemble
from leafjax.inference.explanation import heatmaps
from leafjax.inference.prediction import Prediction
from leafjax.reports.explanation import overlay

_LONGEST_SIDE = 1024
_LONGEST_STEM = 55  # characters, of up to four bytes each, in a name of at most 255


def picture_paths(folder: Path, given: Sequence[str], photos: Sequence[Path]) -> list[Path]:
    """Where each photo's picture goes. It is numbered by its row, since photos in two folders may share a name."""
    real = folder.resolve()
    for path in given:
        if real.is_relative_to(Path(path).expanduser().resolve()):
            raise LeafjaxError(
                f"--explain={folder} lies within {path}, where its pictures would be taken for photos. "
                "Choose another folder."
            )
    digits = len(str(len(photos)))
    names = [
        f"{row:0{digits}}-{photo.stem[:_LONGEST_STEM]}.explained.jpg" for row, photo in enumerate(photos, 1)
    ]
    for taken in {real / name for name in names} & {photo.resolve() for photo in photos}:
        raise LeafjaxError(f"--explain={folder} would overwrite the photo {taken}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return [folder / name for name in names]


def with_pictures(
    results: Iterable[Prediction], model: Ensemble, paths: Sequence[Path]
) -> Iterator[Prediction]:
    """The same predictions, each once its picture is written."""
    for prediction, path in zip(results, paths, strict=True):
        if prediction.status != "unreadable":
            photo = decode(prediction.path)
            heatmap = mean_heatmap(model, photo, model.classes.index(prediction.predicted))
            shown = Image.fromarray(photo)
            shown.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            with replacing(path) as scratch:
                overlay(np.asarray(shown), heatmap).save(scratch, quality=90)
        yield prediction


def mean_heatmap(model: Ensemble, photo: np.ndarray, label: int) -> np.ndarray:
    """The members' maps for one of the ensemble's classes, averaged and scaled to a peak of 1."""
    maps, side = [], max(model.sizes)
    for member, columns in zip(model.members, model.columns, strict=True):
        [own] = heatmaps(
            member, network_input(photo, member.preprocessing.image_size)[None], [columns[label]]
        )
        maps.append(np.asarray(Image.fromarray(own).resize((side, side), Image.Resampling.BILINEAR)))
    total = np.sum(maps, axis=0)
    return total / (total.max() or 1)
