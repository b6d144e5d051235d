"""The end of a run: its trained weights are calibrated, scored, and written out."""

from typing import Any

from leafjax.inference.model import Model
from leafjax.runs.folder import RunFolder
from leafjax.training.mesh import is_leader
from leafjax.training.outputs import write_predictions, write_results
from leafjax.training.scoring import score
from leafjax.training.step import Weights
from leafjax.training.trainer import Trainer
from leafjax.workflows.outside import score_outside


def finish(
    run: RunFolder, trainer: Trainer, model: Model, weights: Weights, known: dict[str, Any]
) -> dict[str, Any]:
    """Returns the contents of metrics.json, which include what is `known` already."""
    scored = score(trainer, weights)
    model.temperature, model.reference = scored.temperature, scored.reference
    results = scored.results | known
    if not is_leader():
        return results
    write_predictions(run, trainer.dataset, scored.rows, scored.answers.probabilities)
    write_results(run, model, weights, results)
    return score_outside(run, trainer.config)
