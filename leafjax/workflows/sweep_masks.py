"""A sweep's runs, where each scores a segmentation method against references: paper A's Table 3."""

import os
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from leafjax.cache import digest
from leafjax.data.folders import photo_names
from leafjax.data.index import Item, file_content
from leafjax.data.sources import select
from leafjax.errors import LeafjaxError
from leafjax.files import write_json
from leafjax.imaging.masks import checked_settings
from leafjax.progress import log
from leafjax.runs.folder import RunFolder
from leafjax.runs.sweep_plan import Plan
from leafjax.training.start import thresholds_of
from leafjax.workflows.segment_scores import score_photos
from leafjax.workflows.train import check_workdir


class MaskScoring:
    def __init__(self, plan: Plan, references: str | os.PathLike | None):
        if references is None:
            raise LeafjaxError(
                "this experiment scores masks. Give a folder of cut-outs or masks as --references=DIR."
            )
        self._references = Path(references).expanduser()
        if not self._references.is_dir():
            raise LeafjaxError(f"{self._references} is not a folder of references.")
        if len({job.seed for job in plan.jobs}) > 1:
            log.info("Masks do not depend on the seed, so each method is scored once.")
            plan.jobs = [job for job in plan.jobs if job.seed == plan.jobs[0].seed]

    def check(self, config: ConfigDict, workdir: Path) -> None:
        checked_settings(config.segmentation.method, thresholds_of(config))
        check_workdir(config, workdir)
        if config.data.source != "plantvillage" and not Path(config.data.source).expanduser().is_dir():
            raise LeafjaxError(
                f"scoring masks needs a folder of photos as --data, not {config.data.source!r}."
            )

    def photos(self, config: ConfigDict) -> dict[str, Any]:
        folder, names = _chosen(config)
        sizes = [
            [(name, (place / name).stat().st_size) for name in listed]
            for place, listed in ((folder, names), (self._references, photo_names(self._references)))
        ]
        source = f"{config.data.source}, with references in {self._references}"
        return {"fingerprint": digest(sizes), "photos": len(names), "source": source, "synthetic": False}

    def is_finished(self, config: ConfigDict, run: RunFolder) -> bool:
        return run.metrics.exists()

    def run(self, config: ConfigDict, run: RunFolder) -> dict[str, Any]:
        folder, names = _chosen(config)
        paths = [folder / name for name in names]
        scores = score_photos(paths, self._references, config.segmentation.method, thresholds_of(config))
        results = {"masks": scores.records, "unreadable": scores.failed, "data": self.photos(config)}
        write_json(run.metrics, results)
        return results


def _chosen(config: ConfigDict) -> tuple[Path, list[str]]:
    """The folder of photos, and those in it that the config keeps. A photo's class is its own folder."""
    data = config.data
    folder = Path(data.source).expanduser().absolute()
    if data.source == "plantvillage":
        from leafjax.data.plantvillage import tomato_folder

        folder = tomato_folder()
    items = [
        Item(name, (folder / name).parent.name, file_content(str(folder / name)))
        for name in photo_names(folder)
    ]
    return folder, [item.path for item in select(items, data.classes, data.max_per_class, data.class_caps)]
