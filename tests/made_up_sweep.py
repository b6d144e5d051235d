"""A sweep folder whose runs have made-up results, for testing reports without training anything."""

from leafjax.files import write_json
from leafjax.runs.experiment import METRICS
from leafjax.runs.sweep_folder import SweepFolder
from leafjax.runs.sweep_plan import make_plan

PHOTOS = 1000


def made_up_sweep(path, experiment, outcome, overrides=None, seeds=None):
    """`outcome(job)` gives a run's test score, or (test, validation, seconds), or why it failed, or None."""
    plan = make_plan(experiment, overrides or {}, seeds or experiment.seeds, {})
    folder = SweepFolder(path)
    data = {"fingerprint": "", "photos": 18160, "source": plan.base.data.source, "synthetic": False}
    folder.enrol(plan, {job.photos: data for job in plan.jobs})
    for job in plan.jobs:
        if (found := outcome(job)) is None:
            continue
        run = folder.run(job)
        run.begin(job.config(plan.base), devices=["cpu"], precision="float32")
        if isinstance(found, str):
            folder.failure(job).write_text(found)
            continue
        test, validation, seconds = found if isinstance(found, tuple) else (found, found, 1.0)
        parts = ("decode", "mask", "trunk", "head", "validation", "test", "train", "total")
        results = {
            "test": _scores(test),
            "validation": _scores(validation),
            "seconds": dict.fromkeys(parts, seconds),
        }
        write_json(run.metrics, results | {"epochs": dict.fromkeys(job.epochs, results)})
    return folder


def _scores(value):
    return dict.fromkeys(METRICS, value) | {
        "photos": PHOTOS,
        "missed_disease": None,
        "intervals": {name: [value - 0.01, value + 0.01] for name in METRICS},
        "per_class": {name: {"photos": PHOTOS // 2, "sensitivity": value} for name in ("blight", "healthy")},
    }
