import numpy as np
import pytest
from flax import nnx
from scipy.spatial.distance import cdist

import leafjax
from leafjax.data.synthetic import draw_leaf
from leafjax.files import read_records
from leafjax.inference.doubt import CLOSE, UNLIKE, Answers
from leafjax.inference.novelty import Gaussian, Probe, Reference
from leafjax.models.network import Head, Network


def test_the_distance_is_mahalanobis():
    random = np.random.default_rng(0)
    traits = random.normal(size=(500, 4)) @ (np.eye(4) + 0.3) * [1, 2, 3, 4]
    expected = cdist(traits, [traits.mean(0)], "mahalanobis", VI=np.linalg.inv(np.cov(traits.T)))[:, 0]
    np.testing.assert_allclose(Gaussian.fit(traits).distances(traits), expected, rtol=0.03)


@pytest.mark.parametrize(("photos", "width"), [(30, 8), (30, 600), (300, 64)])
def test_the_limit_holds_for_new_photos_however_few_there_were(photos, width):
    random = np.random.default_rng(0)
    traits = random.normal(size=(photos + 500, 5)) @ random.normal(size=(5, width))
    traits += random.normal(0, 0.3, traits.shape)
    traits[:, 0] = 0
    reference = Reference.fit("stem", traits[:photos], [str(number // 3) for number in range(photos)])
    assert np.mean(reference.novelty(traits[photos:]) > 1) < 0.05
    assert np.mean(reference.novelty(random.normal(0, 5, (100, width))) > 1) > 0.95


def test_photos_that_are_all_alike_still_give_a_rule():
    reference = Reference.fit("stem", np.ones((2, 3)), ["one", "one"])
    assert (reference.novelty(np.array([[1, 1, 1], [2, 1, 1]])) > 1).tolist() == [False, True]


def test_a_head_that_reads_a_grid_gives_one_trait_a_channel():
    network = Network({"stem": nnx.Sequential()}, Head(3, 2, grid=2, rngs=nnx.Rngs(0)))
    probe, x = Probe(network, "stem"), np.random.default_rng(0).normal(size=(5, 4, 4, 3)).astype(np.float32)
    logits, traits = probe.head(probe.pool(probe.trunk(x)))
    np.testing.assert_allclose(traits, x.mean((1, 2)), atol=1e-6)
    np.testing.assert_allclose(logits, network(x), atol=1e-6)


def test_being_unlike_comes_before_being_close():
    probabilities = np.array([[0.9, 0.1], [0.55, 0.45], [0.55, 0.45], [0.99, 0.01]])
    assert Answers(probabilities, np.array([0.9, 0.9, 2, 2])).doubts.tolist() == ["", CLOSE, UNLIKE, UNLIKE]


@pytest.mark.parametrize(
    "overrides",
    [
        {"data.fractions": (0.8, 0, 0.2), "model.freeze": "stem"},
        {"segmentation.method": "auto", "model.freeze": "trunk"},
    ],
)
def test_new_leaves_are_familiar_and_other_things_are_not(overrides, tiny, leaves, tmp_path):
    results = leafjax.train(tiny({"data.source": leaves} | overrides), tmp_path)
    model = leafjax.load(tmp_path)
    assert (model.temperature == 1) == ("validation" not in results)
    fresh = model.predict(draw_leaf(label, seed, 48)[0] for label in (1, 2, 3) for seed in range(100, 110))
    assert sum(prediction.reason == UNLIKE for prediction in fresh) <= 2
    stripes = np.tile(np.uint8([255, 0, 0]), (32, 32, 1)) * (np.arange(32) % 4 < 2)[:, None]
    things = [np.full((32, 32, 3), (255, 0, 255), np.uint8), stripes]
    assert {(thing.status, thing.reason) for thing in model.predict(things)} == {("uncertain", UNLIKE)}

    rows = read_records(tmp_path / "predictions.csv")
    tested = model.predict([leaves / row["path"] for row in rows])
    assert [p.confidence for p in tested] == pytest.approx(
        [float(row["confidence"]) for row in rows], abs=1e-4
    )
    assert np.mean([p.status == "uncertain" for p in tested]) == results["test"]["uncertain"]


def test_a_model_trained_on_scenes_finds_them_familiar(finished_run, tiny, leaves, tmp_path, monkeypatch):
    # Negatives stand in for scenes, which take long to compile. No other test has this blur, so none shares a step.
    monkeypatch.setattr("leafjax.training.step.scenes", lambda leaves, *_: 255.0 - leaves[0])
    scenes = {"augmentation.method": "scenes", "augmentation.blur": 0.123}
    leafjax.train(tiny({"data.source": leaves} | scenes), tmp_path)
    plain = np.array([draw_leaf(1, seed, 48)[0] for seed in range(100, 108)])

    def unlike(run, photos):
        return np.mean([prediction.reason == UNLIKE for prediction in leafjax.load(run).predict(photos)])

    assert unlike(finished_run, 255 - plain) > 0.5
    assert unlike(tmp_path, 255 - plain) < 0.2 and unlike(tmp_path, plain) < 0.2
