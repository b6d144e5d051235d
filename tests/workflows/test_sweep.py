import logging
import os
import re
import shutil
import signal
import time
from pathlib import Path

import jax
import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import leafjax
from leafjax import Experiment, LeafjaxError
from leafjax.cli.main import run
from leafjax.config import flattened
from leafjax.data.synthetic import draw_leaf
from leafjax.files import read_json, read_records
from leafjax.runs.experiment import SEED_KEYS, load_experiment
from leafjax.workflows import sweep_training
from leafjax.workflows.sweep_preview import run_needs
from leafjax.workflows.sweep_shard import parse_shard, take_one_gpu

RATE = "optimizer.learning_rate"


@pytest.fixture
def rates(tiny):
    return Experiment(config=tiny(), axes={RATE: (0.01, 0.03)}, seeds=1)


@pytest.fixture(autouse=True)
def trained(monkeypatch):
    """The runs that were trained, by name. Their own pages are left blank, as drawing takes longer than training."""
    names = []

    def train(config, workdir):
        names.append(f"{workdir.parent.name}/{workdir.name}")
        return leafjax.train(config, workdir)

    monkeypatch.setattr(sweep_training, "train", train)
    monkeypatch.setattr("leafjax.workflows.train.write_run_report", lambda run: run.report.touch())
    monkeypatch.setattr("leafjax.reports.sweep.embedded_figure", lambda figure: "")
    return names


def table(workdir, name):
    return read_records(workdir / "tables" / f"{name}.csv")


def experiment_file(folder, tiny_file, axes):
    (folder / "mine.py").write_text(
        "import leafjax\n"
        "def get_experiment():\n"
        f"    return leafjax.Experiment(config=leafjax.get_config({tiny_file!r}), axes={axes!r}, seeds=2)\n"
    )
    return folder / "mine.py"


def test_a_sweep_grows_and_keeps_what_it_has(rates, trained, tmp_path):
    assert not leafjax.sweep(rates, tmp_path).failures
    [difference] = table(tmp_path, "differences")
    assert (difference["method"], difference["verdict"]) == ("test leaves", "no verdict from one seed")
    assert not list(tmp_path.glob("runs/*/*/checkpoints"))
    assert len({path.read_bytes() for path in tmp_path.glob("runs/*/seed=0/split.csv")}) == 1

    trained.clear()
    leafjax.sweep(rates, tmp_path, seeds=2, only={RATE: "1e-2"})
    leafjax.sweep(rates, tmp_path, {RATE: "0.003,0.03"})
    assert trained == [f"{RATE}=0.01/seed=1", f"{RATE}=0.003/seed=0"]
    assert {row[RATE]: row["seeds"] for row in table(tmp_path, "scores")} == {
        "0.01": "2",
        "0.03": "1",
        "0.003": "1",
    }


def test_like_runs_share_their_compiled_step_and_leave_no_arrays(rates, tmp_path, caplog):
    leafjax.sweep(rates, tmp_path, only={RATE: 0.01})
    arrays = len(jax.live_arrays())
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        leafjax.sweep(rates, tmp_path, seeds=2)
    assert not re.search("compilation of jit.(train_block|logits)", caplog.text)
    assert len(jax.live_arrays()) <= arrays


def test_epochs_are_one_run_that_scores_as_separate_ones_would(tiny, trained, tmp_path):
    epochs = Experiment(config=tiny(), axes={"train.epochs": (1, 3)}, seeds=1)
    leafjax.sweep(epochs, tmp_path / "sweep")
    leafjax.sweep(epochs, tmp_path / "sweep", only={"train.epochs": 1})
    assert len(trained) == 1
    leafjax.sweep(epochs, tmp_path / "sweep", {"train.epochs": "2"})
    scores = {row["train.epochs"]: float(row["f1"]) for row in table(tmp_path / "sweep", "scores")}
    assert scores.keys() == {"1", "2", "3"}
    assert scores["2"] == leafjax.train(tiny({"train.epochs": 2}), tmp_path / "alone")["test"]["f1"]


def test_a_failed_run_stops_no_other_and_is_tried_again(tiny_file, trained, tmp_path, capsys):
    file = experiment_file(
        tmp_path, tiny_file, {"model.weights": (str(tmp_path / "lost.safetensors"), "none")}
    )
    for _ in range(2):
        assert run(["sweep", f"--experiment={file}", f"--workdir={tmp_path / 'sweep'}", "--seeds=1"]) == 1
        output = capsys.readouterr()
        assert "1 of 2 runs finished, 1 failed." in output.out and "lost.safetensors" in output.err
    assert [name.endswith("=none/seed=0") for name in trained] == [False, True, False]


def test_an_interrupted_run_has_not_failed_and_resumes(rates, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("leafjax.workflows.train.score", interrupt)
        leafjax.sweep(rates, tmp_path)
    assert re.findall("begun|waiting|failed", leafjax.sweep(rates, tmp_path, dry_run=True).text) == [
        "begun",
        "waiting",
    ]
    monkeypatch.setattr("leafjax.training.trainer.Trainer.train", interrupt)  # no step is left to take
    assert "1 of 2 runs finished" in leafjax.sweep(rates, tmp_path, only={RATE: 0.01}).text


def test_an_interrupt_that_python_would_drop_stops_the_sweep(rates, tmp_path, monkeypatch):
    class Unlucky:
        def __del__(self):
            raise KeyboardInterrupt

    def train(config, workdir):
        Unlucky()
        for _ in range(6000):
            time.sleep(0.01)

    monkeypatch.setattr(sweep_training, "train", train)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores the signal
    with pytest.raises(KeyboardInterrupt):
        leafjax.sweep(rates, tmp_path)
    signal.signal(signal.SIGINT, usual)


def test_a_run_that_another_process_has_is_left_to_it(rates, trained, tmp_path):
    leafjax.sweep(rates, tmp_path, only={RATE: 0.01})
    with FileLock(tmp_path / "runs" / f"{RATE}=0.03" / "seed=0" / ".claim"):
        assert not leafjax.sweep(rates, tmp_path).failures
    assert len(trained) == 1


def test_a_folder_is_never_mixed(rates, tiny, tmp_path):
    leafjax.sweep(rates, tmp_path / "sweep", only={RATE: 0.01})
    before = (tmp_path / "sweep" / "sweep.json").read_bytes()
    for experiment, overrides, message in [
        (rates, {"train.epochs": 3}, "train.epochs is 2 there and 3 here"),
        (Experiment(config=tiny(), axes={"train.imbalance": ["none"]}), {}, f"it varies {RATE}"),
        (rates, {"data.source": _photos(tmp_path / "photos")}, "100 photos from synthetic before, 8 from"),
    ]:
        with pytest.raises(LeafjaxError, match=message):
            leafjax.sweep(experiment, tmp_path / "sweep", overrides)
    assert (tmp_path / "sweep" / "sweep.json").read_bytes() == before
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(LeafjaxError, match="in the way"):
        leafjax.sweep(rates, tmp_path)


def test_a_folder_of_nothing_but_failures_can_be_used_again(rates, tmp_path):
    assert leafjax.sweep(rates, tmp_path, {"model.weights": tmp_path / "lost.safetensors"}).failures
    assert "1 of 1 runs finished." in leafjax.sweep(rates, tmp_path, only={RATE: 0.01}).text


def test_photos_that_change_under_a_sweep_stop_it(rates, leaves, tmp_path, monkeypatch):
    photos = shutil.copytree(leaves, tmp_path / "photos")

    def train(config, workdir):
        next(photos.rglob("*.png")).unlink()
        return leafjax.train(config, workdir)

    monkeypatch.setattr(sweep_training, "train", train)
    with pytest.raises(LeafjaxError, match=r"60 photos from .* 59 from"):
        leafjax.sweep(rates, tmp_path / "sweep", {"data.source": photos})
    assert not list(tmp_path.rglob("metrics.json"))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"axes": {"model.freeze": ("none", "stage9")}}, "model.freeze=stage9: unknown"),
        ({"axes": {"data.fractions": [(0.8, 0, 0.2)]}, "tune": {RATE: [0.1]}}, "needs validation photos"),
    ],
)
def test_every_run_is_checked_before_any_work(tiny, tmp_path, fields, message):
    with pytest.raises(LeafjaxError, match=message):
        leafjax.sweep(Experiment(config=tiny(), **fields), tmp_path / "sweep")
    assert not (tmp_path / "sweep").exists()


def test_a_dry_run_writes_and_fetches_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    text = leafjax.sweep("paper_a_table6", tmp_path / "sweep", dry_run=True).text
    # Ten VGG-19s of 139.6 million weights; 16,010 photos of 25,088 features, masked and not.
    assert "10 runs" in text and "models and results 5.6 GB" in text and "frozen features 3.2 GB" in text
    assert not list(tmp_path.iterdir())


def test_the_estimate_of_the_cache_is_what_a_run_takes(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))
    config = tiny({"model.freeze": "trunk", "segmentation.method": "paper"})
    leafjax.train(config, tmp_path / "run")
    sizes = [
        path.stat().st_size for path in (tmp_path / "cache").rglob("*") if path.suffix in (".u8", ".bin")
    ]
    assert sorted(sizes) == sorted(run_needs(config).cached.values())


def test_two_shards_at_once_do_each_run_once(tiny_file, start_command, tmp_path):
    file, workdir = experiment_file(tmp_path, tiny_file, {RATE: (0.01, 0.03)}), tmp_path / "sweep"
    variables = {
        "LEAFJAX_CACHE": str(tmp_path / "cache"),
        "JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir,
        "SLURM_STEP_NUM_TASKS": "2",  # which would make `train` wait for the other task
    }
    command = ("sweep", f"--experiment={file}", f"--workdir={workdir}")
    shards = [start_command(*command, f"--shard={i}/2", **variables) for i in range(2)]
    logs = [shard.communicate(timeout=900)[1] for shard in shards]
    assert [shard.returncode for shard in shards] == [0, 0], logs
    done = [re.findall(r"Run \d of 2: (\S+)", log) for log in logs]
    assert len(done[0]) == len(done[1]) == 2 and len({*done[0], *done[1]}) == 4
    assert "4 of 4 runs finished." in (workdir / "report.html").read_text()
    assert {
        read_json(path)["config"]["train"]["devices"] for path in workdir.glob("runs/*/*/config.json")
    } == {1}
    # Against a run made alone, from a cache that no other process has touched.
    alone = leafjax.train(
        leafjax.get_config(tiny_file, {"seed": 1, "data.split_seed": 1}), tmp_path / "alone"
    )
    shared = read_json(workdir / "runs" / f"{RATE}=0.01" / "seed=1" / "metrics.json")
    assert shared["test"]["confusion"] == alone["test"]["confusion"]


@pytest.mark.parametrize(
    ("visible", "shard", "expected"),
    [("4,5,6", "4/6", "5"), ("3", "7/8", "3"), ("", "1/2", ""), (None, "1/2", "GPU-b")],
)
def test_a_shard_takes_one_gpu(tmp_path, monkeypatch, visible, shard, expected):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    given = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)} | given)
    take_one_gpu(*parse_shard(shard))
    assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


@pytest.mark.parametrize("text", ["2/2", "1", "-1/2", "0/0", ""])
def test_a_bad_shard_is_refused(text):
    with pytest.raises(LeafjaxError, match="I/N"):
        parse_shard(text)


SHRUNK = {
    "field": {"overrides": {"model.freeze": "trunk"}, "only": {"augmentation.pasted": 0.65}},
    "freezing": {"only": {"model.freeze": ["none", "trunk"]}},
    "segmentation": {"only": {"model.freeze": "trunk", "segmentation.method": "none,paper"}},
    "paper_a_table5": {"overrides": {"train.epochs": "1,2"}},
}


@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in Path(__file__).parents[2].glob("experiments/*.py")} - {"paper_a_table3"}),
)
def test_a_shipped_experiment_runs(name, tiny, tmp_path):
    # The whole of the tiny recipe, so that the experiments share compiled steps with each other.
    experiment, shrunk = load_experiment(name), SHRUNK.get(name, {})
    overrides = {
        key: value for key, value in flattened(tiny()).items() if key not in (*experiment.varied, *SEED_KEYS)
    }
    overrides |= {
        "model.name": "tiny",
        **dict.fromkeys(experiment.tune, "0.01,0.03"),
        **shrunk.get("overrides", {}),
    }
    if "segmentation.method" in experiment.axes and "model.freeze" in overrides:
        overrides["model.freeze"] = "trunk"
    assert not leafjax.sweep(name, tmp_path, overrides, seeds=1, only=shrunk.get("only")).failures
    assert all(row["seeds"] == "1" for row in table(tmp_path, "scores"))
    assert ("not the paper&#39;s recipe" in (tmp_path / "report.html").read_text()) == name.startswith(
        "paper"
    )


def _photos(folder, references=None):
    for label, name in ((0, "Tomato___Early_blight"), (1, "Tomato___healthy")):
        for seed in range(4):
            photo, mask = draw_leaf(label, seed, 48)
            for place, picture in ((folder, photo), (references, photo * mask[..., None].astype(np.uint8))):
                if place:
                    (place / name).mkdir(parents=True, exist_ok=True)
                    Image.fromarray(picture).save(place / name / f"{seed}.png")
    return folder


def test_table_3_scores_masks_beside_the_papers(tmp_path):
    references, workdir = tmp_path / "references", tmp_path / "sweep"
    overrides = {"data.source": _photos(tmp_path / "photos", references), "data.max_per_class": 3}
    with pytest.raises(LeafjaxError, match="--references"):
        leafjax.sweep("paper_a_table3", workdir, overrides)
    only = {"segmentation.method": "paper"}
    assert not leafjax.sweep(
        "paper_a_table3", workdir, overrides, seeds=2, only=only, references=references
    ).failures
    rows = table(workdir, "masks")
    assert [(row["photos"], row["published_ssim_whole"]) for row in rows] == [
        ("3", "0.905"),
        ("3", "0.924"),
        ("6", ""),
    ]
    assert float(rows[1]["iou"]) > 0.8
    next(references.rglob("*.png")).unlink()
    with pytest.raises(LeafjaxError, match="the data is not the same"):
        leafjax.sweep("paper_a_table3", workdir, overrides, references=references)
