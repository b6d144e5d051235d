"""The recipe for accuracy: `fast`, for longer, on photos that grow to 224 px.

leafjax train --config=best --workdir=runs/best

On PlantVillage, 34 minutes on 2 cores, to 99.72% on a random split with 20% held out: see docs/results.md.
Validation is always at 224 px, so its score lags far behind until the last third of the epochs.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.get_config("fast")
    config.data.image_size = 224
    # Crops of 128, 160 and 192 px, which the network's strides divide.
    config.augmentation.crop = 6 / 7
    config.train.growth = (2 / 3, 5 / 6, 1.0)
    config.optimizer.weight_decay = 0.05
    config.train.epochs = 12
    return config
