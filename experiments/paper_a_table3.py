"""Paper A's Table 3: its masks, and `auto`'s, against cut-outs such as PlantVillage's own.

leafjax sweep --experiment=paper_a_table3 --references=segmented --workdir=runs/paper_a_table3
"""

from pathlib import Path

import leafjax


def get_experiment() -> leafjax.Experiment:
    return leafjax.Experiment(
        title="Paper A, Table 3: the quality of the masks",
        task="masks",
        config=leafjax.default_config(),
        axes={"segmentation.method": ("paper", "auto")},
        seeds=1,
        published=Path(__file__).with_suffix(".toml"),
    )
