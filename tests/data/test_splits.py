import uuid
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leafjax.data.dataset import Dataset
from leafjax.data.groups import find_groups
from leafjax.data.index import Item
from leafjax.data.pixel_cache import Reading
from leafjax.data.splits import SUBSETS, describe_split, leaked, split
from leafjax.errors import LeafjaxError

FRACTIONS = (0.7, 0.15, 0.15)


def dataset_of(rows):
    """From rows of class, file name and, if need be, group, subset and second."""
    rows = [(*row, *("", "", None)[len(row) - 2 :]) for row in rows]
    items = [
        Item(f"{subset}/{name}/{file}", name, None, subset, group) for name, file, group, subset, _ in rows
    ]
    found = find_groups(items, [Reading(str(i), row[4]) for i, row in enumerate(rows)])
    classes, labels = np.unique([item.name for item in items], return_inverse=True)
    return Dataset(
        paths=[item.path for item in items],
        labels=labels,
        classes=tuple(classes.tolist()),
        given_subsets=[item.subset for item in items],
        **vars(found),
        **dict.fromkeys(
            ["digests", "pixels", "unreadable", "fingerprint", "pixel_key", "seconds", "synthetic"]
        ),
    )


def plain(name, count, subset=""):
    return [(name, f"{n}.jpg", "", subset) for n in range(count)]


def captured(numbers):
    return [
        (name, f"{uuid.UUID(int=2 * n + i)}___RS_HL {n}.JPG") for i, name in enumerate("ab") for n in numbers
    ]


def counts(dataset, subsets):
    classes = range(len(dataset.classes))
    return np.array([[np.sum((dataset.labels == c) & (subsets == s)) for s in SUBSETS] for c in classes])


def assert_no_group_is_divided(dataset, subsets):
    sides = {
        (group, "train" if s == "unused" else s) for group, s in zip(dataset.groups, subsets, strict=True)
    }
    assert len(sides) == len(set(dataset.groups))


@pytest.mark.parametrize("method", ["grouped", "random"])
@pytest.mark.parametrize("fractions", [(0.64, 0.16, 0.2), (0.9, 0, 0.1), (0.5, 0.5, 0), (1, 0, 0)])
def test_single_photos_hit_the_fractions_in_each_class(method, fractions):
    dataset = dataset_of(plain("a", 50) + plain("b", 300))
    found = counts(dataset, split(dataset, method, fractions, 0))
    np.testing.assert_allclose(found, np.outer([50, 300], [*fractions, 0]))


@pytest.mark.parametrize("method", ["grouped", "random"])
def test_the_seed_decides_and_another_class_changes_nothing(method):
    rows = captured(range(300))
    first = split(dataset_of(rows), method, FRACTIONS, 1)
    np.testing.assert_array_equal(split(dataset_of(rows + plain("A", 9)), method, FRACTIONS, 1)[:600], first)
    assert (split(dataset_of(rows), method, FRACTIONS, 2) != first).any()


@pytest.mark.parametrize(("count", "slack", "most_unused"), [(20, 0, 3), (200, 5, 12), (2000, 20, 100)])
@pytest.mark.parametrize("seed", range(3))
def test_exactly_the_training_photos_near_a_held_out_block_are_unused(count, slack, most_unused, seed):
    dataset = dataset_of(captured(range(count)))
    subsets = split(dataset, "grouped", FRACTIONS, seed)
    assert_no_group_is_divided(dataset, subsets)
    for in_order in subsets.reshape(2, count):
        held = np.isin(in_order, ["validation", "test"])
        near = np.convolve(held, np.ones(7), "same") > 0
        np.testing.assert_array_equal(in_order == "unused", near & ~held)
    found = counts(dataset, subsets)
    assert np.abs(found[:, 1:3] - 0.15 * count).max() <= slack
    assert found[:, 3].max() <= most_unused
    assert "capture numbers" in describe_split(dataset, "grouped")


def test_scattered_numbers_lose_no_photos():
    dataset = dataset_of(captured(range(0, 2000, 100)))
    assert counts(dataset, split(dataset, "grouped", FRACTIONS, 0)).tolist() == [[14, 3, 3, 0]] * 2


def test_a_random_split_ignores_groups():
    dataset = dataset_of(captured(range(200)))
    assert counts(dataset, split(dataset, "random", FRACTIONS, 0)).tolist() == [[140, 30, 30, 0]] * 2
    assert "at random" in describe_split(dataset, "random")


@pytest.mark.parametrize("count", [12, 20, 300])
def test_a_class_shot_in_one_steady_session_can_be_split(count):
    dataset = dataset_of([(name, f"{n}.jpg", "", "", 3 * n) for name in "ab" for n in range(count)])
    found = counts(dataset, split(dataset, "grouped", FRACTIONS, 0))
    assert found[:, :3].min() > 0
    assert found[:, 0].min() >= 0.25 * count


def test_groups_that_span_classes_stay_whole_and_balanced():
    rng = np.random.default_rng(0)
    rows = [(name, f"{n}.jpg", f"plant {rng.integers(40)}") for name in "abcd" for n in range(200)]
    dataset = dataset_of(rows + [("rare", f"{n}.jpg", f"plant {n}") for n in range(3)])
    subsets = split(dataset, "grouped", FRACTIONS, 0)
    assert_no_group_is_divided(dataset, subsets)
    assert np.abs(counts(dataset, subsets)[:4, :3] / 200 - FRACTIONS).max() < 0.05
    assert counts(dataset, subsets)[4].tolist() == [1, 1, 1, 0]


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.lists(st.integers(1, 30), min_size=3, max_size=6), st.integers(0, 99))
def test_a_few_groups_are_dealt_within_their_slack_of_a_full_search(sizes, seed):
    rows = [("a", f"{g}-{n}.jpg", f"g{g}") for g, size in enumerate(sizes) for n in range(size)]
    dataset = dataset_of(rows + plain("b", 3))
    subsets = split(dataset, "grouped", FRACTIONS, seed)
    assert_no_group_is_divided(dataset, subsets)
    target = max(1, round(0.15 * sum(sizes)))
    deals = np.indices([3] * len(sizes)).reshape(len(sizes), -1)
    totals = np.stack([sizes @ (deals == subset) for subset in range(3)], 1)
    best = np.abs(totals[totals.min(1) > 0, 1:] - target).sum(1).min()
    assert np.abs(counts(dataset, subsets)[0, 1:3] - target).sum() <= best + max(1, 2 * 0.3 * target)


def test_small_groups_are_held_out_no_more_often_than_others():
    sizes = [40] * 30 + [3, 5, 8, 11]
    rows = [("a", f"{g}-{n}.jpg", f"g{g}") for g, size in enumerate(sizes) for n in range(size)]
    dataset = dataset_of(rows + plain("b", 3))
    held_out = np.mean([split(dataset, "grouped", FRACTIONS, seed) != "train" for seed in range(60)], axis=0)
    assert [held_out[:1200].mean(), held_out[1200:-3].mean()] == pytest.approx([0.3, 0.3], abs=0.08)


def test_a_sources_own_subsets_are_kept():
    rows = (
        plain("a", 9, "train") + plain("b", 9, "train") + plain("b", 2, "validation") + plain("a", 2, "test")
    )
    dataset = dataset_of(rows)
    assert split(dataset, "grouped", FRACTIONS, 0).tolist() == dataset.given_subsets
    assert "own train, validation and test" in describe_split(dataset, "grouped")


@pytest.mark.parametrize("held_out", ["validation", "test"])
def test_a_lone_held_out_subset_is_the_test_set(held_out):
    dataset = dataset_of(plain("a", 17, "train") + plain("b", 17, "train") + plain("a", 5, held_out))
    subsets = split(dataset, "grouped", FRACTIONS, 0)
    assert counts(dataset, subsets).tolist() == [[14, 3, 5, 0], [14, 3, 0, 0]]
    assert set(subsets[-5:]) == {"test"}


def test_a_lone_training_folder_is_split_like_any_other():
    dataset = dataset_of(plain("a", 20, "train") + plain("b", 20, "train"))
    assert Counter(split(dataset, "grouped", FRACTIONS, 0)) == {"train": 28, "validation": 6, "test": 6}


@pytest.mark.parametrize("method", ["grouped", "random"])
def test_a_sources_leaks_are_trained_on_and_marked(method):
    rows = plain("a", 9, "train") + plain("b", 9, "train") + [("b", "x.jpg", "plant 1", "train")]
    rows += [("a", "0_flipLR.jpg", "", "test"), ("b", "y.jpg", "plant 1", "validation")]
    rows += [("a", "z.jpg", "plant 2", "test"), ("a", "z_90deg.jpg", "", "test")]
    dataset = dataset_of(rows)
    subsets = split(dataset, method, FRACTIONS, 0)
    assert subsets.tolist() == dataset.given_subsets
    assert leaked(dataset, subsets).tolist() == [False] * 19 + [True, True, False, False]
    assert "1 test photos share a group" in describe_split(dataset, method)
    assert "the score leaves out" in describe_split(dataset, method)
    subsets[0] = "unused"
    assert np.flatnonzero(leaked(dataset, subsets)).tolist() == [20]


def test_a_test_photo_also_leaks_through_validation():
    rows = plain("a", 3, "train") + plain("b", 3, "train")
    dataset = dataset_of([*rows, ("a", "x.jpg", "", "validation"), ("a", "x_flipLR.jpg", "", "test")])
    assert np.flatnonzero(leaked(dataset, split(dataset, "grouped", FRACTIONS, 0))).tolist() == [7]


def test_a_shared_capture_block_is_no_proof_of_a_leak():
    rows = [(*row, "", "train" if i % 4 else "test") for i, row in enumerate(captured(range(200)))]
    dataset = dataset_of(rows)
    assert not leaked(dataset, split(dataset, "grouped", FRACTIONS, 0)).any()
    assert describe_split(dataset, "grouped").endswith(
        "100 test photos share a group with its training photos."
    )


def test_a_random_split_of_our_own_has_no_leaks_marked():
    dataset = dataset_of([(name, f"{n}.jpg", "one plant") for name in "ab" for n in range(20)])
    assert not leaked(dataset, split(dataset, "random", FRACTIONS, 0)).any()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (plain("a", 9) + plain("b", 2), "'b' is too small to split: it has 2 readable photos"),
        (
            plain("a", 9) + [("b", f"{n}.jpg", f"g{n % 2}") for n in range(9)],
            "'b' .* 9 readable photos in 2 groups",
        ),
        (captured(range(4)), "'a' is too small to split"),
        (plain("a", 9, "train") + plain("A", 2, "test"), "'A' has no photos in the source's training"),
        (plain("a", 9, "validation") + plain("b", 2, "test"), "none for training"),
    ],
)
def test_data_that_cannot_be_split_is_refused(rows, message):
    with pytest.raises(LeafjaxError, match=message):
        split(dataset_of(rows), "grouped", FRACTIONS, 0)


@pytest.mark.parametrize(
    ("method", "fractions", "message"),
    [
        ("groupd", FRACTIONS, "'grouped'"),
        ("random", (0.8, 0.2, 0.2), "fractions"),
        ("random", (0, 0, 1), "fractions"),
    ],
)
def test_bad_settings_are_refused(method, fractions, message):
    with pytest.raises(LeafjaxError, match=message):
        split(dataset_of(plain("a", 9) + plain("b", 9)), method, fractions, 0)
