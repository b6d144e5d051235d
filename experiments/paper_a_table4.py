"""Paper A's Table 4: three learning rates.

leafjax sweep --experiment=paper_a_table4 --workdir=runs/paper_a_table4

With a ResNet-50 stand-in and three seeds, 24 minutes on 2 cores once the features are stored, to 67.0%, 88.5%
and 92.1%: see docs/results.md.
"""

from pathlib import Path

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper A, Table 4: the learning rate",
        config=leafjax.get_config("vgg19_hsv"),
        axes={"optimizer.learning_rate": (1e-5, 1e-4, 1e-3)},
        seeds=5,
        published=Path(__file__).with_suffix(".toml"),
    )
