import pytest

from leafjax.data.dataset import load_dataset
from leafjax.errors import LeafjaxError
from leafjax.files import write_csv

CLEAN = 'path,class,group\nx/1.png,blight,p1\n"x/a, b.png",blight,p1\nx/é.png,sain é,p2\n'


@pytest.fixture
def load(lay_out):
    folder = lay_out(["x/1.png", "x/a, b.png", "x/é.png"])

    def load(text, encoding="utf-8"):
        (folder / "list.csv").write_bytes(text.encode(encoding))
        return load_dataset(str(folder / "list.csv"), 8)

    return load


def test_a_manifest_gives_classes_and_groups(load):
    dataset = load(CLEAN)
    assert dataset.paths == ["x/1.png", "x/a, b.png", "x/é.png"]
    assert (dataset.classes, dataset.labels.tolist()) == (("blight", "sain é"), [0, 0, 1])
    assert dataset.groups == ["p1", "p1", "p2"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\npath;class;group\nx/1.png;blight;p1\nx/a, b.png;blight;p1\nx/é.png;sain é;p2",
        "Group\tLabel\tFile name\tx\np2\tsain é\tx/é.png\np1\tblight\tx/1.png\t1\np1\tblight\tx/a, b.png\n",
        CLEAN.replace("path,class,group", "Leaves of 2024,,\n\n PATH , Class ,GROUP"),
        CLEAN.replace("\n", ",\n,,,\n\n"),
        CLEAN.replace("x/", ".\\x\\"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace(",blight", ", blight ").replace("sain ", "sain\xa0"),
        CLEAN.partition("\n")[2],
        CLEAN + CLEAN,
    ],
    ids="bom cr semicolons tabs title blanks backslashes accents spaces no-header twice".split(),  # noqa: SIM905
)
def test_manifests_as_spreadsheets_save_them_load_the_same(load, text):
    assert load(text).fingerprint == load(CLEAN).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header"),
        ("name,disease\nx/1.png,a\n", "no header with the columns path and class"),
        ("path,class,class\nx/1.png,a,b\n", "two columns"),
        ("path,class\n", "lists no photos"),
        ("path,class\ny/1.png,a\n", "start from the manifest's folder"),
        (CLEAN + "x/2.png\n", "line 5: the class is empty"),
        (CLEAN + "x/2.png,Blight\n", "line 5: the class 'Blight' is 'blight'"),
        (CLEAN + "x/1.png,other,p1\n", "line 5: x/1.png is listed further up"),
        (CLEAN.replace('"', ""), "line 3: there are more cells than columns"),
        (CLEAN.replace('png"', "png"), "line 3: .*quotation mark"),
        ("path,class,subset\nx/1.png,a,holdout\n", "line 2: the subset is 'holdout'"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_its_line(load, text, message):
    with pytest.raises(LeafjaxError, match=message):
        load(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_with_the_remedy(load, encoding):
    with pytest.raises(LeafjaxError, match="CSV UTF-8"):
        load(CLEAN, encoding)


def test_a_runs_split_is_a_manifest(lay_out):
    folder = lay_out(["=a/1.png", "=a/2.png", "=a/3.png"])
    rows = [(f"=a/{n}.png", "=a", n, subset) for n, subset in enumerate(["train", "test", "unused"], 1)]
    write_csv(folder / "split.csv", ["path", "class", "group", "subset"], rows)
    dataset = load_dataset(str(folder / "split.csv"), 8)
    assert (dataset.classes, dataset.given_subsets) == (("=a",), ["train", "test"])
