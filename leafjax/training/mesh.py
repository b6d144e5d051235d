"""The devices and hosts that a run spans. Weights are replicated; the batch is split between them."""

import os
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from leafjax.errors import LeafjaxError

Tree = TypeVar("Tree")


def join_hosts(
    coordinator: str | None = None, processes: int | None = None, process: int | None = None
) -> None:
    """Join the other processes of one run: those that the arguments name, or the tasks of an `srun` step."""
    given = [value is not None for value in (coordinator, processes, process)]
    # Only `srun` sets the step's count. A batch script that asked for many tasks is itself a lone process.
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1:
        # Slurm's default is one GPU for each task; a task that has its node to itself takes them all.
        alone = os.environ["SLURM_STEP_NUM_TASKS"] == os.environ.get("SLURM_STEP_NUM_NODES")
        gpus = len(os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(","))
        devices = list(range(gpus)) if alone or gpus == 1 else None
        jax.distributed.initialize(coordinator, processes, process, local_device_ids=devices)
    elif any(given):
        if not (all(given) and 0 <= (process or 0) < (processes or 0)):
            raise LeafjaxError(
                "give all of --coordinator=HOST:PORT, --processes=N and --process=I, with 0 <= I < N."
            )
        jax.distributed.initialize(coordinator, processes, process)


def is_leader() -> bool:
    """Whether this is the one process that writes the run's files."""
    return jax.process_index() == 0


def leaders_word(flag: bool) -> bool:
    """The leader's answer, on every host, so that all take the same turn."""
    return bool(multihost_utils.broadcast_one_to_all(np.int32(flag))) if jax.process_count() > 1 else flag


def make_mesh(count: int) -> Mesh:
    """A mesh of `count` devices, or of all of them for 0, taken equally from each host."""
    devices, hosts = jax.devices(), jax.process_count()
    if count > len(devices) or count % hosts:
        raise LeafjaxError(
            f"train.devices is {count}, but there are {len(devices)} {devices[0].platform} devices"
            + f", to be taken equally from {hosts} hosts" * (hosts > 1)
            + "."
        )
    by_host = [jax.local_devices(host)[: count // hosts or None] for host in range(hosts)]
    return Mesh([device for share in by_host for device in share], ("batch",))


def local_mesh(mesh: Mesh) -> Mesh:
    """This host's part of the mesh, for work that it does by itself."""
    return Mesh(mesh.local_devices, mesh.axis_names)


def padded(batch_size: int, mesh: Mesh) -> int:
    """The least number of rows, from `batch_size` up, that the devices can share evenly."""
    return -(-batch_size // mesh.size) * mesh.size


def everywhere(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec())


def replicate(tree: Tree, mesh: Mesh) -> Tree:
    """A copy on every device, from a tree that each host holds alike. The copy is safe to donate."""

    def copy(leaf: Any) -> jax.Array:
        return jax.make_array_from_process_local_data(everywhere(mesh), np.array(leaf))

    return jax.tree.map(copy, tree)
