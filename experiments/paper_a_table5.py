"""Paper A's Table 5: five lengths of training, which are one run scored five times.

leafjax sweep --experiment=paper_a_table5 --workdir=runs/paper_a_table5

With a ResNet-50 stand-in and three seeds, 9 minutes on 2 cores once the features are stored, from 29.9% to
71.5%: see docs/results.md.
"""

from pathlib import Path

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper A, Table 5: the number of epochs",
        config=leafjax.get_config("vgg19_hsv"),
        axes={"train.epochs": (50, 100, 200, 300, 400)},
        baseline={"train.epochs": 300},
        seeds=5,
        published=Path(__file__).with_suffix(".toml"),
    )
