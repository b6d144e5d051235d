"""A config file with a network small enough to compile in a moment. Load it with `leafjax.get_config(TINY)`."""

import leafjax
from leafjax.models.layers import ConvNorm
from leafjax.models.network import Head, Network


def tiny(num_classes, *, rngs):
    stages = {
        "stem": ConvNorm(3, 8, kernel=3, stride=2, rngs=rngs),
        "stage1": ConvNorm(8, 16, kernel=3, stride=2, rngs=rngs),
    }
    return Network(stages, Head(16, num_classes, dropout=0.1, rngs=rngs))


def get_config():
    leafjax.register_network("tiny", tiny, image_size=32, least_size=8)
    config = leafjax.default_config()
    config.precision = "float32"
    config.data.source = "synthetic"
    config.data.max_per_class = 20
    config.data.fractions = (0.6, 0.2, 0.2)
    config.model.name = "tiny"
    config.model.weights = "none"
    config.optimizer.learning_rate = 0.01
    config.train.epochs = 2
    config.train.batch_size = 16
    return config
