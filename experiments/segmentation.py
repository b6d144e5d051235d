"""Does masking the background help, with the trunk frozen or fine-tuned? All arms share one rate.

leafjax sweep --experiment=segmentation --workdir=runs/segmentation
"""

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Masking, with and without fine-tuning",
        config=leafjax.get_config("fast"),
        axes={"segmentation.method": ("none", "paper", "auto"), "model.freeze": ("none", "trunk")},
        seeds=5,
    )
