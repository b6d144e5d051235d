"""Where the network looked: Grad-CAM (Selvaraju et al. 2017), on the last stage of any network."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int, UInt8

from leafjax.errors import LeafjaxError
from leafjax.inference.model import Model
from leafjax.inference.preprocessing import Images, Preprocessing
from leafjax.models.compiling import compiler_options, stored


def heatmaps(
    model: Model,
    images: UInt8[np.ndarray, "n size size 3"],
    class_indices: Sequence[int] | Int[np.ndarray, " n"],
) -> Float[np.ndarray, "n size size"]:
    """How much each place in each decoded, resized photo speaks for the class given for that photo.

    Each channel of the last stage's map is weighted by the mean gradient of the class's logit over that channel.
    The weighted sum is cut off at 0, enlarged bilinearly and scaled to a peak of 1; where no place speaks for the
    class, all is 0. A channel that is the same everywhere, as DINOv2's class token is, points nowhere and is
    left out. Photos are masked as the model masks them, and seen whole, without its extra crops.
    """
    size, classes = model.preprocessing.image_size, len(model.classes)
    if len(images) != len(class_indices) or not all(0 <= index < classes for index in class_indices):
        raise LeafjaxError(f"each photo needs one class index, from 0 to {classes - 1}.")
    graph, weights = nnx.split(model.network)
    maps = np.empty((len(images), size, size), np.float32)
    # One photo at a time, so one compilation.
    for row, (image, index) in enumerate(zip(images, class_indices, strict=True)):
        maps[row] = _compiled()(graph, model.preprocessing, weights, image[None], int(index))
    return maps


@cache
def _compiled() -> Callable[..., Array]:
    """Made on first use, since asking for the compiler's options starts JAX's backend."""
    return jax.jit(_heatmap, static_argnums=(0, 1), compiler_options=compiler_options())


def _heatmap(
    graph: nnx.GraphDef, preprocessing: Preprocessing, weights: Any, image: Images, index: Int[Array, ""]
) -> Float[Array, "size size"]:
    network = nnx.merge(graph, weights)
    inputs = stored(preprocessing.normalised(preprocessing.masked(image)))
    channels = stored(network.trunk(inputs)[0].astype(jnp.float32))
    gradient = jax.grad(lambda channels: network.head(network.pool(channels[None]))[0, index])(channels)
    varies = jnp.ptp(channels, (0, 1)) > 1e-5 * jnp.abs(channels).max((0, 1))
    evidence = (channels * gradient.mean((0, 1)) * varies).sum(-1)
    heat = jax.image.resize(nnx.relu(evidence), image.shape[1:3], "bilinear")
    return jnp.where(heat > 0, jnp.minimum(heat / heat.max(), 1), 0)
