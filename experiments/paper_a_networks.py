"""Paper A's section 3.5: four networks, each with its convolutions frozen and its own dense layers retrained.

leafjax sweep --experiment=paper_a_networks --workdir=runs/paper_a_networks
"""

from pathlib import Path

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper A, section 3.5: four networks",
        config=leafjax.get_config("vgg19_hsv", {"model.hidden": ()}),
        axes={"model.name": ("vgg19", "alexnet", "googlenet", "resnet50")},
        seeds=5,
        published=Path(__file__).with_suffix(".toml"),
    )
