import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.cli.main import run
from leafjax.data.dataset import load_dataset
from leafjax.data.synthetic import draw_leaf
from leafjax.evaluation.backdrops import backdrop, background_tiles
from leafjax.inference.doubt import Answers
from leafjax.inference.scoring import Exam
from leafjax.workflows.shortcuts import shortcut_scores


class Reader:
    """Stands in for a model, and tells two classes apart by one yes or no."""

    classes, sizes = ("a", "b"), (64,)

    def __init__(self, is_b):
        self.is_b = is_b

    def answers(self, images):
        return Answers(np.eye(2)[self.is_b(images[64].astype(int)).astype(int)], np.zeros(len(images[64])))


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Class a is a small leaf on dark grey, and b a large one on light grey."""
    folder, random = tmp_path_factory.mktemp("shortcuts"), np.random.default_rng(0)
    distance = np.hypot(*np.mgrid[-32:32, -32:32])[..., None]
    for name, radius, grey in (("a", 13, 120), ("b", 22, 190)):
        (folder / name).mkdir()
        for number in range(6):
            photo = np.where(distance < radius, (60, 130, 50), grey) + random.normal(0, 3, (64, 64, 1))
            Image.fromarray(photo.astype(np.uint8)).save(folder / name / f"{number}.png")
    Image.new("RGB", (64, 64), "grey").save(folder / "a/no leaf.png")
    return load_dataset(str(folder), 64)


@pytest.mark.parametrize(
    ("is_b", "accuracies", "follows"),
    [
        (lambda images: images[:, :4, :4].mean((1, 2, 3)) > 170, [1, 0.5, 1, 1, 0], 1),
        (lambda images: (images[..., 1] > images[..., 2] + 30).mean((1, 2)) > 0.25, [1, 1, 0.5, 1, 1], 0),
    ],
    ids=["the background", "the leaf"],
)
def test_the_tests_tell_what_a_model_reads(is_b, accuracies, follows, dataset):
    found = shortcut_scores(Exam(Reader(is_b), {64: dataset}, dataset.labels, np.arange(13)))
    forms = ("whole", "leaf", "background", "same_class", "swapped")
    assert [found[form]["accuracy"] for form in forms] == accuracies
    assert (found["swapped"]["follows_background"], found["skipped"]) == (follows, 1)


def test_a_backdrop_shows_neither_the_leaf_nor_where_it_lay():
    photo, mask = draw_leaf(2, 0, 100)
    photo[mask] = (255, 0, 0)
    picture = backdrop(background_tiles(photo, mask), 100, np.random.default_rng(0)).astype(float)
    assert np.abs(picture - np.median(photo[~mask], axis=0)).max() < 30
    assert picture[mask].mean() == pytest.approx(picture[~mask].mean(), abs=0.5)
    assert picture[mask].std(0) == pytest.approx(picture[~mask].std(0), rel=0.15)


def test_the_command_prints_them_or_says_why_not(finished_run, leaves, capsys):
    assert run(["evaluate", str(finished_run), f"--data={leaves}", "--shortcuts"]) == 0
    assert "the background alone" in capsys.readouterr().out
    with pytest.raises(leafjax.LeafjaxError, match="two classes or more"):
        leafjax.evaluate(finished_run, leaves, classes="*healthy", shortcuts=True)
