"""Photos and folders as people have them, through the commands. tests/data checks each part by itself."""

import json
import shutil

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import ExifTags, Image, ImageOps

import leafjax
from leafjax.cli.main import run
from leafjax.data.synthetic import draw_leaf
from leafjax.files import read_records
from leafjax.imaging.colour import PAPER_THRESHOLDS
from leafjax.workflows.segment_scores import score_photos
from tests.mishaps import outcome

CLASSES = {"mildiou précoce [2024]": 2, "健康, (здоровый)": 1, "-1+2 <b> $x^$": 3}


def leafjax_command(*arguments):
    return run(list(map(str, arguments)))


def save_turned(image, path, orientation, format=None, **options):
    """Store the picture as a camera would: on its side, with a tag that says how to turn it back."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = {6: 8, 8: 6}.get(orientation, orientation)  # the opposite turn
    image.info["exif"] = exif.tobytes()
    stored = ImageOps.exif_transpose(image)
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(path, format, exif=exif.tobytes(), **options)


def sixteen_bits(image, path):
    path.write_bytes(cv2.imencode(".png", np.asarray(image)[..., ::-1].astype(np.uint16) * 257)[1])


# File names, and how to write them.
FORMS = {
    **{f"turned {n}.jpg": lambda image, path, n=n: save_turned(image, path, n) for n in range(1, 9)},
    "IMG, é [1].HEIC": lambda image, path: save_turned(image, path, 6, quality=90),
    "progressive.JPEG": lambda image, path: image.save(path, progressive=True),
    "cmyk.jpg": lambda image, path: image.convert("CMYK").save(path),
    "palette.png": lambda image, path: image.quantize().save(path),
    "alpha.PNG": lambda image, path: image.convert("RGBA").save(path),
    "sixteen.png": sixteen_bits,
    "葉.webp": lambda image, path: image.save(path, lossless=True),
    "=scan.tif": lambda image, path: image.save(path),
    "paint.bmp": lambda image, path: image.save(path),
    "really a png.jpg": lambda image, path: image.save(path, "PNG"),
    "grey.png": lambda image, path: image.convert("L").save(path),
    "grey16.png": lambda image, path: Image.fromarray(np.asarray(image.convert("L")) * np.uint16(257)).save(
        path
    ),
}


def as_viewed(path):
    """What other libraries' decoders see in the file."""
    if path.suffix == ".HEIC":
        return np.asarray(pillow_heif.open_heif(path))
    if "cmyk" in path.name:  # OpenCV rounds its inks another way
        return np.asarray(Image.open(path).convert("RGB"))
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Class folders of plain PNG files, and the same pictures in every form, wrapped, linked and among junk."""
    pillow_heif.register_heif_opener()
    root = tmp_path_factory.mktemp("twins")
    plain, messy = root / "plain", root / "my photos (1)"
    for name, label in CLASSES.items():
        for folder in (plain / name, root / "elsewhere" / name, messy / "export"):
            folder.mkdir(parents=True, exist_ok=True)
        (messy / "export" / name).symlink_to(root / "elsewhere" / name)
        for seed, (file, save) in enumerate(sorted(FORMS.items())):
            path, leaf = messy / "export" / name / f"{seed:02} {file}", draw_leaf(label, seed, 64)[0][8:56]
            save(Image.fromarray(leaf), path)
            assert as_viewed(path).shape == leaf.shape
            Image.fromarray(as_viewed(path)).save(plain / name / f"{seed:02}.png")
        for junk in (f"{name}/._00.jpg", f"__MACOSX/{name}/00.jpg", ".ipynb_checkpoints/00.png"):
            (messy / "export" / junk).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, messy / "export" / junk)
        for junk in (".DS_Store", f"{name}/Thumbs.db", f"{name}/notes.txt"):
            (messy / "export" / junk).write_text("no photo")

    def state():
        return {path: path.lstat().st_ctime_ns for path in (root, *root.rglob("*"))}

    for path in state():
        path.chmod(0o555)
    before = state()
    yield plain, messy
    assert state() == before  # which holds for root too, who may write anywhere
    for path in before:
        path.chmod(0o755)


def test_train_learns_the_same_weights(twins, tiny_file, tmp_path):
    for source in twins:
        workdir = tmp_path / source.name
        assert (
            leafjax_command("train", f"--config={tiny_file}", f"--data={source}", f"--workdir={workdir}") == 0
        )
        assert leafjax.load(workdir).classes == tuple(sorted(CLASSES))
    assert outcome(tmp_path / twins[0].name)[:2] == outcome(workdir)[:2]
    paths = [row["path"] for row in read_records(workdir / "split.csv")]
    assert len(paths) == 60 and all((source / "export" / path).is_file() for path in paths)


def test_evaluate_gives_the_same_scores(twins, finished_run, capsys):
    pairs = dict(zip(CLASSES, leafjax.load(finished_run).classes, strict=True))
    for source in twins:
        assert (
            leafjax_command("evaluate", finished_run, f"--data={source}", f"--class-map={pairs}", "--json")
            == 0
        )
    plain, messy = map(json.loads, capsys.readouterr().out.splitlines())
    assert plain == messy and plain["photos"] == 60


def test_predict_gives_the_same_answers(twins, finished_run, tmp_path):
    answers = []
    for source in twins:
        assert leafjax_command("predict", finished_run, source, f"--csv={tmp_path / 'answers.csv'}") == 0
        answers.append([list(row.values())[1:] for row in read_records(tmp_path / "answers.csv")])
    assert answers[0] == answers[1] and len(answers[0]) == 60


def test_segment_cuts_the_same_leaves(twins, tmp_path):
    cuts, name = [], min(CLASSES)
    for folder, out in (
        (twins[0] / name, tmp_path / "plain"),
        (twins[1] / "export" / name, tmp_path / "messy"),
    ):
        assert leafjax_command("segment", folder, f"--out={out}") == 0
        cuts.append([Image.open(out / row["cut_out"]).tobytes() for row in read_records(out / "leaves.csv")])
    assert cuts[0] == cuts[1] and len(cuts[0]) == 20


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
def test_a_transparent_reference_is_turned_upright_with_its_transparency(suffix, tmp_path):
    photo, mask = (part[:80] for part in draw_leaf(0, 0, 96))
    Image.fromarray(photo).save(tmp_path / "a.png")
    save_turned(Image.fromarray(np.dstack([photo, mask * np.uint8(255)])), tmp_path / f"a_mask.{suffix}", 6)
    assert score_photos([tmp_path / "a.png"], tmp_path, "auto", PAPER_THRESHOLDS).records[-1]["iou"] > 0.9


@pytest.mark.parametrize(
    ("counts", "message"),
    [((), "no photos"), ((9,), "one class"), ((9, 2), "'1' is too small"), ((9, 9), "empty.jpg")],
    ids=["empty", "one class", "small class", "unreadable"],
)
def test_train_refuses_in_one_line_and_leaves_nothing(
    counts, message, tiny_file, write_leaves, tmp_path, capsys
):
    (source := tmp_path / "photos").mkdir()
    for label, count in enumerate(counts):
        write_leaves(source, {str(label): label}, count)
    if message.endswith(".jpg"):
        (source / "0" / message).touch()
    workdir = tmp_path / "run"
    assert leafjax_command("train", f"--config={tiny_file}", f"--data={source}", f"--workdir={workdir}") == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and not workdir.exists()
