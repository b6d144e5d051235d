import shutil
import signal
import time
from types import SimpleNamespace

import jax
import pytest
from orbax.checkpoint import CheckpointManager
from safetensors.numpy import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import leafjax
from leafjax.errors import LeafjaxError
from leafjax.models.weights import weights_of
from leafjax.runs.folder import RunFolder
from leafjax.training.trainer import Trainer
from tests.mishaps import outcome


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


def test_a_long_epoch_is_saved_every_few_minutes_however_slow_saving_is(tiny, tmp_path, monkeypatch):
    train, now, saved = Trainer.train, [0], []

    def taking_a_minute(self, state, steps, block):
        saved.append(max(checkpoints(tmp_path), default=0))
        now[0] += 60
        return train(self, state, steps, block)

    def taking_half_a_minute(self, step, **items):
        now[0] += 30
        return save(self, step, **items)

    save = CheckpointManager.save
    monkeypatch.setattr(Trainer, "train", taking_a_minute)
    monkeypatch.setattr(CheckpointManager, "save", taking_half_a_minute)
    monkeypatch.setattr("leafjax.training.checkpoints.time", SimpleNamespace(monotonic=lambda: now[0]))
    leafjax.train(tiny({"train.epochs": 1, "train.min_epoch_steps": 12}), tmp_path)
    assert len(saved) >= 12 and max(step - last for step, last in enumerate(saved)) == 3


def test_a_run_keeps_others_out_until_ctrl_c_and_then_resumes(start_command, tiny, tiny_file, tmp_path):
    """The installed command, stopped from outside. tests/test_lose_nothing.py has the other ways and moments."""
    overrides = {"train.min_epoch_steps": 150, "train.checkpoint_steps": 23}
    flags = [f"--config.{key}={value}" for key, value in overrides.items()]
    leafjax.train(tiny(overrides), tmp_path / "whole")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children ignore it
    process = start_command(
        *("train", f"--config={tiny_file}", f"--workdir={tmp_path / 'stopped'}", *flags),
        JAX_COMPILATION_CACHE_DIR=jax.config.jax_compilation_cache_dir,
    )
    while not checkpoints(tmp_path / "stopped") and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(LeafjaxError, match="in use by another process"):
            leafjax.train(tiny(overrides), tmp_path / "stopped")
    finally:
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
    assert "leafjax: interrupted" in process.communicate()[1]
    assert process.returncode == 130
    leafjax.train(tiny(overrides), tmp_path / "stopped")
    assert outcome(tmp_path / "stopped") == outcome(tmp_path / "whole")


def test_other_weights_in_the_same_file_do_not_feed_a_frozen_run(tiny, tmp_path):
    file = tmp_path / "start.safetensors"
    recipe = {"model.freeze": "stem", "model.weights": file}
    config = tiny(recipe)
    save_file(weights_of(leafjax.create_model("tiny", weights="none")), file)
    leafjax.train(config, tmp_path / "run")
    save_file(weights_of(leafjax.create_model("tiny", weights="none", seed=1)), file)
    with pytest.raises(LeafjaxError, match=r"start\.safetensors, has changed"):
        leafjax.train(tiny(recipe | {"train.epochs": 3}), tmp_path / "run")


def test_more_epochs_do_not_extend_a_schedule_that_has_ended(finished_run, tiny, tmp_path):
    run, cosine = RunFolder(shutil.copytree(finished_run, tmp_path / "run")), {"optimizer.schedule": "cosine"}
    run.begin(tiny(cosine))
    with pytest.raises(LeafjaxError, match=r"train\.epochs is 2 there and 3 here"):
        leafjax.train(tiny(cosine | {"train.epochs": 3}), run.path)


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
