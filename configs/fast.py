"""The default: the quickest way to a good model.

leafjax train --config=fast --workdir=runs/fast

On PlantVillage, 5 to 14 minutes on 2 cores, by the processor, to 95.9% on this split, 97.9% over five seeds' splits,
and 99.6% on a random one: see docs/performance.md.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.default_config()
    config.data.image_size = 160
    config.augmentation.method = "crops"
    config.model.name = "mobilenet_v2"
    config.model.freeze = "stage2"
    config.optimizer.name = "adamw"
    config.optimizer.learning_rate = 2e-3
    config.optimizer.weight_decay = 0.01
    config.optimizer.schedule = "one_cycle"
    config.train.epochs = 5
    config.train.min_epoch_steps = 30
    config.train.label_smoothing = 0.1
    return config
