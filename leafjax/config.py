"""Every config key, with its default and its check. docs/configs.md says what each one means."""

import ast
import math
import numbers
import os
import runpy
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from leafjax.errors import LeafjaxError, unknown

# A check takes a key and its value, as Python or as typed, and returns the value in its one plain form.
Check = Callable[[str, Any], Any]


def _refuse(key: str, wanted: str, value: Any) -> LeafjaxError:
    return LeafjaxError(f"{key} must be {wanted}, not {value!r}.")


def _literal(value: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError, TypeError):
            return ast.literal_eval(value.strip())
    return value


def _text(key: str, value: Any) -> str:
    # A class may be called 0.
    if not isinstance(value, str | os.PathLike | int):
        raise _refuse(key, "text", value)
    return str(value)


def _switch(key: str, value: Any) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise _refuse(key, "True or False", value)
    return str(value).lower() == "true"


def _choice(*choices: str) -> Check:
    def check(key: str, value: Any) -> str:
        if value not in choices:
            raise unknown(key, value, choices)
        return value

    return check


def _number(low: float, high: float = math.inf, *, kind: type = float, above: bool = False) -> Check:
    bounds = f"above {low}" if above else f"of at least {low}"
    wanted = f"a {'whole ' * (kind is int)}number {bounds}{f' and at most {high}' * (high < math.inf)}"

    def check(key: str, value: Any) -> float:
        number = _literal(value)
        real = isinstance(number, numbers.Real) and not isinstance(number, bool) and math.isfinite(number)
        if not (real and low <= number <= high and kind(number) == number) or (above and number == low):
            raise _refuse(key, wanted, value)
        return kind(number)

    return check


def _whole(low: int, high: float = math.inf) -> Check:
    return _number(low, high, kind=int)


def _optional(check: Check) -> Check:
    return lambda key, value: None if _literal(value) is None else check(key, value)


def _items(value: Any) -> tuple:
    """`(a, b)`, `[a, b]`, `a,b` or a lone `a`. Text needs no quotes, which the shell would take away."""
    if isinstance(items := _literal(value), tuple | list):
        return tuple(items)
    if not isinstance(items, str):
        return (value,)
    return tuple(item.strip() for item in _unbracketed(items).split(",") if item.strip())


def _unbracketed(text: str) -> str:
    return text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text


def _several(check: Check) -> Check:
    return lambda key, value: tuple(check(key, item) for item in _items(value))


def _bounds(check: Check) -> Check:
    def check_both(key: str, value: Any) -> tuple:
        bounds = _several(check)(key, value)
        if len(bounds) != 2 or bounds[0] > bounds[1]:
            raise _refuse(key, "two numbers, the lower first", value)
        return bounds

    return check_both


def _pairs(check: Check) -> Check:
    """Names with a value each: a dict, `(name, value)` pairs, or `name=value,name=value`."""

    def check_pairs(key: str, value: Any) -> tuple:
        given = _literal(value)
        items = given.items() if isinstance(given, Mapping | ConfigDict) else _items(value)
        pairs = [item.rsplit("=", 1) if isinstance(item, str) else _items(item) for item in items]
        if any(len(pair) != 2 for pair in pairs):
            raise _refuse(key, "pairs of the form name=value", value)
        return tuple((_text(key, name), check(key, item)) for name, item in pairs)

    return check_pairs


def _fractions(key: str, value: Any) -> tuple:
    shares = _several(_number(0, 1))(key, value)
    if len(shares) != 3 or abs(sum(shares) - 1) > 1e-6 or not (shares[0] and shares[2]):
        raise _refuse(key, "(train, validation, test) adding up to 1, train and test above 0", value)
    return shares


_SEED = _whole(0, 2**31 - 1)
_SHARE = _number(0, 1)
_POSITIVE = _number(0, above=True)
_PART = _number(0, 1, above=True)

KEYS: dict[str, tuple[Any, Check]] = {
    "seed": (0, _SEED),
    "precision": ("auto", _choice("auto", "float32", "bfloat16")),
    "data.source": ("plantvillage", _text),
    "data.image_size": (0, _whole(0, 2048)),
    "data.split": ("grouped", _choice("grouped", "random")),
    "data.fractions": ((0.8, 0.1, 0.1), _fractions),
    "data.split_seed": (0, _SEED),
    "data.classes": ((), _several(_text)),
    "data.max_per_class": (0, _whole(0)),
    "data.class_caps": ((), _pairs(_whole(1))),
    "data.mix": ((), _pairs(_POSITIVE)),
    "data.class_map": ((), _pairs(_text)),
    "data.outside": ((), _several(_text)),
    "segmentation.method": ("none", _choice("none", "paper", "auto")),
    "segmentation.hue": ((0.18, 0.5), _bounds(_SHARE)),
    "segmentation.saturation": ((0.1, 1.0), _bounds(_SHARE)),
    "segmentation.value": ((0.0, 0.8), _bounds(_SHARE)),
    "augmentation.method": ("none", _choice("none", "paper", "crops", "scenes")),
    "augmentation.scale": ((0.9, 1.1), _bounds(_POSITIVE)),
    "augmentation.shift": (30.0, _number(0)),
    "augmentation.crop": (0.8, _PART),
    "augmentation.colour": (0.0, _SHARE),
    "augmentation.blur": (0.0, _number(0, 20)),
    "augmentation.pasted": (0.7, _SHARE),
    "augmentation.tint": (0.0, _SHARE),
    "augmentation.layers": (3, _whole(0, 8)),
    "augmentation.held_out": (False, _switch),
    "model.name": ("resnet18", _text),
    "model.weights": ("pretrained", _text),
    "model.freeze": ("none", _text),
    "model.hidden": ((), _several(_whole(1))),
    "model.activation": ("relu", _choice("relu", "tanh")),
    "model.dropout": (None, _optional(_number(0, 0.99))),
    "model.blank_classifier": (False, _switch),
    "model.crops": ((), _several(_PART)),
    "optimizer.name": ("adamw", _choice("sgdm", "adamw", "muon")),
    "optimizer.learning_rate": (1e-3, _POSITIVE),
    "optimizer.classifier_boost": (1.0, _POSITIVE),
    "optimizer.momentum": (0.9, _number(0, 0.999)),
    "optimizer.weight_decay": (0.0, _number(0)),
    "optimizer.schedule": ("constant", _choice("constant", "cosine", "one_cycle")),
    "optimizer.warmup": (0.1, _number(0, 0.9)),
    "train.epochs": (5, _whole(1)),
    "train.min_epoch_steps": (1, _whole(1)),
    "train.batch_size": (32, _whole(1)),
    "train.devices": (0, _whole(0)),
    "train.growth": ((1.0,), _several(_PART)),
    "train.imbalance": ("none", _choice("none", "weights", "upsample")),
    "train.label_smoothing": (0.0, _number(0, 0.99)),
    "train.blend": (0.0, _number(0, 0.99)),
    "train.keep": ("last", _choice("last", "best")),
    "train.score_epochs": ((), _several(_whole(1))),
    "train.checkpoint_steps": (0, _whole(0)),
}


def flattened(config: ConfigDict | Mapping[str, Any]) -> dict[str, Any]:
    """A config as `{"data.split": "grouped", ...}`."""

    def walk(node: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in node.items():
            if isinstance(value, ConfigDict | Mapping) and prefix + name not in KEYS:
                yield from walk(value, f"{prefix}{name}.")
            else:
                yield prefix + name, value

    return dict(walk(config, ""))


def checked(config: ConfigDict | Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A complete copy of `config` with `overrides` (dotted keys) applied, each value checked by itself."""
    given = flattened(config) | dict(overrides or {})
    for key in given.keys() - KEYS.keys():
        namesakes = [known for known in KEYS if known.split(".")[-1] == key.split(".")[-1]]
        raise unknown("config key", key, namesakes or KEYS)
    # The checks settle each type; ConfigDict's own would refuse a list for a tuple, or 0.5 for a default of 1.
    result = ConfigDict(type_safe=False)
    for key, (default, check) in KEYS.items():
        section, _, name = key.rpartition(".")
        if section and section not in result:
            result[section] = ConfigDict(type_safe=False)
        (result[section] if section else result)[name] = check(key, given.get(key, default))
    return result.lock()


def checked_classes(classes: Any, class_map: Any) -> tuple[tuple[str, ...], tuple[tuple[str, str], ...]]:
    """`evaluate`'s class patterns and pairs of names, which are typed as config values are."""
    return _several(_text)("classes", classes), _pairs(_text)("the class map", class_map)


def default_config() -> ConfigDict:
    """Every key at its default: what a config file starts from."""
    return checked({})


def is_extendable(config: ConfigDict) -> bool:
    """Whether a run's first epochs are the same however many follow."""
    return config.optimizer.schedule == "constant" and len(config.train.growth) <= 1


def run_file(kind: str, name: str | os.PathLike, function: str) -> Any:
    """Call `function` in a user's Python file, or in the shipped config or experiment (`kind`) of that name."""
    package = Path(__file__).parent
    # A wheel holds the shipped files inside the package; a checkout, beside it.
    folder = next(path for path in (package / f"{kind}s", package.parent / f"{kind}s") if path.is_dir())
    shipped = {path.stem: path for path in sorted(folder.glob("*.py"))}
    path = shipped.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise LeafjaxError(f"{path}: no such file.") if path.suffix else unknown(kind, str(name), shipped)
    try:
        contents = runpy.run_path(str(path))
        if function not in contents:
            raise LeafjaxError(f"it must define {function}().")
        return contents[function]()
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        cause = error if isinstance(error, LeafjaxError) else f"{type(error).__name__}: {error}"
        raise LeafjaxError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error


def get_config(name: str | os.PathLike = "fast", overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A shipped recipe by name, or the config that a file's `get_config()` returns."""
    config = run_file("config", name, "get_config")
    if not isinstance(config, ConfigDict | Mapping):
        raise LeafjaxError(f"{name}: get_config() must return a ConfigDict, not {type(config).__name__}.")
    return checked(config, overrides)
