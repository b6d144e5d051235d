"""The end of a run: its trained weights are scored, and written out."""

from typing import Any

from leafjax.inference.model import Model
from leafjax.runs.folder import RunFolder
from leafjax.training.mesh import is_leader
from leafjax.training.outputs import write_predictions, write_results
from leafjax.training.scoring import score
from leafjax.training.step import Weights
from leafjax.training.trainer import Trainer


def finish(
    run: RunFolder, trainer: Trainer, model: Model, weights: Weights, known: dict[str, Any]
) -> dict[str, Any]:
    """Returns the contents of metrics.json, which include what is `known` already."""
    results, probabilities = score(trainer, weights)
    results |= known
    if is_leader():
        write_predictions(run, trainer.dataset, trainer.rows["test"], probabilities)
        write_results(run, model, weights, results)
    return results
