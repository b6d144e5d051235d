"""How much does a random split, with photos of one leaf on both sides, flatter the score?

leafjax sweep --experiment=leakage --workdir=runs/leakage
"""

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="A random split against a grouped one",
        config=leafjax.get_config("fast"),
        axes={"data.split": ("grouped", "random")},
        seeds=10,
    )
