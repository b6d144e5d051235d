"""From masked photos to the features that the head reads: the one path of scoring, prediction and export."""

from jaxtyping import Array, Shaped

from leafjax.inference.preprocessing import Preprocessing
from leafjax.models.chunks import in_chunks
from leafjax.models.compiling import stored
from leafjax.models.network import Features, Network


def pooled_features(
    network: Network, preprocessing: Preprocessing, images: Shaped[Array, "batch size size 3"]
) -> Features:
    """The trunk's pooled output, averaged over each photo's views."""
    views = preprocessing.normalised(preprocessing.views(images))
    inputs = stored(views.reshape(-1, *views.shape[2:]))
    features = in_chunks(lambda chunk: network.pool(network.trunk(chunk)), inputs)
    return features.reshape(*views.shape[:2], features.shape[1]).mean(1)
