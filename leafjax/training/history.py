"""Each epoch's figures, as history.csv, as TensorBoard scalars and as a line for the user."""

import time
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from leafjax.files import remove, write_records, writing_to
from leafjax.progress import log
from leafjax.runs.folder import RunFolder


class History:
    def __init__(self, run: RunFolder, rows: list[dict[str, Any]]):
        """Begin at `rows`, dropping whatever a killed run wrote after its last checkpoint."""
        self._run = run
        remove(run.history)
        remove(run.tensorboard)
        run.tensorboard.mkdir()
        # TensorBoard's higher-level writers import TensorFlow wherever it is installed.
        self._events = run.tensorboard / f"events.out.tfevents.{int(time.time())}.leafjax"
        self._append([Event(wall_time=time.time(), file_version="brain.Event:2"), *map(_event, rows)])
        if rows:
            write_records(run.history, rows)

    def add(self, rows: list[dict[str, Any]], epochs: int) -> None:
        """Record the last of `rows`."""
        row = rows[-1]
        write_records(self._run.history, rows)
        self._append([_event(row)])
        validated = row["validation_accuracy"] is not None
        log.info(
            f"Epoch {row['epoch']}/{epochs}: loss {row['train_loss']:.4f}, accuracy {row['train_accuracy']:.1%}"
            + (f"; validation accuracy {row['validation_accuracy']:.1%}" if validated else "")
            + f"; {row['images_per_second']:.0f} images/s"
        )

    def _append(self, events: list[Event]) -> None:
        with writing_to(self._events), self._events.open("ab") as file:
            for event in events:
                RecordWriter(file).write(event.SerializeToString())


def _event(row: dict[str, Any]) -> Event:
    scalars = {name: value for name, value in row.items() if name != "epoch" and value is not None}
    summary = Summary(value=[Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()])
    return Event(wall_time=time.time(), step=row["epoch"], summary=summary)
