"""What does each part of the `field` recipe give? One part at a time is changed. It needs field photos to score.

leafjax sweep --experiment=field --config.data.outside=plantdoc --workdir=runs/field_ablation
"""

from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

import leafjax
from leafjax.config import flattened

RECIPE = flattened(leafjax.get_config("field"))
INSTEAD = {
    "augmentation.pasted": 0.0,
    "augmentation.layers": 0,
    "augmentation.colour": 0.0,
    "augmentation.tint": 0.0,
    "augmentation.blur": 0.0,
    "model.freeze": "trunk",
    "model.name": "resnet18",
    "model.crops": (0.6,),
}


def one_at_a_time(key: str) -> Callable[[ConfigDict], list[Any]]:
    def values(config: ConfigDict) -> list[Any]:
        unchanged = all(flattened(config)[other] == RECIPE[other] for other in INSTEAD)
        return [RECIPE[key], INSTEAD[key]] if unchanged else [RECIPE[key]]

    return values


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="The field recipe, one part at a time",
        config=leafjax.get_config("field"),
        axes={key: one_at_a_time(key) for key in INSTEAD},
        seeds=3,
    )
