import uuid
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.sparse.csgraph import connected_components

from leafjax.data import groups
from leafjax.data.captures import capture_number
from leafjax.data.dataset import load_dataset
from leafjax.data.index import Item
from leafjax.data.pixel_cache import Reading

ID = "0a1b2c3d-0000-4000-8000-0123456789ab___"


def grouping(paths, seconds=None, **options):
    items = [Item(path, path.split("/")[-2], None) for path in paths]
    readings = [
        Reading(path, second) for path, second in zip(paths, seconds or [None] * len(paths), strict=True)
    ]
    return groups.find_groups(items, readings, **options)


def together(paths, names):
    members = defaultdict(set)
    for path, name in zip(paths, names, strict=True):
        members[name].add(path)
    return [group for group in members.values() if len(group) > 1]


def captured(names):
    return [f"a/{uuid.UUID(int=i)}___{name}.JPG" for i, name in enumerate(names)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (ID + "RS_Erly.B 6330.JPG", ("rs_erly.b", 6330)),
        (ID + "RS_Erly.B 6330_new30degFlipLR.JPG", ("rs_erly.b", 6330)),
        (ID + "UF.GRC_YLCV_Lab 03361.JPG", ("uf.grc_ylcv_lab", 3361)),
        (ID + "GHLB2 Leaf 23.1.JPG", ("ghlb2 leaf", 23)),
        (ID + "GHLB_PS leaf 23.1 Day 9 .jpg", ("ghlb_ps leaf", 23)),
        (ID + "GH_HL Leaf 380.1JPG.JPG", ("gh_hl leaf", 380)),
        ("Matt.S_CG 7480.JPG", ("matt.s_cg", 7480)),
        (ID + "2700323949_95aa2eaa01_o.jpg", None),
        (ID + "CG1.JPG", None),
        ("IMG_6330.JPG", None),
        ("Leaf 23.jpg", None),
    ],
)
def test_only_plantvillage_names_have_capture_numbers(name, expected):
    assert capture_number(f"a/{name}") == expected


@pytest.mark.parametrize(
    "mark", ["_90deg", "_flipLR", "_new200degFlipTB", "_newGRR", "_180deg_flipTB", " - Copy (2)"]
)
def test_a_copy_stays_with_its_original(mark):
    paths = ["train/a/1.jpg", "train/a/2.jpg", f"test/a/1{mark}.JPG", "train/b/1.jpg"]
    found = grouping(paths)
    assert together(paths, found.groups) == [{paths[0], paths[2]}]
    assert found.rules == {groups.COPIES: 2}


def test_generic_names_are_not_copies():
    paths = [
        "x/a/1.jpg",
        "y/a/1.jpg",
        "x/b/1.jpg",
        "x/a/1.png",
        "x/a/leaf.jpg",
        "x/a/leaf_1.jpg",
        "x/a/leaf (2).jpg",
    ]
    assert grouping(paths).rules == {}
    paths += ["y/a/1_90deg.jpg", "x/a/9_90deg.jpg", "x/a/9_flipLR.jpg"]
    assert together(paths, grouping(paths).groups) == [{"y/a/1.jpg", "y/a/1_90deg.jpg"}, set(paths[-2:])]


def test_identical_files_are_joined_across_classes(lay_out, photo):
    same = photo()
    dataset = load_dataset(str(lay_out({"a/1.png": same, "a/2.png": None, "b/x.png": same})), 8)
    assert dataset.groups == ["a/1.png", "a/2.png", "a/1.png"]
    assert dataset.rules == {groups.IDENTICAL: 2}


@pytest.mark.parametrize(("count", "size"), [(2000, 40), (300, 20), (20, 1)])
def test_blocks_are_consecutive_and_shrink_to_give_fifteen_groups(count, size):
    found = grouping(captured(f"RS_HL {n}" for n in range(count)))
    assert found.groups == [found.groups[n - n % size] for n in range(count)]
    assert set(Counter(found.groups).values()) == {size}


def test_a_leaf_is_never_cut_and_prefixes_never_mix():
    names = [
        f"{prefix} Leaf {n}{rest}"
        for prefix in ("GHLB", "GH_HL")
        for n in range(40)
        for rest in ("", ".1", " Day 9")
    ]
    found = np.array(grouping(captured(names)).groups).reshape(2, 40, 3)
    assert (found == found[..., :1]).all()
    assert not set(found[0].flat) & set(found[1].flat)


def test_numbers_far_apart_are_not_neighbours():
    found = grouping(captured(f"RS_HL {n}" for n in [1, 3, 500, 900]))
    assert sorted(found.neighbours.tolist()) == [[0, 1], [1, 0]]


def test_shots_seconds_apart_are_joined_by_their_exif(lay_out, photo):
    def shot(time, camera="one"):
        exif = Image.Exif()
        exif[0x0110] = camera
        exif.get_ifd(0x8769)[0x9003] = time
        return photo("JPEG", exif=exif)

    times = [
        "2024:05:01 10:59:58",
        "2024:05:01 11:00:03",
        "2024:05:01 11:02:00",
        *["0000:00:00 00:00:00"] * 2,
    ]
    files = {f"a/{n}.jpg": shot(time) for n, time in enumerate(times)}
    files |= {"a/other.jpg": shot(times[0], "two"), "b/0.jpg": shot(times[0])}
    dataset = load_dataset(str(lay_out(files)), 8)
    assert together(dataset.paths, dataset.groups) == [{"a/0.jpg", "a/1.jpg"}]
    assert dataset.rules == {groups.SHOT_TOGETHER: 2}


def test_a_steady_session_is_cut_at_its_pauses():
    seconds = [12 * leaf + 2 * shot for leaf in range(10) for shot in range(3)]
    found = grouping([f"a/{n}.jpg" for n in range(30)], seconds)
    assert list(Counter(found.groups).values()) == [3] * 10
    assert len(found.neighbours)


@pytest.mark.parametrize("count", [3, 20, 500])
def test_one_time_on_every_photo_joins_nothing(count):
    assert grouping([f"a/{n}.jpg" for n in range(count)], [946684800] * count).rules == {}


def test_another_rule_can_be_added():
    found = grouping(["a/1.jpg", "a/2.jpg", "a/3.jpg"], more_rules={"look alike": {0: "x", 2: "x"}})
    assert (found.groups, found.rules) == (["a/1.jpg", "a/2.jpg", "a/1.jpg"], {"look alike": 2})


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.lists(st.dictionaries(st.integers(0, 11), st.integers(0, 5)), max_size=4))
def test_joining_matches_scipys_connected_components(rules):
    linked = np.array(
        [[any(i in r and r[i] == r.get(j) for r in rules) for j in range(12)] for i in range(12)]
    )
    expected, found = connected_components(linked)[1], groups.join(12, rules)
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)
