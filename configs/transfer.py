"""Paper B's method: a whole network fine-tuned by SGD for five epochs. `model.name` picks any of its eleven.

    leafjax train --config=transfer --workdir=runs/transfer

At a 50/50 split of PlantVillage, 47 minutes on 2 cores, to an F1 of 97.4% (the paper: 97.2%). This 90/10 split, for
which the paper reports 98.2%, has not been run. docs/papers.md lists what is decided where the paper is silent.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.default_config()
    config.data.split = "random"
    config.data.fractions = (0.9, 0.0, 0.1)
    config.augmentation.method = "paper"
    config.model.name = "resnet18"
    config.optimizer.name = "sgdm"
    config.optimizer.learning_rate = 3e-4
    config.optimizer.classifier_boost = 10.0
    config.optimizer.weight_decay = 1e-4
    config.train.epochs = 5
    config.train.batch_size = 16
    return config
