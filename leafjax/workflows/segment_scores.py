"""Paper A's Table 3: masks scored against reference masks or cut-outs, class by class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from leafjax.data.decoding import decode, opened
from leafjax.data.folders import photo_names
from leafjax.errors import LeafjaxError
from leafjax.evaluation.masks import Photo, Score, as_reference, score_mask, summarise
from leafjax.files import write_records
from leafjax.imaging.colour import Thresholds
from leafjax.imaging.masks import checked_settings
from leafjax.imaging.ssim import WINDOW
from leafjax.progress import log
from leafjax.workflows.segment_outputs import Input, OutputFolder, find_inputs
from leafjax.workflows.segment_photo import each, segment_photo

_ENDING = re.compile(r"[._ -](final_masked|masked|mask|segmented|seg|gt)$", re.IGNORECASE)


class Scores(NamedTuple):
    records: list[dict[str, Any]]
    failed: int  # pairs that could not be read or compared


def score_photos(
    paths: Sequence[Path], references: Path, method: str, thresholds: Thresholds, out: Path | None = None
) -> Scores:
    """The records are one per class (a photo's folder), then one whose class is `mean`.

    The keys are `class`, `photos`, `iou`, `leaf_kept`, `ssim_whole`, `ssim_windowed`, `ssim_to_file` (None
    unless the references are cut-outs), `lesion_kept` and `lesion_correlation` (None unless they mark lesions).
    """
    thresholds = checked_settings(method, thresholds)
    pairs = _pair(find_inputs(paths), references)

    def work(pair: tuple[Path, Path]) -> Score:
        photo = decode(pair[0])
        if min(photo.shape[:2]) < WINDOW:
            raise LeafjaxError(f"cannot score {pair[0]}: SSIM needs {WINDOW} pixels a side.")
        reference = as_reference(_read_reference(pair[1], photo))
        if not reference.leaf.any():
            raise LeafjaxError(f"cannot score against {pair[1]}: it shows no leaf.")
        leaf = segment_photo(photo, method, thresholds)
        return score_mask(photo, leaf.mask, leaf.discoloured_share, reference)

    classes = defaultdict(list)
    for (path, _), score in each(work, pairs, "Scoring"):
        if score:
            classes[path.absolute().parent.name].append(score)
    if not classes:
        raise LeafjaxError(f"no photo could be scored against {references}.")
    records = summarise(classes)
    if out:
        write_records(OutputFolder(out).table("scores", list(records[0])), records)
    return Scores(records, len(pairs) - records[-1]["photos"])


def _pair(photos: Sequence[Input], folder: Path) -> list[tuple[Path, Path]]:
    """Each photo with the reference of its name: in the matching subfolder, or anywhere if the name is unique."""
    if not folder.is_dir():
        raise LeafjaxError(f"{folder} is not a folder of references.")
    files = [folder / name for name in photo_names(folder)]
    given = {photo.path.resolve() for photo in photos}
    if given <= {file.resolve() for file in files}:  # photos and references side by side
        files = [file for file in files if _ENDING.search(file.stem) or file.resolve() not in given]
    resolved = {file.resolve() for file in files}
    photos = [photo for photo in photos if photo.path.resolve() not in resolved]

    by_stem: dict[str, dict[Path, Path]] = defaultdict(dict)
    for file in sorted(files, key=lambda file: bool(_ENDING.search(file.stem))):  # `a.mask.png` beats `a.png`
        for stem in (file.stem, _ENDING.sub("", file.stem)):
            by_stem[stem][file.parent.relative_to(folder)] = file
    namesakes = Counter(photo.name.stem for photo in photos)
    pairs = []
    for photo in photos:
        places = by_stem[photo.name.stem]
        match = places.get(photo.name.parent) or places.get(Path(photo.path.absolute().parent.name))
        if not match and len(places) == namesakes[photo.name.stem] == 1:
            [match] = places.values()
        if match:
            pairs.append((photo.path, match))
    if not pairs:
        raise LeafjaxError(
            f"no photo has a reference in {folder}. That of a.jpg is named a.png, a_mask.png or a_final_masked.jpg."
        )
    if skipped := len(photos) - len(pairs):
        log.warning("Skipping %d of %d photos, which have no reference.", skipped, len(photos))
    return pairs


def _read_reference(path: Path, photo: Photo) -> Photo:
    """The picture on black, at the photo's size."""
    picture = decode(path)
    with opened(path) as image:
        if image.has_transparency_data:  # which `decode` shows as white
            alpha = decode(image.convert("RGBA").getchannel("A"))  # turned upright like the picture
            picture[alpha < 128] = 0
    (h, w), (height, width) = picture.shape[:2], photo.shape[:2]
    if abs(w * height / (h * width) - 1) > 0.02:
        raise LeafjaxError(f"cannot score against {path}: it is {w}x{h}, and its photo is {width}x{height}.")
    return np.asarray(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))


def scores_table(records: Sequence[dict[str, Any]]) -> str:
    """The records in columns, without those that the references leave empty."""
    keys = [key for key in records[-1] if any(record[key] is not None for record in records)]
    rows = [keys, *([_cell(record[key]) for key in keys] for record in records)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    )


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
