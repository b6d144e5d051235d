import argparse
import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

from leafjax.cli import segment as command
from leafjax.data.decoding import decode
from leafjax.data.synthetic import draw_leaf
from leafjax.errors import LeafjaxError
from leafjax.files import read_records
from leafjax.imaging.colour import PAPER_THRESHOLDS
from leafjax.imaging.masks import leaf_mask
from leafjax.workflows.segment import segment
from leafjax.workflows.segment_scores import score_photos


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def leaf(path, seed=0, size=96):
    photo, mask = draw_leaf(seed % 5, seed, size)
    save(path, photo)
    return mask


def run(*arguments):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.run(parser.parse_args(list(map(str, arguments))))


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def assert_each_photo_has_its_own_cut_out(out, count):
    rows = read_records(out / "leaves.csv")
    assert len({row[key].lower() for row in rows for key in ("cut_out", "mask")}) == 2 * count
    for row in rows:
        np.testing.assert_array_equal(
            decode(out / row["cut_out"]), decode(row["path"]) & decode(out / row["mask"])
        )


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_outputs_are_leaf_mask_at_the_photos_own_size(tmp_path, method):
    photo = draw_leaf(0, 0, 120)[0][:, 10:100]
    save(tmp_path / "in/a/b.bmp", photo)
    assert run(tmp_path / "in", "--out", tmp_path / "out", "--method", method) == 0
    assert set(files(tmp_path / "out")) == {"a/b.png", "a/b.mask.png", "leaves.csv", "contact_sheet.png"}
    mask = np.asarray(leaf_mask(photo, method))
    np.testing.assert_array_equal(Image.open(tmp_path / "out/a/b.mask.png"), mask * 255)
    np.testing.assert_array_equal(Image.open(tmp_path / "out/a/b.png"), photo * mask[..., None])
    [row] = read_records(tmp_path / "out/leaves.csv")
    assert (row["status"], row["width"], row["height"], int(row["leaf_pixels"])) == (
        "ok",
        "90",
        "120",
        mask.sum(),
    )
    assert 0 < float(row["discoloured_share"]) < 0.6


def test_similar_names_never_share_an_output(tmp_path):
    names = ["x/a.jpg", "x/a.png", "x/A.bmp", "x/a.mask.jpg", "y/a.jpg", "y/b.jpg", "y/b.png/c.jpg"]
    names += ["y/contact_sheet.jpg", f"y/{'n' * 251}.jpg"]
    for seed, name in enumerate(names):
        leaf(tmp_path / name, seed)
    segment([tmp_path / "x", tmp_path / "y", tmp_path / "x/a.jpg"], tmp_path / "out")
    assert_each_photo_has_its_own_cut_out(tmp_path / "out", len(names))


@pytest.mark.parametrize("out", [".", "out"])
def test_running_again_inside_the_input_folder_changes_nothing(tmp_path, out):
    for seed, name in enumerate(["a.png", "b.jpg", "b.mask.png"]):
        leaf(tmp_path / name, seed)
    before = files(tmp_path)
    segment([tmp_path], tmp_path / out)
    after = files(tmp_path)
    segment([tmp_path], tmp_path / out)
    assert before.items() <= after.items()
    assert files(tmp_path) == after
    assert_each_photo_has_its_own_cut_out(tmp_path / out, 3)


def test_other_files_and_other_photos_outputs_survive(tmp_path):
    for seed, name in enumerate(["x/a.jpg", "y/a.jpg", "out/a.png"]):
        leaf(tmp_path / name, seed)
    (tmp_path / "out/leaves.csv").write_text("my own notes")
    segment([tmp_path / "x"], tmp_path / "out")
    before = files(tmp_path / "out")
    segment([tmp_path / "y"], tmp_path / "out")
    changed = {name for name, content in files(tmp_path / "out").items() if before.get(name) != content}
    assert changed == {"a~3.png", "a~3.mask.png", "leaves~2.csv", "contact_sheet.png"}


def test_unreadable_and_blank_photos_are_named_and_the_rest_finish(tmp_path, caplog):
    leaf(tmp_path / "in/good.jpg")
    save(tmp_path / "in/blank.png", np.zeros((1, 200, 3), np.uint8))
    (tmp_path / "in/bad.jpg").write_text("no photo")
    assert run(tmp_path / "in", tmp_path / "missing.jpg", "--out", tmp_path / "out") == 1
    rows = read_records(tmp_path / "out/leaves.csv")
    assert [row["status"] for row in rows] == ["unreadable", "whole_photo", "ok", "unreadable"]
    assert rows[1]["leaf_pixels"] == ""
    assert decode(tmp_path / "out/blank.mask.png").all()
    assert all(name in caplog.text for name in ("bad.jpg", "blank.png", "missing.jpg"))


def test_many_photos_of_many_sizes_compile_once_and_fill_a_bounded_sheet(tmp_path, caplog):
    photo, _ = draw_leaf(0, 0, 110)
    for number in range(70):
        save(tmp_path / f"in/{number}.bmp", photo[: 110 - number % 10, : 110 - number // 10])
    segment([tmp_path / "in/0.bmp"], tmp_path / "out")
    jax.config.update("jax_log_compiles", True)  # the context manager would not reach the threads
    try:
        outcome = segment([tmp_path / "in"], tmp_path / "out")
    finally:
        jax.config.update("jax_log_compiles", False)
    assert "Compiling" not in caplog.text
    assert outcome.statuses == {"ok": 70}
    assert Image.open(outcome.sheet).height < 1500


def test_suggested_thresholds_can_be_passed_back_with_figures(tmp_path, capsys):
    truth = [leaf(tmp_path / f"in/{seed}.png", seed) for seed in range(5)]
    assert run(tmp_path / "in", "--suggest", "--out", tmp_path / "out") == 0
    flags = capsys.readouterr().out.split()
    assert run(tmp_path / "in/2.png", "--out", tmp_path / "out", "--figures", *flags) == 0
    assert np.mean(decode(tmp_path / "out/2.mask.png").any(-1) == truth[2]) > 0.97
    for name in ("histograms.png", "2.figure.png"):
        assert (decode(tmp_path / "out" / name) == (255, 0, 0)).all(-1).any()  # the thresholds' lines


def test_scoring_pairs_photos_with_every_kind_of_reference(tmp_path, caplog):
    names = ["a/1.png", "a/2.png", "a/3.png", "b/1.png", "b/4.png", "c/1.png"]
    masks = [leaf(tmp_path / "in" / name, seed) for seed, name in enumerate(names)]
    photos = [decode(tmp_path / "in" / name) for name in names]
    save(tmp_path / "ref/a/1_final_masked.png", photos[0] * masks[0][..., None])
    save(tmp_path / "ref/a/2.png", np.dstack([photos[1], masks[1] * np.uint8(255)]))
    save(tmp_path / "ref/3_mask.png", masks[2].repeat(2, 0).repeat(2, 1))
    save(tmp_path / "ref/b/1_mask.png", masks[3][..., None] * np.uint8([255, 0, 0]))
    a, b, mean = score_photos([tmp_path / "in"], tmp_path / "ref", "auto", PAPER_THRESHOLDS).records
    assert [(row["class"], row["photos"]) for row in (a, b, mean)] == [("a", 3), ("b", 1), ("mean", 4)]
    assert min(a["iou"], b["iou"], b["lesion_kept"]) > 0.93
    assert a["lesion_kept"] is None
    assert "2 of 6" in caplog.text


def test_scoring_beside_the_photos_names_a_bad_reference(tmp_path, capsys, caplog):
    save(tmp_path / "in/a_mask.png", leaf(tmp_path / "in/a.jpg"))
    save(tmp_path / "in/b_mask.png", leaf(tmp_path / "in/b.jpg")[:50])
    assert run(tmp_path / "in", "--reference", tmp_path / "in", "--out", tmp_path / "out") == 1
    assert "b_mask.png: it is 96x50" in caplog.text
    assert "ssim_windowed" in capsys.readouterr().out
    assert [row["photos"] for row in read_records(tmp_path / "out/scores.csv")] == ["1", "1"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in", "--out"),
        ("empty --out=out", "no photos"),
        ("in --out=in/a.jpg", "is a file"),
        ("in --out=out --method=atuo", "Did you mean 'auto'"),
        ("in --out=out --method=auto --hue=0,1", "--method=paper"),
        ("in --out=out --hue=0.5,0.2", "hue bounds"),
        ("in --reference=empty", "no photo has a reference"),
        ("in --reference=nowhere", "not a folder"),
    ],
)
def test_mistakes_are_explained_before_anything_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    leaf(tmp_path / "in/a.jpg")
    (tmp_path / "empty").mkdir()
    with pytest.raises(LeafjaxError, match=message):
        run(*arguments.split())
    assert list(files(tmp_path)) == ["in/a.jpg"]


def test_segmenting_imports_nothing_heavy():
    heavy = "{'matplotlib', 'flax', 'cv2', 'scipy.ndimage'}"
    code = f"import sys, leafjax.workflows.segment; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
