"""Cross-validate learning from a folder of your own photos: each is scored once, by a run that has not seen it.

    python -m scripts.cross_validate FOLDER --workdir=DIR [--config=NAME] [--config.KEY=VALUE ...] [--folds=5]

Each fold is an ordinary run, whose source is a manifest with that fold as its test subset. Groups stay together.
DIR/scores.csv has the accuracy over all folds.
"""

import argparse
import sys
from pathlib import Path

import leafjax

leafjax.prepare_process()

import numpy as np  # noqa: E402
from scipy.stats import binomtest  # noqa: E402
from sklearn.model_selection import StratifiedGroupKFold  # noqa: E402

from leafjax.cli.overrides import take_overrides  # noqa: E402
from leafjax.files import write_csv, write_records  # noqa: E402
from leafjax.training.material import read_sources  # noqa: E402


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="of class folders")
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--config", default="field")
    parser.add_argument("--folds", type=int, default=5)
    overrides, rest = take_overrides(sys.argv[1:])
    args = parser.parse_args(rest)

    photos = read_sources(leafjax.get_config(args.config, overrides | {"data.source": args.folder}))[0]
    folds = StratifiedGroupKFold(args.folds, shuffle=True, random_state=0)
    right = total = 0
    for fold, (_, held_out) in enumerate(folds.split(photos.paths, photos.labels, photos.groups)):
        manifest = args.workdir / f"fold{fold}.csv"
        subsets = np.where(np.isin(np.arange(len(photos.paths)), held_out), "test", "train")
        rows = zip(photos.paths, photos.labels, subsets.tolist(), strict=True)
        write_csv(
            manifest,
            ("path", "class", "subset"),
            ((args.folder.resolve() / path, photos.classes[label], subset) for path, label, subset in rows),
        )
        config = leafjax.get_config(args.config, overrides | {"data.source": manifest})
        results = leafjax.train(config, args.workdir / f"fold{fold}")
        scores = results["sources"][str(manifest)] if config.data.mix else results["test"]
        right, total = right + round(scores["accuracy"] * scores["photos"]), total + scores["photos"]
        print(f"Fold {fold}: {scores['accuracy']:.1%} of {scores['photos']} photos", flush=True)
    low, high = binomtest(right, total).proportion_ci()
    print(f"In all: {right / total:.1%} of {total} photos (95% interval {low:.1%} to {high:.1%})")
    own = {"photos": total, "accuracy": right / total, "accuracy_low": low, "accuracy_high": high}
    write_records(args.workdir / "scores.csv", [{"scored_on": args.folder.name} | own])


if __name__ == "__main__":
    main()
