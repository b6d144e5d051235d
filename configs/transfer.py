"""Paper B's method: a whole network fine-tuned by SGD for five epochs. `model.name` picks any of its eleven.

    leafjax train --config=transfer --workdir=runs/transfer

The paper reports an F1 of 98.2% for ResNet-18 at this 90/10 split. docs/papers.md lists what is decided where it
is silent.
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
