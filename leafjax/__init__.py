"""Tell tomato leaf diseases apart from photos. Each name is imported on first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leafjax.cli.process import prepare_process
    from leafjax.config import default_config, get_config
    from leafjax.errors import LeafjaxError
    from leafjax.imaging.masks import leaf_mask
    from leafjax.inference.model import load
    from leafjax.models.create import create_model
    from leafjax.models.registry import register_network
    from leafjax.runs.experiment import Experiment
    from leafjax.workflows.audit import audit
    from leafjax.workflows.evaluate import evaluate
    from leafjax.workflows.export import export
    from leafjax.workflows.sweep import sweep
    from leafjax.workflows.train import train

_HOMES = {
    "Experiment": "runs.experiment",
    "LeafjaxError": "errors",
    "audit": "workflows.audit",
    "create_model": "models.create",
    "default_config": "config",
    "evaluate": "workflows.evaluate",
    "export": "workflows.export",
    "get_config": "config",
    "leaf_mask": "imaging.masks",
    "load": "inference.model",
    "prepare_process": "cli.process",
    "register_network": "models.registry",
    "sweep": "workflows.sweep",
    "train": "workflows.train",
}

__all__ = [
    "Experiment",
    "LeafjaxError",
    "audit",
    "create_model",
    "default_config",
    "evaluate",
    "export",
    "get_config",
    "leaf_mask",
    "load",
    "prepare_process",
    "register_network",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leafjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"leafjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
