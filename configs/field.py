"""For photos taken outdoors: DINOv2, fine-tuned on laboratory leaves pasted into made-up scenes.

leafjax train --config=field --workdir=runs/field

About 90 minutes on one core, to 94% on PlantVillage's test photos and 46% on PlantDoc's: see docs/results.md.
"""

from ml_collections import ConfigDict

import leafjax


def get_config() -> ConfigDict:
    config = leafjax.default_config()
    config.data.image_size = 224
    config.augmentation.method = "scenes"
    config.augmentation.crop = 0.625
    config.augmentation.scale = (0.28, 1.1)
    config.augmentation.pasted = 0.65
    config.augmentation.colour = 0.5
    config.augmentation.tint = 1.0
    config.augmentation.blur = 1.2
    config.model.name = "dinov2_small"
    config.model.freeze = "stage2"
    # A random classifier's gradients, or a rate much higher than this, wreck what DINOv2 knows.
    config.model.blank_classifier = True
    config.optimizer.learning_rate = 3e-5
    config.optimizer.classifier_boost = 30.0
    config.optimizer.weight_decay = 0.01
    config.optimizer.schedule = "one_cycle"
    config.train.epochs = 2
    config.train.min_epoch_steps = 30
    config.train.batch_size = 16
    config.train.growth = (0.8, 1.0)
    config.train.imbalance = "upsample"
    config.train.blend = 0.3
    config.train.label_smoothing = 0.1
    return config
