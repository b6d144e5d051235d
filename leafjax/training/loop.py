"""The training loop: blocks of steps, and between them checks, reports and checkpoints."""

from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np
from scipy.special import log_softmax

from leafjax.errors import LeafjaxError
from leafjax.progress import log, progress_bar
from leafjax.runs.folder import RunFolder
from leafjax.training.checkpoints import Checkpoints
from leafjax.training.history import History
from leafjax.training.mesh import is_leader, replicate
from leafjax.training.scoring import score
from leafjax.training.step import State, Weights
from leafjax.training.trainer import Trainer


@dataclass
class Progress:
    """What a checkpoint holds besides arrays."""

    step: int = 0
    loss: float = 0.0  # these two are summed over the steps of the epoch under way
    accuracy: float = 0.0
    history: list[dict[str, Any]] = field(default_factory=list)
    kept_epoch: int = 0
    scores: dict[str, Any] = field(default_factory=dict)  # at each of train.score_epochs
    seconds: dict[str, float] = field(default_factory=dict)


def fit(trainer: Trainer, run: RunFolder) -> tuple[Weights, Progress]:
    """Train from the run's latest checkpoint to the end. Returns the weights to keep, on the devices."""
    settings, epoch_steps = trainer.config.train, trainer.order.epoch_steps
    checkpoints = Checkpoints(run.checkpoints, settings.checkpoint_steps)
    state, best, progress = _resume(trainer, checkpoints)
    last: Weights | None = None
    history = History(run, progress.history) if is_leader() else None
    total, done = trainer.steps * settings.batch_size, progress.step * settings.batch_size
    with progress_bar("Training", total, done=done, unit="images") as bar:
        while progress.step < trainer.steps:
            blocks = trainer.blocks(progress.step)
            upcoming = next(blocks, None)
            while upcoming:
                steps, block = upcoming
                with trainer.watch.part("head"):
                    state, figures = trainer.train(state, steps, block)
                    upcoming = next(blocks, None)  # reaches the device while it works
                    for loss, accuracy in np.asarray(figures)[: len(steps)].tolist():
                        progress.loss += loss
                        progress.accuracy += accuracy
                progress.step = steps.stop
                _require_finite(progress.loss, progress)
                bar.update(len(steps) * settings.batch_size)

                if progress.step % epoch_steps == 0:
                    last = trainer.blended(state.weights)
                    _end_epoch(trainer, last, progress)
                    if best and progress.kept_epoch == len(progress.history):
                        best = jax.tree.map(np.array, last)
                    if history:
                        history.add(progress.history, settings.epochs)
                if progress.step == trainer.steps or checkpoints.is_due(steps):
                    arrays = jax.device_get((state, best))
                    _require_finite(arrays, progress)
                    progress.seconds = dict(trainer.watch.seconds)
                    checkpoints.save(progress.step, arrays, asdict(progress))
                    del arrays  # on a CPU they are views, which would stop the state from being donated
    return replicate(best, trainer.mesh) if best else last or trainer.blended(state.weights), progress


def _resume(trainer: Trainer, checkpoints: Checkpoints) -> tuple[State, Weights | None, Progress]:
    """The state to go on from, and the best weights so far if those are to be kept."""
    settings, state = trainer.config.train, trainer.first_state()
    best = state.weights if settings.keep == "best" else None
    progress = Progress(**checkpoints.progress() or {})
    if any(
        epoch <= len(progress.history) and str(epoch) not in progress.scores
        for epoch in settings.score_epochs
    ):
        checkpoints.discard()  # a score is wanted from an epoch that has gone by
        progress = Progress()
    if progress.step:
        log.info(f"Resuming at step {progress.step} of {trainer.steps}.")
        first, (state, best) = state, checkpoints.arrays((state, best))
        if "features" in trainer.inputs.columns or settings.blend:
            _require_same_stages(first.weights, state.weights, trainer)
        trainer.watch.seconds.update(progress.seconds)
    return replicate(state, trainer.mesh), best, progress


def _require_same_stages(first: Weights, saved: Weights, trainer: Trainer) -> None:
    """Stored features and blends come from the starting weights, and the frozen stages from the checkpoint."""
    frozen = trainer.recipe.frozen
    if not all(map(np.array_equal, first.of_stages(frozen), saved.of_stages(frozen))):
        raise LeafjaxError(
            f"model.weights, {trainer.config.model.weights}, has changed since this run began. Put the earlier "
            "weights back, or choose another workdir."
        )


def _require_finite(tree: Any, progress: Progress) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise LeafjaxError(
            f"training diverged: the loss or the weights were NaN or infinite by step {progress.step}. The last "
            "good checkpoint, if any, is kept. Try a lower optimizer.learning_rate, in another workdir."
        )


def _end_epoch(trainer: Trainer, weights: Weights, progress: Progress) -> None:
    """Validate, add the epoch's row to the history, and choose the epoch to keep: by validation data alone."""
    settings, steps, rows = trainer.config.train, trainer.order.epoch_steps, trainer.rows["validation"]
    epoch = len(progress.history) + 1
    loss = accuracy = None
    if len(rows):
        chances, labels = log_softmax(trainer.validate(weights).logits, axis=1), trainer.dataset.labels[rows]
        _require_finite(chances, progress)
        loss = -float(chances[np.arange(len(rows)), labels].mean())
        accuracy = float(np.mean(chances.argmax(1) == labels))
    seconds = trainer.watch.seconds["head"] - sum(row["seconds"] for row in progress.history)
    progress.history.append(
        {
            "epoch": epoch,
            "train_loss": progress.loss / steps,
            "train_accuracy": progress.accuracy / steps,
            "validation_loss": loss,
            "validation_accuracy": accuracy,
            "learning_rate": float(trainer.rates[progress.step - steps : progress.step].mean()),
            "image_size": trainer.sizes[epoch - 1],
            "seconds": seconds,
            "images_per_second": steps * settings.batch_size / seconds,
        }
    )
    progress.loss = progress.accuracy = 0.0
    progress.kept_epoch = epoch
    if settings.keep == "best":
        ranked = max(progress.history, key=lambda row: (row["validation_accuracy"], -row["validation_loss"]))
        progress.kept_epoch = ranked["epoch"]
    if epoch in settings.score_epochs:
        progress.scores[str(epoch)] = score(trainer, weights)[0]
