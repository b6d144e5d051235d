"""What does freezing cost in accuracy, and save in time? Each arm gets the rate that suits it.

leafjax sweep --experiment=freezing --workdir=runs/freezing

On 3,000 photos, with five arms, three rates, three epochs and three seeds, 27 minutes on 2 cores. Two stages are
free, and the whole trunk costs 12 points: see docs/results.md.
"""

from ml_collections import ConfigDict

import leafjax
from leafjax.models.registry import architecture


def stages(config: ConfigDict) -> list[str]:
    # To freeze the last stage is to freeze the whole trunk.
    return ["none", *architecture(config.model.name).stage_names[:-1], "trunk"]


def rates(config: ConfigDict) -> list[float]:
    # The fewer the layers that train, the higher the rate that they tend to need.
    return [config.optimizer.learning_rate * factor for factor in (0.25, 1, 4, 16)]


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Freezing, stage by stage",
        config=leafjax.get_config("fast"),
        axes={"model.freeze": stages},
        tune={"optimizer.learning_rate": rates},
        seeds=5,
    )
