"""A first run, on synthetic leaves with drawn symptoms. Its score says nothing about real leaves.

leafjax train --config=demo --workdir=runs/demo

About 50 s on 2 cores, to an accuracy of 97% to 99%.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.get_config("fast")
    config.data.source = "synthetic"
    config.data.image_size = 128
    config.data.fractions = (0.7, 0.1, 0.2)
    config.train.min_epoch_steps = 1
    config.train.epochs = 8
    return config
