import json
import shutil

import numpy as np
import pytest
from PIL import Image

import leafjax
from leafjax.cli.main import run
from leafjax.errors import LeafjaxError
from leafjax.files import read_records
from leafjax.inference.ensemble import Ensemble
from leafjax.inference.explanation import heatmaps
from leafjax.workflows.predict_pictures import mean_heatmap

# In order of name, these are the last, the first and the second of `finished_run`'s.
RENAMED = {
    "Tomato___healthy": "Tomato leaf",
    "Tomato___Late_blight": "Tomato leaf late blight",
    "Tomato___Tomato_mosaic_virus": "Tomato leaf mosaic virus",
}


@pytest.fixture(scope="module")
def other_run(tmp_path_factory, tiny, leaves):
    """The same photos, with another size, mask, split, class order and spelling."""
    folder = tmp_path_factory.mktemp("other")
    for name, renamed in RENAMED.items():
        shutil.copytree(leaves / name, folder / "data" / renamed)
    overrides = {"data.image_size": 24, "segmentation.method": "paper", "data.fractions": (0.4, 0.1, 0.5)}
    leafjax.train(tiny({"data.source": folder / "data"} | overrides), folder / "run")
    return folder / "run"


def test_members_are_averaged_by_class_name(finished_run, other_run, leaves, tmp_path):
    first, second = (leafjax.load(member).predict(leaves) for member in (finished_run, other_run))
    together = leafjax.load([finished_run, other_run]).predict(leaves)
    for both, one, other in zip(together, first, second, strict=True):
        means = {name: (one.probabilities[name] + other.probabilities[RENAMED[name]]) / 2 for name in RENAMED}
        assert both.probabilities == pytest.approx(means, abs=1e-6)
    csv = tmp_path / "out.csv"
    assert run(["predict", str(finished_run), str(leaves), f"--with={other_run}", f"--csv={csv}"]) == 0
    assert [(row["predicted"], row["status"]) for row in read_records(csv)] == [
        (both.predicted, both.status) for both in together
    ]


def test_an_ensemble_doubts_what_is_no_leaf(finished_run, other_run):
    noise = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    assert leafjax.load([finished_run, other_run]).predict(noise)[0].reason == "unlike the training photos"


def test_what_any_member_has_learnt_is_left_out(finished_run, other_run, leaves, capsys):
    ours, theirs = (
        {row["path"] for row in read_records(member / "predictions.csv")}
        for member in (finished_run, other_run)
    )
    unseen = [path for path in ours if "/".join([RENAMED[path.split("/")[0]], path.split("/")[1]]) in theirs]
    assert run(["evaluate", str(finished_run), f"--with={other_run}", f"--data={leaves}", "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["photos"], scores["left_out"]) == (len(unseen), 60 - len(unseen))
    assert len(unseen) < len(ours)


def test_members_with_other_classes_are_refused(finished_run):
    first, second = leafjax.load(finished_run), leafjax.load(finished_run)
    second.classes = ("rust", *second.classes[1:])
    with pytest.raises(LeafjaxError, match="'Tomato___Late_blight', 'rust'"):
        Ensemble([first, second])
    with pytest.raises(LeafjaxError, match="at least one"):
        leafjax.load([])


def test_a_second_run_is_not_taken_for_photos(finished_run, other_run, leaves, capsys):
    assert run(["predict", str(finished_run), str(other_run), str(leaves)]) == 1
    assert "--with=" in capsys.readouterr().err


def test_members_heatmaps_are_of_the_same_class(finished_run, other_run, leaves):
    model, photo = leafjax.load([finished_run, other_run]), Image.open(leaves / "Tomato___healthy/leaf0.png")
    first, second = model.members
    [ours] = heatmaps(first, np.array(photo.resize((32, 32)))[None], [2])
    [theirs] = heatmaps(second, np.array(photo.resize((24, 24)))[None], [0])
    total = ours + np.array(Image.fromarray(theirs).resize((32, 32), Image.Resampling.BILINEAR))
    np.testing.assert_allclose(mean_heatmap(model, np.array(photo), 2), total / total.max(), atol=1e-5)
