"""A run on several devices or hosts is the run on one, to float32 rounding."""

import socket

import numpy as np
import pytest
import safetensors.numpy

import leafjax
from leafjax.files import read_records
from leafjax.training import feed, mesh

# Paper A's batch of 60 divides between 4 devices, and is padded on 8.
RECIPE = {
    "optimizer.name": "sgdm",
    "optimizer.learning_rate": 0.05,
    "augmentation.method": "crops",
    "train.batch_size": 60,
    "train.min_epoch_steps": 3,
}


@pytest.fixture(scope="module")
def alone(tiny, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("alone")
    leafjax.train(tiny(RECIPE | {"train.devices": 1}), workdir)
    return workdir


@pytest.fixture
def start(start_command, tiny_file, tmp_path):
    flags = [f"--config.{key}={value}" for key, value in RECIPE.items()]
    return lambda *extra, **options: start_command(
        "train", f"--config={tiny_file}", f"--workdir={tmp_path}", *flags, *extra, **options
    )


def finish(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output + errors


def assert_same_run(ours, theirs, tolerance=1e-5):
    for column in ("train_loss", "validation_loss"):
        losses = [[float(row[column]) for row in read_records(run / "history.csv")] for run in (ours, theirs)]
        np.testing.assert_allclose(*losses, rtol=tolerance)
    weights, expected = (
        safetensors.numpy.load_file(run / "model/weights.safetensors") for run in (ours, theirs)
    )
    for name in expected:
        np.testing.assert_allclose(weights[name], expected[name], 10 * tolerance, tolerance, err_msg=name)


def test_eight_devices_with_a_padded_batch(start, alone, tmp_path):
    assert "8 x cpu" in finish(start(devices=8))
    assert_same_run(tmp_path, alone)


def test_four_devices_share_the_rounded_products(start, tiny, tmp_path, tmp_path_factory):
    wide = {"precision": "bfloat16", "model.hidden": (64, 64), "train.batch_size": 256, "train.epochs": 1}
    wide["data.max_per_class"] = 50
    alone = tmp_path_factory.mktemp("alone")
    leafjax.train(tiny(RECIPE | wide | {"train.devices": 1}), alone)
    flags = [f"--config.{key}={value}" for key, value in wide.items()]
    assert "4 x cpu in bfloat16" in finish(start(*flags, devices=4))
    assert_same_run(tmp_path, alone, tolerance=1e-3)


def test_a_run_begun_on_four_devices_resumes_on_one(start, alone, tiny, tmp_path, caplog):
    assert "4 x cpu" in finish(start("--config.train.epochs=1", devices=4))
    with caplog.at_level("INFO", "leafjax"):
        leafjax.train(tiny(RECIPE | {"train.devices": 1}), tmp_path)
    assert "Resuming at step 3" in caplog.text
    assert_same_run(tmp_path, alone)


def test_two_hosts_of_two_devices(start, alone, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        flags = [f"--coordinator=127.0.0.1:{probe.getsockname()[1]}", "--processes=2"]
    leader, follower = map(finish, [start(*flags, f"--process={number}", devices=2) for number in (0, 1)])
    assert "4 x cpu" in leader
    assert "Report:" in leader and "Report:" not in follower
    assert_same_run(tmp_path, alone)


@pytest.mark.parametrize("resident", [False, True])
def test_the_accelerators_feed_of_many_steps_a_dispatch(resident, alone, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(feed.Feed, "_fits", lambda self: resident)
    monkeypatch.setattr(feed.Feed, "block_steps", lambda *_, **__: 2)
    leafjax.train(tiny(RECIPE | {"train.devices": 1}), tmp_path)
    assert_same_run(tmp_path, alone)


@pytest.mark.parametrize(
    ("slurm", "joined"),
    [
        ({"SLURM_NTASKS": "8"}, []),
        ({"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NUM_NODES": "2"}, [[0, 1]]),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_NUM_NODES": "2"}, [None]),
    ],
)
def test_only_the_tasks_of_an_srun_step_join(slurm, joined, monkeypatch):
    calls = []
    monkeypatch.setattr(
        mesh.jax.distributed, "initialize", lambda *_, local_device_ids: calls.append(local_device_ids)
    )
    for name, value in (slurm | {"CUDA_VISIBLE_DEVICES": "2,3"}).items():
        monkeypatch.setenv(name, value)
    mesh.join_hosts()
    assert calls == joined


def test_more_devices_than_there_are(tiny, tmp_path):
    with pytest.raises(leafjax.LeafjaxError, match=r"train\.devices is 999"):
        leafjax.train(tiny({"train.devices": 999}), tmp_path)
