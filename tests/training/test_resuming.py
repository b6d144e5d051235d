import shutil
import signal
import time

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import leafjax
from leafjax.errors import LeafjaxError
from leafjax.files import read_records
from leafjax.runs.folder import RunFolder
from leafjax.training.trainer import Trainer


def outcome(run):
    losses = [
        (row["epoch"], row["train_loss"], row["validation_loss"]) for row in read_records(run / "history.csv")
    ]
    return losses, (run / "model/weights.safetensors").read_bytes(), (run / "predictions.csv").read_bytes()


def checkpoints(run):
    return [int(path.name) for path in run.glob("checkpoints/*") if path.name.isdigit()]


def test_a_run_stopped_within_an_epoch_ends_bit_identical(tiny, tmp_path, monkeypatch):
    config = tiny({"train.checkpoint_steps": 3, "augmentation.method": "crops", "train.keep": "best"})
    leafjax.train(config, tmp_path / "whole")
    train, taken = Trainer.train, []

    def stopping_once(self, state, steps, block):
        taken.append(steps.start)
        if taken == [0, 1, 2, 3, 4, 5]:
            raise KeyboardInterrupt
        return train(self, state, steps, block)

    monkeypatch.setattr(Trainer, "train", stopping_once)
    with pytest.raises(KeyboardInterrupt):
        leafjax.train(config, tmp_path / "stopped")
    leafjax.train(config, tmp_path / "stopped")
    assert taken[6:] == [3, 4, 5, 6, 7]
    assert outcome(tmp_path / "stopped") == outcome(tmp_path / "whole")
    board = EventAccumulator(str(tmp_path / "stopped/tensorboard")).Reload()
    losses = [pytest.approx(float(loss)) for _, loss, _ in outcome(tmp_path / "whole")[0]]
    assert [(event.step, event.value) for event in board.Scalars("train_loss")] == [
        (1, losses[0]),
        (2, losses[1]),
    ]


def test_real_kills_lose_nothing(start_command, tiny_file, tmp_path):
    def start(name):
        flags = ["--config.train.min_epoch_steps=150", "--config.train.checkpoint_steps=23"]
        return start_command("train", f"--config={tiny_file}", f"--workdir={tmp_path / name}", *flags)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children ignore it
    for kill in (signal.SIGKILL, signal.SIGINT):
        reached, process = max(checkpoints(tmp_path / "killed"), default=0), start("killed")
        while max(checkpoints(tmp_path / "killed"), default=0) <= reached and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(kill)
        errors = process.communicate()[1]
        assert process.returncode != 0
    assert "leafjax: interrupted" in errors
    resumed, whole = start("killed"), start("whole")
    assert "Resuming at step" in resumed.communicate()[1]
    whole.communicate()
    assert outcome(tmp_path / "killed") == outcome(tmp_path / "whole")


def test_more_epochs_extend_a_run_at_a_constant_rate(finished_run, tiny, leaves, tmp_path):
    short = leafjax.train(tiny({"data.source": leaves, "train.epochs": 1}), tmp_path)
    leafjax.train(tiny({"data.source": leaves, "train.epochs": 3}), tmp_path)
    assert outcome(tmp_path) == outcome(finished_run)
    scored = leafjax.train(
        tiny({"data.source": leaves, "train.epochs": 3, "train.score_epochs": (1,)}), tmp_path
    )
    assert scored["epochs"]["1"]["test"] == short["test"]
    assert outcome(tmp_path) == outcome(finished_run)


def test_a_finished_run_is_left_as_it_is_wherever_its_data_has_moved(finished_run, tiny, leaves, tmp_path):
    run = RunFolder(shutil.copytree(finished_run, tmp_path / "run"))
    written = run.metrics.stat().st_mtime_ns
    config = tiny({"data.source": shutil.copytree(leaves, tmp_path / "moved"), "train.epochs": 3})
    assert leafjax.train(config, run.path) == run.results()
    assert run.metrics.stat().st_mtime_ns == written


def test_a_run_is_never_overwritten(finished_run, tiny, leaves, tmp_path):
    run = shutil.copytree(finished_run, tmp_path / "run")
    same = {"data.source": leaves, "train.epochs": 3}
    with pytest.raises(LeafjaxError, match="seed is 0 there and 1 here"):
        leafjax.train(tiny(same | {"seed": 1}), run)
    with pytest.raises(LeafjaxError, match=r"train\.epochs is 3 there and 2 here"):
        leafjax.train(tiny(same | {"train.epochs": 2}), run)
    relabelled = shutil.copytree(leaves, tmp_path / "relabelled")
    (relabelled / "Tomato___healthy/leaf0.png").rename(relabelled / "Tomato___Late_blight/moved.png")
    with pytest.raises(LeafjaxError, match="the photos, their classes or their groups differ"):
        leafjax.train(tiny(same | {"data.source": relabelled}), run)
    with RunFolder(run).locked(), pytest.raises(LeafjaxError, match="in use by another process"):
        leafjax.train(tiny(same), run)
    assert outcome(run) == outcome(finished_run)


@pytest.mark.parametrize("name", ["config.json", "history.csv"])
def test_someone_elses_files_are_never_overwritten(name, tiny, tmp_path):
    (tmp_path / name).write_text("{}")
    with pytest.raises(LeafjaxError, match=name):
        leafjax.train(tiny(), tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["{}"]


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(tiny, tmp_path, monkeypatch):
    train = Trainer.train

    def diverging(self, state, steps, block):
        self.rates[2:] = float("inf")
        return train(self, state, steps, block)

    monkeypatch.setattr(Trainer, "train", diverging)
    with pytest.raises(LeafjaxError, match="NaN or infinite by step 3"):
        leafjax.train(tiny({"train.checkpoint_steps": 1}), tmp_path)
    assert checkpoints(tmp_path) == [2]
    assert not (tmp_path / "model").exists()
