"""From photos as users hand them over to a stream of predictions."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from leafjax.data.decoding import Photo, UnreadablePhoto, decode, network_input
from leafjax.data.folders import find_photos
from leafjax.errors import LeafjaxError
from leafjax.threads import in_order

if TYPE_CHECKING:
    from leafjax.inference.ensemble import Ensemble

_CHUNK = 64


@dataclass(frozen=True)
class Prediction:
    path: str  # empty for an array or an image in memory
    predicted: str
    confidence: float | None
    status: str  # ok, uncertain or unreadable
    probabilities: dict[str, float] = field(default_factory=dict, repr=False)
    reason: str = ""  # why the status is not ok


def each_photo(photos: Any) -> Iterator[Any]:
    """The photos in a path, a folder, an image, a batch of images, or any iterable of these."""
    if isinstance(photos, str | os.PathLike):
        path = Path(photos).expanduser()
        found = find_photos(path) if path.is_dir() else [path]
        if not found:
            raise LeafjaxError(f"{path} holds no photos.")
        yield from found
    elif isinstance(photos, bytes | Image.Image) or getattr(photos, "ndim", 0) in (2, 3):
        yield photos
    elif isinstance(photos, Iterable):
        for item in photos:
            yield from each_photo(item)
    else:
        raise LeafjaxError(f"a photo must be a path, an array or a PIL image, not {type(photos).__name__}.")


def predictions(model: "Ensemble", photos: Photo | Iterable[Photo]) -> Iterator[Prediction]:
    """Predictions in the order of the photos. Memory does not grow with their number."""

    def read(photo: Photo) -> dict[int, np.ndarray] | UnreadablePhoto:
        try:
            photo = decode(photo) if len(model.sizes) > 1 else photo
            return {size: network_input(photo, size) for size in model.sizes}
        except UnreadablePhoto as error:
            return error

    remaining = each_photo(photos)
    while chunk := list(itertools.islice(remaining, _CHUNK)):
        decoded = list(in_order(read, chunk, ahead=_CHUNK))
        readable = [sized for sized in decoded if isinstance(sized, dict)]
        answers = model.answers({s: np.array([sized[s] for sized in readable]) for s in model.sizes})
        rows = zip(answers.probabilities.tolist(), answers.doubts.tolist(), strict=True)
        for photo, image in zip(chunk, decoded, strict=True):
            path = str(photo) if isinstance(photo, Path) else ""
            if isinstance(image, UnreadablePhoto):
                yield Prediction(path, "", None, "unreadable", reason=image.cause)
            else:
                row, doubt = next(rows)
                chances = dict(zip(model.classes, row, strict=True))
                best = max(chances, key=chances.__getitem__)
                yield Prediction(path, best, chances[best], "uncertain" if doubt else "ok", chances, doubt)
