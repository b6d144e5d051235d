"""Where checkpoints come from: a local file or folder, a Hugging Face name, or a download address."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from leafjax.cache import cached
from leafjax.errors import LeafjaxError
from leafjax.files import read_json, remove, write_json
from leafjax.progress import log, progress_bar

Source = Path | str  # a string is a hub name or an address

_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
_WEIGHTS_FILES = ("model.safetensors", "pytorch_model.bin")
_TIMEOUT_SECONDS = 10


def locate(weights: str | Path) -> Source:
    """Tell which kind of source `weights` is, without touching the network."""
    text = str(weights)
    if _is_address(text):
        return text
    path = Path(weights).expanduser()
    for file in (path, *(path / name for name in _WEIGHTS_FILES)):
        if file.is_file():
            return file
    if path.is_dir():
        raise LeafjaxError(f"the folder {text!r} holds no {' or '.join(_WEIGHTS_FILES)}.")
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", text) and not text.endswith(_SUFFIXES):
        return text
    raise LeafjaxError(
        f"there are no weights at {text!r}. model.weights takes 'pretrained', 'none', a Hugging Face name "
        f"such as timm/resnet50.a1_in1k, a weights file ({', '.join(_SUFFIXES)}) or an earlier run."
    )


def identity(source: Source) -> str:
    """What a cache entry made from `source` depends on."""
    return _sha256(source) if isinstance(source, Path) else source


@contextmanager
def weights_file(source: Source, scratch: Path) -> Iterator[Path]:
    """The checkpoint as a local file. One fetched from an address lies in `scratch` until the block ends."""
    if isinstance(source, Path):
        yield source
    elif _is_address(source):
        file = scratch / source.rpartition("/")[2]
        try:
            _download(source, file)
            yield file
        finally:
            remove(file)
    else:
        log.info("Fetching the weights %s", source)
        found = next(filter(None, (_hub_file(source, name) for name in _WEIGHTS_FILES)), None)
        if found is None:
            raise _unavailable(source, f"it has no {' or '.join(_WEIGHTS_FILES)}")
        yield found


def settings(source: Source) -> dict[str, Any]:
    """What the checkpoint's config.json and preprocessor_config.json say, if it has them."""
    if isinstance(source, Path):
        return _read_settings(source.with_name("preprocessor_config.json")) | _read_settings(
            source.with_name("config.json")
        )
    if _is_address(source):
        return {}

    def build(folder: Path) -> None:
        found = _read_settings(_hub_file(source, "config.json"))
        if "pretrained_cfg" not in found:  # timm has one file, transformers two
            found = _read_settings(_hub_file(source, "preprocessor_config.json")) | found
        if not found:
            # Remember "it has no settings" only of a checkpoint that exists.
            with weights_file(source, folder):
                pass
        write_json(folder / "settings.json", found)

    return read_json(cached("hub-settings", source, build).folder / "settings.json")


def _read_settings(path: Path | None) -> dict[str, Any]:
    if path is None or not path.is_file():
        return {}
    try:
        return dict(read_json(path))
    except (ValueError, TypeError) as error:
        raise LeafjaxError(f"{path}, which lies beside the weights, is not a JSON object: {error}.") from None


def _is_address(source: str) -> bool:
    return source.startswith(("https://", "http://"))


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _unavailable(source: str, reason: object) -> LeafjaxError:
    place = (
        source
        if _is_address(source)
        else f"model.safetensors and config.json from the Hugging Face page {source}"
    )
    return LeafjaxError(
        f"cannot get the weights {source}: {str(reason).strip().splitlines()[0].rstrip('.')}. "
        f"Check the name and the connection, or fetch {place} elsewhere and give the weights file as "
        "--config.model.weights=FILE. To start from random weights, use --config.model.weights=none."
    )


def _hub_file(repository: str, name: str) -> Path | None:
    """A file from the hub or its client's cache; None if the repository has no such file."""
    import huggingface_hub as hub
    from huggingface_hub.errors import EntryNotFoundError

    try:
        if held := hub.try_to_load_from_cache(repository, name):
            return Path(held) if isinstance(held, str) else None
        try:
            # One quick question first: offline, the download itself would go on retrying.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=_TIMEOUT_SECONDS)
        except EntryNotFoundError:
            return None
        return Path(hub.hf_hub_download(repository, name))
    except Exception as error:  # the client's HTTP library, and so its errors, differ between versions
        raise _unavailable(repository, str(error).strip() or type(error).__name__) from None


def _download(address: str, file: Path) -> None:
    """Fetch a file whose name ends, as PyTorch's do, in the start of its SHA-256."""
    from http.client import HTTPException
    from urllib.request import urlopen

    expected = re.search(r"-([0-9a-f]{8,})\.\w+$", file.name)
    if not expected:
        raise _unavailable(address, "its name has no hash to check it by")
    log.info("Fetching the weights %s", address)
    try:
        with (
            urlopen(address, timeout=_TIMEOUT_SECONDS) as response,
            file.open("wb") as out,
            progress_bar("Downloading", (response.length or 0) >> 20, unit="MiB") as bar,
        ):
            while chunk := response.read(1 << 20):
                out.write(chunk)
                bar.update()
    except (OSError, HTTPException) as error:
        raise _unavailable(address, str(error).strip() or type(error).__name__) from None
    if not (found := _sha256(file)).startswith(expected[1]):
        raise _unavailable(address, f"the download's SHA-256 starts with {found[:12]}, not {expected[1]}")
