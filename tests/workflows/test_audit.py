import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.cli.main import run
from leafjax.data.dataset import load_dataset
from leafjax.data.synthetic import draw_leaf
from leafjax.errors import LeafjaxError


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def leaf(seed):
    return draw_leaf(0, seed, 128)[0]


@pytest.fixture
def flawed():
    for n in range(12):
        write(f"data/{'train' if n < 8 else 'test'}/{'ab'[n % 2]}/{n}.png", leaf(n))
    shutil.copy("data/train/a/0.png", "data/test/a/same.png")
    write("data/test/b/<b>turned.jpg", np.rot90(leaf(1)))
    write("data/train/b/mirror.jpg", leaf(2)[:, ::-1])
    for n in range(3):
        Path(f"data/train/a/bad{n}.jpg").write_bytes(b"text" * n)
    return "data"


def test_every_flaw_is_found_and_standard_output_is_one_json_object(flawed, capsys):
    before = sorted(Path(flawed).rglob("*"))
    assert run(["audit", flawed, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["photos"], found["classes"]) == (15, {"a": 7, "b": 8})
    assert found["subsets"] == {"train": {"a": 4, "b": 5}, "test": {"a": 3, "b": 3}}
    assert [file["path"] for file in found["unreadable"]] == [f"train/a/bad{n}.jpg" for n in range(3)]
    assert found["identical"] == [["test/a/same.png", "train/a/0.png"]]
    assert found["label_conflicts"] == [{"train/a/2.png": "a", "train/b/mirror.jpg": "b"}]
    assert found["near_duplicates"] == [
        ["test/b/<b>turned.jpg", "train/b/1.png"],
        ["train/a/2.png", "train/b/mirror.jpg"],
    ]
    assert [(leak["path"], leak["kind"], leak["other_path"]) for leak in found["leaks"]] == [
        ("test/a/same.png", "identical", "train/a/0.png"),
        ("test/b/<b>turned.jpg", "near duplicate", "train/b/1.png"),
    ]
    assert Path(found["page"]).parent == Path.cwd()
    page = Path(found["page"]).read_text(encoding="utf-8")
    assert "&lt;b&gt;turned" in page and "<b>turned" not in page
    assert page.count("<img") == page.count('src="data:image/') > 10
    assert sorted(Path(flawed).rglob("*")) == before
    with pytest.raises(LeafjaxError, match="more than 5%"):  # though the audit has cached them at this size
        load_dataset(flawed, 64)


def test_the_words_name_each_flaw(flawed, capsys):
    assert run(["audit", flawed, "--page=out/page.html"]) == 0
    said = capsys.readouterr().out
    for part in (
        "15 photos in 2 classes",
        "bad0.jpg: the file is empty",
        "mirror.jpg (b)",
        "2 of 6 test photos",
    ):
        assert part in said
    assert Path("out/page.html").exists()


def test_a_manifests_group_leaks():
    for n in range(3):
        write(f"data/{n}.png", leaf(n))
    Path("data/m.csv").write_text("path,class,group,subset\n0.png,a,p,train\n1.png,a,p,val\n2.png,a,q,test\n")
    (leak,) = leafjax.audit("data/m.csv")["leaks"]
    assert list(leak.values()) == ["1.png", "validation", "same leaf", "0.png", "train"]


@pytest.mark.parametrize(("part", "shortcut"), [(np.s_[:, :], True), (np.s_[4:12, 4:12], False)])
def test_only_a_telling_border_is_a_shortcut(part, shortcut):
    rng = np.random.default_rng(0)
    for n, name in enumerate("a" * 60 + "b" * 40 + "c"):
        pixels = rng.integers(0, 100, (16, 16, 3), np.uint8)
        pixels[part] += np.uint8(150 * (name == "b"))
        write(f"data/{name}/{n}.png", pixels)
    border = leafjax.audit("data")["border"]
    assert (border["shortcut"], border["accuracy"] == 1) == (shortcut, shortcut)
    assert (border["photos"], border["largest_class_share"], border["classes_left_out"]) == (20, 0.6, ["c"])


@pytest.mark.parametrize(("names", "bad"), [("aaa", ""), ("ab", ""), ("a", "b"), ("", "ab")])
def test_one_class_tiny_classes_and_nothing_readable(names, bad, capsys):
    for n, name in enumerate(names):
        write(f"data/{name}/{n}.png", leaf(n))
    for name in bad:
        Path(f"data/{name}").mkdir(parents=True)
        Path(f"data/{name}/x.jpg").touch()
    assert run(["audit", "data"]) == 0
    said = capsys.readouterr().out
    assert f"data: {len(names)} photo" in said and "Not scored" in said
    assert said.count("the file is empty") == len(bad)


def test_the_page_never_goes_into_the_data(tmp_path, monkeypatch):
    write("data/a/0.png", leaf(0))
    with pytest.raises(LeafjaxError, match="inside the data folder"):
        leafjax.audit("data", page="data/a/page.html")
    with pytest.raises(LeafjaxError, match=r"ends in \.html"):
        leafjax.audit("data", page="notes.txt")
    monkeypatch.chdir("data/a")
    page = Path(leafjax.audit("..")["page"])
    assert page.exists() and not page.is_relative_to(tmp_path)
