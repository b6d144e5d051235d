"""Scoring a saved model, or an ensemble of them, on any labelled photos."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from leafjax.config import checked_classes
from leafjax.inference.model import Run, load
from leafjax.inference.scoring import set_exam


def evaluate(
    run: Run | Sequence[Run],
    source: str | os.PathLike,
    *,
    classes: Sequence[str] = (),
    class_map: Mapping[str, str] | str = "",
    shortcuts: bool = False,
) -> dict[str, Any]:
    """The metrics of a run's model, or of several averaged, on the photos of `source` that none has learnt from.

    `shortcuts` adds, under that key, the scores with the leaf or its background taken away or exchanged.
    """
    patterns, pairs = checked_classes(classes, class_map)
    exam = set_exam(load([run] if isinstance(run, Run) else run), str(source), patterns, pairs)
    if not shortcuts:
        return exam.scores()

    from leafjax.workflows.shortcuts import shortcut_scores

    found = shortcut_scores(exam)  # first, as it may refuse
    return exam.scores() | {"shortcuts": found}
