"""Blocks of batches on the devices: gathered there if the photos fit, streamed by Grain if not."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from leafjax.data.loader import Table, read_ahead
from leafjax.training.mesh import padded, replicate

# Each column of the table, as [steps, batch, ...], with the batch axis split between the devices.
Block = dict[str, Array]

_MOST_BLOCK_STEPS = 50
_MOST_BLOCK_BYTES = 256e6
# The rest of a device's memory is left to weights and activations.
_RESIDENT_SHARE = 0.25


def is_cpu(mesh: Mesh) -> bool:
    return mesh.local_devices[0].platform == "cpu"


class Feed:
    def __init__(self, table: Table, mesh: Mesh):
        self.table = table
        self.mesh = mesh
        self._sharding = NamedSharding(mesh, PartitionSpec(None, "batch"))
        self._resident = replicate(dict(table), mesh) if self._fits() else None

    def _fits(self) -> bool:
        """A CPU reports no memory limit: its photos stay in the mapped cache. Hosts read only their own share."""
        limit = (self.mesh.local_devices[0].memory_stats() or {}).get("bytes_limit", 0)
        size = sum(column.nbytes for column in self.table.values())
        return not self.mesh.is_multi_process and size < _RESIDENT_SHARE * limit

    def block_steps(self, batch_size: int, *, light: bool) -> int:
        """Steps for each dispatch. On a CPU a step that is not `light` takes long enough by itself."""
        if is_cpu(self.mesh) and not light:
            return 1
        batch_bytes = batch_size * sum(column[:1].nbytes for column in self.table.values())
        return int(
            np.clip(_MOST_BLOCK_BYTES // batch_bytes, 1, 8 if is_cpu(self.mesh) else _MOST_BLOCK_STEPS)
        )

    def blocks(self, selections: Sequence[np.ndarray], steps: int) -> Iterator[Block]:
        """A block for each [at most `steps`, batch] selection of rows, padded to `steps` and to the devices."""
        shape = (steps, padded(selections[0].shape[1], self.mesh))
        full = [
            np.pad(rows, [(0, n - m) for n, m in zip(shape, rows.shape, strict=True)], "edge")
            for rows in selections
        ]
        if self._resident is not None:
            return (_gather(self._resident, rows, self._sharding) for rows in full)
        is_own = [device in self.mesh.local_devices for device in self.mesh.devices.flat]
        own = np.repeat(is_own, shape[1] // self.mesh.size)
        shares = read_ahead(self.table, [rows[:, own] for rows in full])
        return (jax.make_array_from_process_local_data(self._sharding, share) for share in shares)


@partial(jax.jit, static_argnums=2)
def _gather(table: dict[str, Array], rows: Array, sharding: NamedSharding) -> Block:
    rows = jax.lax.with_sharding_constraint(rows, sharding)
    return jax.lax.with_sharding_constraint({name: column[rows] for name, column in table.items()}, sharding)
