"""A network's arrays as one flat dictionary, with names such as `head/classifier/kernel`."""

import math
import zlib
from collections.abc import Mapping, Sequence

import jax
import numpy as np
from flax import nnx

from leafjax.errors import LeafjaxError

Shape = tuple[int, ...]
Tensors = dict[str, np.ndarray]


def _variables(network: nnx.Module) -> dict[str, nnx.Variable]:
    return {
        "/".join(map(str, path)): node
        for path, node in nnx.iter_graph(network)
        if isinstance(node, nnx.Variable)
    }


def shapes_of(network: nnx.Module) -> dict[str, Shape]:
    return {name: variable.get_value().shape for name, variable in _variables(network).items()}


def weights_of(network: nnx.Module) -> Tensors:
    """Every parameter and BatchNorm statistic."""
    return jax.device_get({name: variable.get_value() for name, variable in _variables(network).items()})


def load_weights(network: nnx.Module, tensors: Mapping[str, np.ndarray]) -> None:
    """Put `tensors` into a network, empty or not. Unless all of them fit, nothing changes."""
    variables = _variables(network)
    held = {name: variable.get_value() for name, variable in variables.items()}
    require_no_faults(
        "the weights do not fit the network",
        missing=[name for name in held if name not in tensors],
        left_over=[name for name in tensors if name not in held],
        misshapen=[
            wrong_shape(name, tensors[name].shape, value.shape)
            for name, value in held.items()
            if name in tensors and tensors[name].shape != value.shape
        ],
    )
    # Copies, because a CPU device may share the memory that it is handed.
    arrays = jax.device_put([np.array(tensors[name], value.dtype, order="C") for name, value in held.items()])
    for variable, array in zip(variables.values(), arrays, strict=True):
        variable.set_value(array)


def wrong_shape(name: str, found: Shape, wanted: Shape) -> str:
    return f"{name} is {list(found)}, not {list(wanted)}"


def require_no_faults(problem: str, **faults: Sequence[str]) -> None:
    """Raise one error that names every fault, kind by kind."""
    if found := [
        f"{kind.replace('_', ' ').capitalize()} ({len(names)}): {'; '.join(names)}."
        for kind, names in faults.items()
        if names
    ]:
        raise LeafjaxError(" ".join([f"{problem}.", *found]))


def random_tensor(name: str, shape: Shape, seed: int) -> np.ndarray:
    """A starting value for a variable of the built-in layers. NumPy draws it, so nothing is compiled."""
    role = name.rpartition("/")[2]
    if role in ("scale", "var"):
        return np.ones(shape, np.float32)
    if role in ("bias", "mean"):
        return np.zeros(shape, np.float32)
    # He's variance for convolutions, PyTorch's default for dense layers, and a little for embeddings.
    bound = math.sqrt((6 if len(shape) == 4 else 1) / math.prod(shape[:-1])) if role == "kernel" else 0.035
    tensor = np.random.default_rng([seed, zlib.crc32(name.encode())]).random(shape, np.float32)
    tensor -= 0.5
    tensor *= 2 * bound
    return tensor
