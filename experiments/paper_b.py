"""Paper B's Tables 1 to 4: eleven networks, three splits, ten seeds.

leafjax sweep --experiment=paper_b --workdir=runs/paper_b
"""

from pathlib import Path

import leafjax

NETWORKS = (
    *("squeezenet", "googlenet", "inception_v3", "densenet201", "mobilenet_v2"),
    *("resnet101", "resnet50", "resnet18", "xception", "shufflenet_v2", "darknet53"),
)


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper B, Tables 1 to 4: eleven networks at three splits",
        config=leafjax.get_config("transfer"),
        axes={"model.name": NETWORKS, "data.fractions": ((0.5, 0, 0.5), (0.7, 0, 0.3), (0.9, 0, 0.1))},
        baseline={"model.name": "resnet18"},
        seeds=10,
        published=Path(__file__).with_suffix(".toml"),
    )
