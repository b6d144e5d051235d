"""The accelerator's own path against the CPU's. Run with `pytest -m gpu`."""

import jax
import numpy as np
import pytest

import leafjax
from leafjax.files import read_records
from leafjax.runs.folder import RunFolder
from leafjax.training.feed import Feed
from leafjax.training.mesh import make_mesh

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")]

RECIPE = {"optimizer.name": "sgdm", "augmentation.method": "paper", "segmentation.method": "paper"}


def losses(run):
    return [float(row["train_loss"]) for row in read_records(run / "history.csv")]


@pytest.mark.parametrize(
    ("precision", "used", "tolerance"), [("float32", "float32", 1e-4), ("auto", "bfloat16", 0.03)]
)
def test_training_follows_the_cpu(precision, used, tolerance, tiny, tiny_file, start_command, tmp_path):
    flags = [f"--config.{key}={value}" for key, value in RECIPE.items()]
    start_command("train", f"--config={tiny_file}", f"--workdir={tmp_path / 'cpu'}", *flags).communicate()
    leafjax.train(tiny(RECIPE | {"precision": precision}), tmp_path / "gpu")
    assert RunFolder(tmp_path / "gpu").record()["precision"] == used
    np.testing.assert_allclose(losses(tmp_path / "gpu"), losses(tmp_path / "cpu"), rtol=tolerance)


def test_a_small_table_stays_on_the_device():
    assert Feed({"rows": np.arange(10)}, make_mesh(0))._resident is not None


@pytest.mark.parametrize("method", ["paper", "auto"])
def test_masks_equal_the_cpus(method, leaves):
    images = np.stack([leafjax.data.decoding.decode(path) for path in sorted(leaves.rglob("*.png"))])
    with jax.default_device(jax.devices("cpu")[0]):
        expected = np.asarray(leafjax.leaf_mask(images, method))
    assert np.mean(leafjax.leaf_mask(images, method) != expected) < 1e-3
