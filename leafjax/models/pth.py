"""Reading what `torch.save` wrote, without PyTorch and without running code from the file."""

import pickle
import tarfile
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from leafjax.errors import LeafjaxError

_MAGIC = 0x1950A86A20F9469CFC6C  # opens the container that PyTorch wrote before 1.6
_STORAGES = {
    "Float": "<f4",
    "Double": "<f8",
    "Half": "<f2",
    "BFloat16": jnp.bfloat16,
    "Long": "<i8",
    "Int": "<i4",
    "Byte": "u1",
    "Bool": "?",
}
# Where training scripts keep the weights, beside the optimizer's state and the epoch.
_WRAPPERS = ("state_dict", "model_state_dict", "model", "net")
_TAR = (
    "it is a tar archive, as PyTorch's very first files were. Use a newer copy, or save it again in PyTorch"
)


class _Note:
    """Stands in for what training scripts note beside the weights: their arguments, or a NumPy score."""

    def __init__(self, *arguments: Any): ...

    def __setstate__(self, state: Any) -> None: ...


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *_: Any) -> np.ndarray:
    # This constructor refuses a view that reaches outside its buffer.
    size = storage.itemsize
    return np.ndarray(
        shape, storage.dtype, storage.view(np.uint8), offset * size, [step * size for step in strides]
    )


_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    **{f"torch.{kind}Storage": np.dtype(dtype) for kind, dtype in _STORAGES.items()},
    **{f"torch.cuda.{kind}Storage": np.dtype(dtype) for kind, dtype in _STORAGES.items()},
    **dict.fromkeys(["argparse.Namespace", "_codecs.encode", "numpy.dtype"], _Note),
    **dict.fromkeys(["numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar"], _Note),
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storage: Callable[[str, np.dtype, int], np.ndarray]):
        super().__init__(file, encoding="latin1")  # the oldest published files come from Python 2
        self.storage = storage

    def find_class(self, module: str, name: str) -> Any:
        if (allowed := _ALLOWED.get(f"{module}.{name}")) is None:
            raise pickle.UnpicklingError(
                f"it asks for {module}.{name}, and leafjax runs no code from a file. "
                "Save the weights alone, with torch.save(model.state_dict(), path)"
            )
        return allowed

    def persistent_load(self, record: Any) -> np.ndarray:
        _, dtype, key, _, count, *view = record
        if dtype not in map(np.dtype, _STORAGES.values()):
            raise pickle.UnpicklingError("a storage is of no known type")
        storage = self.storage(key, dtype, count)
        if view and view[0]:
            _, start, length = view[0]
            return storage[start : start + length]
        return storage


def _read_zip(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        storages: dict[str, np.ndarray] = {}

        def storage(key: str, dtype: np.dtype, count: int) -> np.ndarray:
            if key not in storages:
                with archive.open(f"{root}/data/{key}") as member:
                    storages[key] = np.frombuffer(member.read(count * dtype.itemsize), dtype, count)
            return storages[key]

        with archive.open(f"{root}/data.pkl") as file:
            return _Unpickler(file, storage).load()


def _read_pickles(file: IO[bytes], size: int) -> Any:
    """The older container: five pickles, then the storages, which fill the tensors built on them."""
    storages: dict[str, np.ndarray] = {}

    def storage(key: str, dtype: np.dtype, count: int) -> np.ndarray:
        if count * dtype.itemsize > size:
            raise EOFError("it is cut short")
        if key not in storages:
            storages[key] = np.zeros(count, dtype)
        return storages[key]

    if _Unpickler(file, storage).load() != _MAGIC:
        raise ValueError("torch.save did not write it")
    _protocol, _system, content, keys = (_Unpickler(file, storage).load() for _ in range(4))
    if set(keys) != set(storages):
        raise ValueError("its tensors and storages do not match")
    for key in keys:
        file.read(8)  # the storage's length, which is known already
        room = storages[key].view(np.uint8)
        room[:] = np.frombuffer(file.read(len(room)), np.uint8, len(room))
    return content


def read_pth(path: Path) -> dict[str, np.ndarray]:
    """The state dictionary in a `.pth`, `.pt` or `.bin` file, in either of PyTorch's containers."""
    with path.open("rb") as file:
        is_zip = file.peek(2).startswith(b"PK")
        try:
            content = _read_zip(path) if is_zip else _read_pickles(file, path.stat().st_size)
        except Exception as error:  # a damaged pickle can raise anything
            cause = _TAR if tarfile.is_tarfile(path) else error
            raise LeafjaxError(f"cannot read {path} as PyTorch weights: {cause}.") from None
    if isinstance(content, dict):
        content = next((content[key] for key in _WRAPPERS if isinstance(content.get(key), dict)), content)
        if content and all(isinstance(n, str) and isinstance(t, np.ndarray) for n, t in content.items()):
            return dict(content)
    raise LeafjaxError(
        f"{path} holds no dictionary of tensors. Write one with torch.save(model.state_dict(), path)."
    )
