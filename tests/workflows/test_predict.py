import csv
import shutil

import pytest
from PIL import Image

from leafjax.cli.main import run


@pytest.fixture
def photos(leaves, tmp_path):
    for name in ("a/leaf.png", "b/leaf.png", "b/leaf.jpg", f"{'葉' * 80}.png"):
        (tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(leaves / "Tomato___healthy/leaf0.png", tmp_path / "photos" / name)
    return tmp_path / "photos"


def test_each_readable_photo_gets_a_picture_numbered_by_its_row(finished_run, photos, tmp_path, capsys):
    (photos / "a/empty.jpg").touch()
    Image.new("RGB", (2048, 1000), "blue").save(photos / "wide.png")
    assert run(["predict", str(finished_run), str(photos), f"--explain={tmp_path / 'why'}", "--csv=-"]) == 1
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert (len(rows), rows[0]["status"], rows[4]["status"]) == (6, "unreadable", "uncertain")
    assert {path.name: Image.open(path).size for path in (tmp_path / "why").iterdir()} == {
        **{f"{row}-leaf.explained.jpg": (48, 48) for row in (2, 3, 4)},
        "5-wide.explained.jpg": (1024, 500),
        f"6-{'葉' * 55}.explained.jpg": (48, 48),
    }


def test_pictures_never_lie_among_the_photos_or_replace_one(finished_run, photos, capsys):
    assert run(["predict", str(finished_run), str(photos), f"--explain={photos / 'why'}"]) == 1
    assert "taken for photos" in capsys.readouterr().err and not (photos / "why").exists()
    taken = shutil.copy(photos / "a/leaf.png", photos / "1-leaf.explained.jpg")
    assert run(["predict", str(finished_run), str(photos / "a"), str(taken), f"--explain={photos}"]) == 1
    assert "would overwrite" in capsys.readouterr().err


def test_the_table_says_why_a_photo_is_uncertain(finished_run, tmp_path, capsys):
    Image.new("RGB", (40, 40), "blue").save(tmp_path / "sky.png")
    assert run(["predict", str(finished_run), str(tmp_path)]) == 0
    assert f"uncertain   {tmp_path / 'sky.png'}  (unlike the training photos)" in capsys.readouterr().out
