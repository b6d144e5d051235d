import numpy as np
import pytest
from flax import nnx

import leafjax
from leafjax.models.weights import weights_of
from leafjax.training import store


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LEAFJAX_CACHE", str(tmp_path / "cache"))


def entries(tmp_path, kind):
    return list(tmp_path.glob(f"cache/entries/{kind}-*/rows.bin"))


@pytest.mark.parametrize(
    ("freeze", "augmentation", "frozen"),
    [("stem", "paper", "stages/stem/"), ("trunk", "none", "stages/"), ("none", "none", "nothing")],
)
def test_frozen_weights_and_statistics_stay_bit_identical(freeze, augmentation, frozen, tiny, tmp_path):
    config = tiny(
        {"model.freeze": freeze, "augmentation.method": augmentation, "optimizer.weight_decay": 0.1}
    )
    before = weights_of(leafjax.create_model("tiny", 5, "none"))
    leafjax.train(config, tmp_path / "run")
    after = weights_of(leafjax.load(tmp_path / "run").network)
    unchanged = {name for name in before if before[name].tobytes() == after[name].tobytes()}
    assert unchanged == {name for name in before if name.startswith(frozen)}
    assert len(entries(tmp_path, "features")) == (freeze == "trunk")


def test_stored_features_train_the_same_model_as_a_forward_pass(tiny, tmp_path, monkeypatch):
    config = tiny({"model.freeze": "stem", "segmentation.method": "paper", "optimizer.name": "sgdm"})
    monkeypatch.setenv("LEAFJAX_CACHE_GB", "0.0005")
    leafjax.train(config, tmp_path / "forward")
    assert not entries(tmp_path, "features")
    monkeypatch.delenv("LEAFJAX_CACHE_GB")
    leafjax.train(config, tmp_path / "stored")
    assert len(entries(tmp_path, "features")) == 1
    forward, stored = (weights_of(leafjax.load(tmp_path / name).network) for name in ("forward", "stored"))
    for name in forward:
        np.testing.assert_allclose(stored[name], forward[name], atol=1e-5)


def test_features_are_shared_at_their_recorded_cost_unless_their_inputs_differ(tiny, tmp_path):
    base = {"model.freeze": "trunk", "segmentation.method": "paper"}
    first = leafjax.train(tiny(base), tmp_path / "first")["seconds"]
    second = leafjax.train(tiny(base | {"data.split_seed": 1, "model.hidden": (8,)}), tmp_path / "second")[
        "seconds"
    ]
    assert len(entries(tmp_path, "features")) == len(entries(tmp_path, "masks")) == 1
    assert all(first[part] == second[part] > 0 for part in ("decode", "mask", "trunk"))

    leafjax.train(tiny(base | {"seed": 1}), tmp_path / "other weights")
    assert (len(entries(tmp_path, "features")), len(entries(tmp_path, "masks"))) == (2, 1)
    leafjax.train(tiny(base | {"segmentation.hue": (0.1, 0.5)}), tmp_path / "other masks")
    assert (len(entries(tmp_path, "features")), len(entries(tmp_path, "masks"))) == (3, 2)


def test_an_interrupted_store_goes_on_where_it_stopped(tiny, tmp_path, monkeypatch):
    config, over_rows, asked = tiny({"model.freeze": "trunk"}), store.over_rows, []

    def failing_once(function, feed, rows, description):
        asked.append(len(rows))
        for batch in over_rows(function, feed, rows, description):
            yield batch
            if len(asked) == 1:
                with entries(tmp_path, "features")[0].open("ab") as file:
                    file.write(b"half a row")
                raise KeyboardInterrupt

    monkeypatch.setattr(store, "over_rows", failing_once)
    monkeypatch.setattr("leafjax.training.passes.pass_size", lambda feed: 32)
    monkeypatch.setattr(store, "pass_size", lambda feed: 32)
    with pytest.raises(KeyboardInterrupt):
        leafjax.train(config, tmp_path / "run")
    leafjax.train(config, tmp_path / "run")
    assert asked == [100, 68]

    model = leafjax.load(tmp_path / "run")
    pixels = leafjax.data.dataset.load_dataset("synthetic", 32, max_per_class=20).pixels
    features = nnx.jit(lambda network, x: network.pool(network.trunk(x)))
    expected = features(model.network, model.preprocessing.normalised(np.asarray(pixels)))
    stored = np.fromfile(entries(tmp_path, "features")[0], np.float32).reshape(100, 16)
    np.testing.assert_allclose(stored, expected, atol=1e-5)
