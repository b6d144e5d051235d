"""Whatever stops a run, and whenever, the same command ends with the same weights."""

import shutil
import signal

import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.cli.main import run
from tests.mishaps import FULL_DISK, outcome, struck

# Two epochs of three steps, on stored features.
RECIPE = {"model.freeze": "stem", "train.checkpoint_steps": 2}
WORKDIR = "essai [1], é"
# In the order in which a run comes to them, each with the folder that it writes in next.
MOMENTS = {
    r"open .*healthy/leaf9\.png": "cache",
    r"os.rename .*features-.*progress\.json": "cache",
    r"step 3 ": WORKDIR,
    r"open .*checkpoints/6\..*progress": WORKDIR,
    r"open .*weights\.safetensors": WORKDIR,
}
STATUSES = {signal.SIGKILL: -9, signal.SIGTERM: -15, signal.SIGINT: 130, FULL_DISK: 1}


@pytest.fixture(scope="module")
def undisturbed(tiny, leaves, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("undisturbed")
    leafjax.train(tiny(RECIPE | {"data.source": leaves}), workdir)
    return outcome(workdir)


@pytest.mark.parametrize("mishap", STATUSES, ids=["SIGKILL", "SIGTERM", "Ctrl-C", "full disk"])
def test_a_run_struck_while_caching_training_and_saving_ends_bit_identical(
    mishap, undisturbed, tiny_file, leaves, tmp_path, monkeypatch, caplog
):
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))
    command = ["train", f"--config={tiny_file}", f"--data={leaves}", f"--workdir={tmp_path / WORKDIR}"]
    command += [f"--config.{key}={value}" for key, value in RECIPE.items()]
    for moment, folder in MOMENTS.items():
        status, errors = struck(command, mishap, moment)
        assert status == STATUSES[mishap] and "Traceback" not in errors, (moment, errors)
        if mishap == FULL_DISK:
            assert all(part in errors.splitlines()[-1] for part in (str(tmp_path / folder), "File too large"))
        if mishap == signal.SIGINT:
            assert errors.splitlines()[-1].startswith("leafjax: interrupted. The same command goes on")
    with caplog.at_level("INFO", "leafjax"):
        assert run(command) == 0
    assert "Resuming at step 6 of 6" in caplog.text
    assert outcome(tmp_path / WORKDIR) == undisturbed
    assert not [
        path for path in (tmp_path / WORKDIR).rglob("*") if "partial" in path.name or "tmp" in path.name
    ]


def test_nothing_cached_outlives_an_edited_added_or_relabelled_photo(
    undisturbed, tiny, leaves, write_leaves, tmp_path, monkeypatch
):
    source = shutil.copytree(leaves, tmp_path / "photos")
    healthy, config = source / "Tomato___healthy", tiny(RECIPE | {"data.source": source})
    leafjax.train(config, tmp_path / "before")
    for path in healthy.iterdir():  # the names, and so the split and the labels, stay as they are
        Image.fromarray(255 - np.asarray(Image.open(path))).save(path)
    leafjax.train(config, tmp_path / "edited")
    assert outcome(tmp_path / "before") == undisturbed != outcome(tmp_path / "edited")

    (healthy / "leaf0.png").rename(source / "Tomato___Late_blight/moved.png")
    write_leaves(source, {healthy.name: 1}, 1, first=100)
    leafjax.train(config, tmp_path / "warm")
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "empty"))
    leafjax.train(config, tmp_path / "cold")
    assert outcome(tmp_path / "warm") == outcome(tmp_path / "cold")


def test_a_full_disk_leaves_the_earlier_answers(finished_run, leaves, tiny_file, tmp_path):
    (answers := tmp_path / "answers.csv").write_text("earlier")
    command = ["predict", str(finished_run), str(leaves), f"--config={tiny_file}", f"--csv={answers}"]
    status, errors = struck(command, FULL_DISK, r"open .*\.partial.*\.csv")
    assert status == 1 and str(answers) in errors.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]
