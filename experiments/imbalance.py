"""Do class weights or up-sampling help the rare classes, as paper A suggests?

leafjax sweep --experiment=imbalance --workdir=runs/imbalance
"""

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Class weights and up-sampling",
        config=leafjax.get_config("fast"),
        axes={"train.imbalance": ("none", "weights", "upsample")},
        metric="balanced_accuracy",
        seeds=5,
    )
