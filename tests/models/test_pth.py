"""Files that torch.save wrote (scripts/record_references.py), read without PyTorch."""

import pickle
import zipfile

import numpy as np
import pytest

from leafjax.errors import LeafjaxError
from leafjax.models.pth import read_pth
from tests.models.seeded import REFERENCES

containers = pytest.mark.parametrize("container", ["zip", "legacy"])


@containers
@pytest.mark.parametrize("kind", ["state", "training"])
def test_views_types_and_wrappers_read_back(kind, container):
    tensors = read_pth(REFERENCES / f"{kind}-{container}.pth")
    base = np.arange(24.0).reshape(2, 3, 4)
    expected = {
        **dict.fromkeys(["weight", "running_var"], np.ones(2)),
        **dict.fromkeys(["bias", "running_mean"], np.zeros(2)),
        **dict.fromkeys(["whole", "half", "brain", "double"], base),
        "num_batches_tracked": np.array(0.0),
        "turned": base.transpose(2, 0, 1),
        "part": base[1, 1:, ::2],
        "parameter": base + 1,
    }
    assert tensors.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_array_equal(tensors[name].astype(float), value, strict=True)


@containers
def test_a_whole_pickled_module_is_refused_with_the_remedy(container):
    with pytest.raises(LeafjaxError, match=r"torch\.nn.*state_dict\(\)"):
        read_pth(REFERENCES / f"module-{container}.pth")


@containers
def test_no_code_from_the_file_runs(container, tmp_path):
    marker, path = tmp_path / "marker", tmp_path / "weights.pth"

    class Touch:
        def __reduce__(self):
            return open, (str(marker), "w")

    if container == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weights/data.pkl", pickle.dumps({"weight": Touch()}))
    else:
        path.write_bytes(pickle.dumps(Touch()))
    with pytest.raises(LeafjaxError, match="runs no code"):
        read_pth(path)
    assert not marker.exists()


@containers
def test_a_file_cut_short_anywhere_is_refused(container, tmp_path):
    whole, path = (REFERENCES / f"state-{container}.pth").read_bytes(), tmp_path / "cut.pth"
    for length in [*range(0, len(whole), 37), len(whole) - 1]:
        path.write_bytes(whole[:length])
        with pytest.raises(LeafjaxError, match=r"cut\.pth"):
            read_pth(path)
