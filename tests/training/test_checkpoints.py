import os

import numpy as np
import orbax.checkpoint as ocp
import pytest

from leafjax.errors import LeafjaxError
from leafjax.training.checkpoints import Checkpoints

ARRAY = np.arange(1000, dtype=np.float32)


def test_a_checkpoint_in_orbaxs_default_format_is_resumed_and_replaced(tmp_path):
    arrays = ocp.args.StandardSave({"packed": ARRAY.view(np.uint32)})
    with ocp.CheckpointManager(tmp_path) as manager:
        manager.save(1, args=ocp.args.Composite(arrays=arrays, progress=ocp.args.JsonSave({"step": 1})))
    assert (tmp_path / "1/arrays/manifest.ocdbt").exists()
    for step in (1, 2):
        checkpoints = Checkpoints(tmp_path, 1)
        assert checkpoints.progress() == {"step": step}
        np.testing.assert_array_equal(checkpoints.arrays(ARRAY), ARRAY * step)
        checkpoints.save(step + 1, ARRAY * (step + 1), {"step": step + 1})
    assert [path.name for path in tmp_path.iterdir()] == ["3"]


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100)], ids=["lost", "cut"])
def test_a_damaged_checkpoint_is_never_taken_for_a_whole_one(damage, tmp_path):
    Checkpoints(tmp_path, 1).save(1, ARRAY, {})
    damage(max(tmp_path.glob("1/arrays/packed/*"), key=lambda path: path.stat().st_size))
    with pytest.raises(LeafjaxError, match="cannot be read"):
        Checkpoints(tmp_path, 1).arrays(ARRAY)


@pytest.mark.parametrize("name", ["runs\\first", os.fsdecode(b"pr\xe9coce")], ids=["backslash", "latin-1"])
def test_a_path_that_could_not_be_resumed_from_is_refused(name, tmp_path):
    with pytest.raises(LeafjaxError, match="Choose another workdir"):
        Checkpoints(tmp_path / name, 1)
    assert not list(tmp_path.iterdir())
