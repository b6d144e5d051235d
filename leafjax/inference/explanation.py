"""Where the network looked: Grad-CAM (Selvaraju et al. 2017), for any network."""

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
from leafjax.models.layers import FeatureMap


def heatmaps(
    model: Model,
    images: UInt8[np.ndarray, "n size size 3"],
    class_indices: Sequence[int] | Int[np.ndarray, " n"],
) -> Float[np.ndarray, "n size size"]:
    """How much each place in each decoded, resized photo speaks for the class given for that photo.

    Each channel of the last stage's map is weighted by the mean gradient of the class's logit over that channel.
    The weighted sum is cut off at 0, enlarged bilinearly and scaled to a peak of 1; where no place speaks for the
    class, all is 0. Photos are masked as the model masks them, and seen whole, without its extra crops.

    A transformer's answer lies mostly in its class token, which has no place. So its map is taken one stage
    earlier, where the gradient reaches each patch through attention, and a patch scores its own gradient times
    its departure from the mean patch: to first order, what the logit would lose if that patch were an average one.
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
    stage = network.stage_names[-2 if network.attends else -1]

    def logit(maps: FeatureMap) -> Array:
        return network.head(network.pool(network.trunk(maps, after=stage)))[0, index]

    maps = stored(network.trunk(inputs, until=stage))
    gradient = jax.grad(logit)(maps)
    if network.attends:
        maps -= maps.mean((1, 2), keepdims=True)
    else:
        gradient = gradient.mean((1, 2), keepdims=True)
    evidence = (maps * gradient).sum(-1)[0]
    heat = jax.image.resize(nnx.relu(evidence), image.shape[1:3], "bilinear")
    return jnp.where(heat > 0, jnp.minimum(heat / heat.max(), 1), 0)
