"""Which photos each step sees, and the Grain pipeline that reads them ahead of the device."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

# Arrays with a row for each photo: its pixels or its features, its label, and so on.
Table = Mapping[str, np.ndarray]


class BatchOrder:
    """The rows of each batch, as a function of (seed, step) alone.

    Every batch is full: an epoch is one shuffled pass over the photos, topped up from the next shuffle. With
    `upsample`, a pass keeps its length but draws equally from every class. With several `sources`, it draws from
    each in proportion to its weight.
    """

    def __init__(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        *,
        batch_size: int,
        seed: int,
        min_epoch_steps: int = 1,
        upsample: bool = False,
        sources: np.ndarray | None = None,
        weights: Sequence[float] = (1.0,),
    ):
        self.batch_size = batch_size
        self.epoch_steps = max(math.ceil(len(rows) / batch_size), min_epoch_steps)
        self._seed = seed
        self._pools: list[tuple[np.ndarray, float]] = []  # rows, and their share of the draws
        for source, weight in enumerate(weights):
            own = rows if sources is None else rows[sources[rows] == source]
            pools = [own[labels[own] == label] for label in np.unique(labels[own])] if upsample else [own]
            self._pools += [(pool, weight / sum(weights) / len(pools)) for pool in pools]
        self._epoch = functools.lru_cache(maxsize=1)(self._shuffle)

    def rows(self, steps: range) -> np.ndarray:
        """[steps, batch] rows, for steps within one epoch."""
        epoch, first = divmod(steps.start, self.epoch_steps)
        return self._epoch(epoch)[first : first + len(steps)]

    def _shuffle(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([self._seed, epoch])
        count = self.epoch_steps * self.batch_size
        draws = []
        for pool, share in self._pools:
            wanted = max(math.ceil(count * share - 1e-6), 1)
            passes = [random.permutation(pool) for _ in range(math.ceil(wanted / len(pool)))]
            draws.append(np.concatenate(passes)[:wanted])
        order = draws[0] if len(draws) == 1 else random.permutation(np.concatenate(draws))[:count]
        return order.reshape(self.epoch_steps, self.batch_size)


def read_ahead(table: Table, selections: Sequence[np.ndarray]) -> Iterator[dict[str, np.ndarray]]:
    """Each selection of rows from the table, read in the background, in order."""
    import grain  # not before it is needed: importing it sets up `logging`

    gathered = grain.MapDataset.source(selections).map(
        lambda rows: {name: np.asarray(column[rows]) for name, column in table.items()}
    )
    return iter(gathered.to_iter_dataset(grain.ReadOptions(num_threads=2, prefetch_buffer_size=2)))
