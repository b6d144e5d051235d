"""Does masking the background help, with the trunk frozen or fine-tuned? All arms share one rate.

leafjax sweep --experiment=segmentation --workdir=runs/segmentation

On 3,000 photos and three seeds, 21 minutes on 2 cores. Masks cost 4 to 8 points: see docs/results.md.
"""

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Masking, with and without fine-tuning",
        config=leafjax.get_config("fast"),
        axes={"segmentation.method": ("none", "paper", "auto"), "model.freeze": ("none", "trunk")},
        seeds=5,
    )
