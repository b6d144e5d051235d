"""Each epoch's figures, as history.csv, as TensorBoard scalars and as a line for the user."""

from typing import Any

from tensorboard.summary import Writer

from leafjax.files import remove, write_records
from leafjax.progress import log
from leafjax.runs.folder import RunFolder


class History:
    def __init__(self, run: RunFolder, rows: list[dict[str, Any]]):
        """Begin at `rows`, dropping whatever a killed run wrote after its last checkpoint."""
        self._run = run
        remove(run.history)
        remove(run.tensorboard)
        self._board = Writer(str(run.tensorboard))
        self._shown = 0
        if rows:
            self._write(rows)

    def update(self, rows: list[dict[str, Any]], epochs: int) -> None:
        self._write(rows)
        row = rows[-1]
        validated = row["validation_accuracy"] is not None
        log.info(
            f"Epoch {row['epoch']}/{epochs}: loss {row['train_loss']:.4f}, accuracy {row['train_accuracy']:.1%}"
            + (f"; validation accuracy {row['validation_accuracy']:.1%}" if validated else "")
            + f"; {row['images_per_second']:.0f} images/s"
        )

    def _write(self, rows: list[dict[str, Any]]) -> None:
        write_records(self._run.history, rows)
        for row in rows[self._shown :]:
            for name, value in row.items():
                if name != "epoch" and value is not None:
                    self._board.add_scalar(name, value, row["epoch"])
        self._shown = len(rows)
        self._board.flush()

    def close(self) -> None:
        self._board.close()
