import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from PIL import Image

import leafjax
from leafjax.data.synthetic import draw_leaf
from leafjax.inference.explanation import heatmaps
from leafjax.inference.model import Blueprint, Model
from leafjax.inference.preprocessing import Preprocessing
from leafjax.models import dinov2
from leafjax.models.blocks import AveragePool
from leafjax.models.network import Head, Network
from leafjax.models.weights import load_weights, random_tensor, shapes_of, weights_of

SIZE = 32
LEAVES = np.stack([draw_leaf(label, 0, SIZE)[0] for label in range(3)])


def model_of(stages, head, size=SIZE, **preprocessing):
    """A network with seeded weights, whose input is the photo on a scale of 0 to 1."""
    network = nnx.eval_shape(lambda: Network(stages(nnx.Rngs(0)), head(nnx.Rngs(0))))
    load_weights(network, {name: random_tensor(name, shape, 0) for name, shape in shapes_of(network).items()})
    settings = Preprocessing(size, (0, 0, 0), (1, 1, 1), **preprocessing)
    return Model(network, Blueprint("made up"), ("red", "green", "blue"), settings)


def colour_model(**options):
    """Its channels are the colours of 4 x 4 blocks, and each class is one colour against the other two."""
    model = model_of(lambda _: {"stem": AveragePool(4, 4)}, lambda rngs: Head(3, 3, rngs=rngs), **options)
    load_weights(model.network, weights_of(model.network) | {"head/classifier/kernel": 2 * np.eye(3) - 1})
    return model


def drawn(evidence, size=SIZE):
    """Rectified, enlarged by Pillow and scaled."""
    heat = Image.fromarray(evidence.clip(0).astype(np.float32)).resize(
        (size, size), Image.Resampling.BILINEAR
    )
    assert np.max(heat) > 0
    return np.asarray(heat) / np.max(heat)


def last_maps(model, images):
    inputs = model.preprocessing.normalised(images)
    return np.asarray(jax.jit(lambda network, x: network.trunk(x))(model.network, inputs))


def test_under_average_pooling_it_is_the_class_activation_map(finished_run):
    model = leafjax.load(finished_run)
    evidence = last_maps(model, LEAVES) @ weights_of(model.network)["head/classifier/kernel"]
    classes = evidence.max((1, 2)).argmax(1)
    expected = [drawn(maps[..., index]) for maps, index in zip(evidence, classes, strict=True)]
    np.testing.assert_allclose(heatmaps(model, LEAVES, classes), expected, atol=1e-4)


def test_each_class_points_at_its_own_planted_patch():
    image = np.full((SIZE, SIZE, 3), 40, np.uint8)
    image[4:12, 20:28, 0] = image[20:28, 0:8, 2] = 255
    red, green, blue = heatmaps(colour_model(), np.stack([image] * 3), [0, 1, 2])
    assert red[6:10, 22:26].min() > 0.99 and not red[14:].any() and not red[:, :18].any()
    assert blue[22:26, 2:6].min() > 0.99 and not blue[:18].any() and not blue[:, 10:].any()
    assert not green.any()


def test_what_the_mask_hides_is_not_pointed_at():
    image = np.zeros((1, SIZE, SIZE, 3), np.uint8)
    image[:, :8, :8], image[:, 20:, 20:] = (0, 255, 0), (20, 150, 20)  # the first is too bright for a leaf
    (plain,), (masked,) = (heatmaps(colour_model(segmentation=m), image, [1]) for m in ("none", "paper"))
    assert plain[2, 2] == pytest.approx(1) and plain[28, 28] < 0.5
    assert masked[2, 2] == 0 and masked[28, 28] == pytest.approx(1)


def test_a_grid_head_with_a_hidden_layer_matches_the_chain_rule():
    model = model_of(
        lambda _: {"stem": AveragePool(4, 4)}, lambda rngs: Head(3, 3, grid=8, hidden=(16,), rngs=rngs)
    )
    weights, (maps,) = weights_of(model.network), last_maps(model, LEAVES[:1])
    first, second = weights["head/hidden/0/kernel"], weights["head/classifier/kernel"]
    active = maps.transpose(2, 0, 1).ravel() @ first > 0
    evidence = maps @ ((first * active) @ second).reshape(3, 64, 3).mean(1)
    index = evidence.max((0, 1)).argmax()
    np.testing.assert_allclose(
        heatmaps(model, LEAVES[:1], [index])[0], drawn(evidence[..., index]), atol=1e-4
    )


def test_a_transformer_that_reads_only_its_class_token_shows_what_each_patch_is_worth():
    def stages(rngs):
        return {"stem": dinov2.Embedding(rngs=rngs), "stage1": dinov2.Stage(dinov2.Block(rngs=rngs))}

    model = model_of(stages, lambda rngs: Head(768, 3, rngs=rngs), size=42)
    network, image = model.network, draw_leaf(2, 0, 42)[0][None]
    network.attends = True
    network.head.classifier.kernel[...] *= np.arange(768)[:, None] < 384

    @jax.jit
    def losses(network, image):
        """By central differences, as each of the nine patches moves towards the mean one."""
        maps = network.trunk(image / 255, until="stem")
        steps = 0.05 * np.eye(9).reshape(9, 3, 3, 1) * (maps - maps.mean((1, 2)))
        logits = network.head(
            network.pool(network.trunk(jnp.vstack([maps + steps, maps - steps]), after="stem"))
        )
        return (logits[:9, 1] - logits[9:, 1]).reshape(3, 3)

    expected = drawn(np.asarray(losses(network, image)), 42)
    np.testing.assert_allclose(heatmaps(model, image, [1])[0], expected, atol=0.02)


def test_no_photos_give_no_maps_and_wrong_classes_are_refused():
    model = colour_model()
    assert heatmaps(model, LEAVES[:0], []).shape == (0, SIZE, SIZE)
    for classes in ([0, 1], [0, 1, 3], [0, -1, 1]):
        with pytest.raises(leafjax.LeafjaxError, match="from 0 to 2"):
            heatmaps(model, LEAVES, classes)
