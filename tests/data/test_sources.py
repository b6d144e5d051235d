import shutil
import unicodedata
import zipfile

import numpy as np
import pytest

from leafjax.data import archives
from leafjax.data.dataset import load_dataset
from leafjax.data.decoding import network_input
from leafjax.data.folders import find_photos
from leafjax.errors import LeafjaxError

NAMES = [
    "mildiou précoce/a, b [1].JPG",
    "mildiou précoce/deep/2.png",
    "健康/no extension",
    "健康/葉 (1).jpeg",
]
JUNK = [".DS_Store", "健康/._x.jpg", "__MACOSX/健康/x.jpg", ".ipynb_checkpoints/x.png"]


def load(source, **options):
    return load_dataset(str(source), 8, **options)


def zipped(folder, file, wrapper=""):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob("*"), reverse=True):
            archive.write(path, wrapper + path.relative_to(folder).as_posix())
    return file


def test_junk_is_neither_photo_nor_class(lay_out):
    lay_out({"健康/Thumbs.db": b"\xd0\xcf", "notes/read me.txt": b"text"})
    folder = lay_out(NAMES + JUNK)
    dataset = load(folder)
    assert dataset.paths == NAMES
    assert dataset.classes == ("mildiou précoce", "健康")
    assert dataset.labels.tolist() == [0, 0, 1, 1]
    assert find_photos(folder) == [folder / name for name in NAMES]
    np.testing.assert_array_equal(dataset.pixels, [network_input(folder / name, 8) for name in NAMES])


def test_a_folder_its_zip_and_a_wrapped_or_mac_copy_are_one_data_set(lay_out, tmp_path):
    folder = lay_out(NAMES + JUNK)
    shutil.copytree(folder, tmp_path / "outer/inner/data")
    lay_out(["preview.png"], "outer/inner")
    lay_out({unicodedata.normalize("NFD", name): (folder / name).read_bytes() for name in NAMES}, "mac")
    copies = [tmp_path / "outer", tmp_path / "mac", zipped(folder, tmp_path / "a.zip")]
    copies.append(zipped(folder, tmp_path / "b.ZIP", "wrapper/"))
    assert {(d.fingerprint, d.pixel_key) for d in map(load, copies)} == {
        (load(folder).fingerprint, load(folder).pixel_key)
    }


def test_zip_names_with_backslashes_or_undeclared_utf8(tmp_path, photo):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("caf##\\1.png", photo())
        archive.writestr("./b/1.png", photo())
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(b"caf##", "café".encode()))
    assert load(tmp_path / "a.zip").paths == ["b/1.png", "café/1.png"]


def test_links_are_followed_without_looping(lay_out):
    folder, elsewhere = lay_out(["a/1.png"]), lay_out(["b/1.png", "2.png"], "elsewhere")
    (folder / "b").symlink_to(elsewhere / "b")
    (folder / "a/2.png").symlink_to(elsewhere / "2.png")
    (folder / "a/up").symlink_to(folder)
    (folder / "a/far up").symlink_to(folder.parent)
    (folder / "a/itself").symlink_to(folder / "a/itself")
    assert load(folder).paths == ["a/1.png", "a/2.png", "b/1.png"]
    (folder / "a/broken.png").symlink_to(folder / "gone.png")
    assert folder / "a/broken.png" in find_photos(folder)


def test_a_source_is_never_written_to_and_may_start_with_a_tilde(lay_out, tmp_path, monkeypatch):
    folder = lay_out(NAMES)
    before = {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}
    monkeypatch.setenv("HOME", str(tmp_path))
    assert load("~/photos").paths == NAMES
    assert before == {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


@pytest.mark.parametrize("pattern", ["{subset}/{name}", "x/{subset}/{subset}/{name}", "{name}/{subset}"])
def test_a_class_missing_from_a_subset_shifts_no_label(lay_out, pattern):
    places = [("Train", "a"), ("Train", "b"), ("VAL", "b"), ("test", "a")]
    dataset = load(lay_out([pattern.format(subset=s, name=n) + "/1.png" for s, n in places]))
    assert dataset.classes == ("a", "b")
    found = sorted(zip(dataset.given_subsets, dataset.labels.tolist(), strict=True))
    assert found == [("test", 0), ("train", 0), ("train", 1), ("validation", 1)]


def test_photos_in_no_class_folder_are_left_out_with_a_warning(lay_out, caplog):
    assert load(lay_out(["train/a/1.png", "train/b/1.png", "test/1.png"])).classes == ("a", "b")
    assert "test/1.png" in caplog.text


def test_one_class_loads_and_a_class_may_be_named_like_a_subset(lay_out):
    assert load(lay_out(["a/1.png"], "one")).classes == ("a",)
    assert load(lay_out(["valid/1.png", "invalid/1.png"])).classes == ("invalid", "valid")


def test_classes_one_level_down_are_pointed_out(lay_out, caplog):
    load(lay_out([f"{kind}/{name}/1.png" for kind in ("color", "grey") for name in "ab"]))
    assert "color/a is a class" in caplog.text


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ({"a/notes.txt": b"x"}, "", "no photos in"),
        (["1.png"], "", "not in class folders"),
        (["train/a/1.png", "extra/a/1.png"], "", "train/ beside extra/"),
        (["1.png"], "1.png", "not a data source"),
        (["1.png"], "absent", "does not exist"),
        ({"a.zip": b"PK\3\4 cut short"}, "a.zip", "not a whole zip"),
        ({"a.xlsx": b"PK"}, "a.xlsx", "CSV UTF-8"),
    ],
)
def test_refusals(lay_out, files, source, message):
    with pytest.raises(LeafjaxError, match=message):
        load(lay_out(files) / source)


def test_a_mistyped_keyword_names_the_right_one():
    with pytest.raises(LeafjaxError, match="Did you mean 'plantvillage'"):
        load("plantvilage")


def test_nothing_in_a_zip_is_written_anywhere(tmp_path, photo):
    (tmp_path / "in").mkdir()
    with zipfile.ZipFile(tmp_path / "in/a.zip", "w") as archive:
        for name in ["a/1.png", "b/1.png", "../out.png", "a/../../out.png", "..\\out.png"]:
            archive.writestr(name, photo())
    assert load(tmp_path / "in/a.zip").paths == ["a/1.png", "b/1.png"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "in"]


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_FILE_BYTES", "for a photo"),
        ("_ALWAYS_ALLOWED_BYTES", "times its size"),
        ("MAX_MEMBERS", "1 files"),
    ],
)
def test_a_zip_past_a_limit_is_refused(lay_out, tmp_path, monkeypatch, limit, message):
    file = zipped(lay_out({"a/1.bmp": bytes(1_000_000), "b/1.png": None}), tmp_path / "a.zip")
    monkeypatch.setattr(archives, limit, 1)
    with pytest.raises(LeafjaxError, match=message):
        load(file)


def test_a_damaged_member_of_a_zip_is_unreadable(tmp_path, photo):
    photos = [photo("BMP") for _ in range(20)]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for number, content in enumerate(photos):
            archive.writestr(f"a/{number}.bmp", content)
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes().replace(photos[3][-9:], bytes(9)))
    assert list(load(tmp_path / "a.zip").unreadable) == ["a/3.bmp"]


@pytest.fixture
def crops(lay_out):
    return lay_out([f"{name}/{n}.png" for name in ("Apple [old]", "Tomato_a", "Tomato_b") for n in range(10)])


def test_classes_are_chosen_by_name_or_pattern(crops):
    assert load(crops, classes=("tomato*",)).classes == ("Tomato_a", "Tomato_b")
    assert load(crops, classes=("Tomato_b", "apple [old]")).classes == ("Apple [old]", "Tomato_b")
    with pytest.raises(LeafjaxError, match=r"data\.classes 'Tomatoe_a'. Did you mean 'Tomato_a'"):
        load(crops, classes=("Tomatoe_a",))


def test_caps_draw_the_same_photos_every_time_before_decoding(crops):
    capped = load(crops, max_per_class=6, class_caps=(("*_B", 2), ("absent", 1)))
    assert np.bincount(capped.labels).tolist() == [6, 6, 2]
    for path in set(load(crops).paths) - set(capped.paths):
        (crops / path).write_bytes(b"")
    assert set(load(crops, max_per_class=2).paths) < set(capped.paths)


def test_a_cap_keeps_the_shares_of_given_subsets(lay_out):
    folder = lay_out(
        [f"{subset}/a/{n}.png" for subset, count in [("train", 16), ("test", 4)] for n in range(count)]
    )
    assert load(folder, max_per_class=5).given_subsets == ["test"] + ["train"] * 4
