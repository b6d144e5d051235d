"""Paper A's method: HSV masks, VGG-19's convolutions frozen, its three dense layers retrained.

    leafjax train --config=vgg19_hsv --workdir=runs/vgg19_hsv

3 to 7 hours on 2 cores, by the measured rates of its parts; it has not been run to the end. The paper reports 99.72%
accuracy; a ResNet-50 stand-in gets 67.0% (docs/results.md). docs/papers.md lists what is decided where it is silent.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.default_config()
    config.data.image_size = 224
    config.data.class_caps = (("*yellow*curl*", 3208), ("*late*blight*", 1908))
    config.data.split = "random"
    config.data.fractions = (0.64, 0.16, 0.2)
    config.segmentation.method = "paper"
    config.model.name = "vgg19"
    config.model.freeze = "trunk"
    config.model.hidden = (4096, 4096)  # VGG-19's own; another network is given two like them
    config.model.activation = "tanh"
    config.model.dropout = 0.5
    config.optimizer.name = "sgdm"
    config.optimizer.learning_rate = 1e-5
    config.train.epochs = 300
    config.train.batch_size = 60
    return config
