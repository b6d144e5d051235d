"""Paper A's Table 6: does masking raise the accuracy and save time?

leafjax sweep --experiment=paper_a_table6 --workdir=runs/paper_a_table6

With a ResNet-50 stand-in and three seeds, 32 minutes on 2 cores, to 76.6% without the mask and 67.0% with
it: see docs/results.md.
"""

from pathlib import Path

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper A, Table 6: masked or not",
        config=leafjax.get_config("vgg19_hsv"),
        axes={"segmentation.method": ("none", "paper")},
        seeds=5,
        published=Path(__file__).with_suffix(".toml"),
    )
