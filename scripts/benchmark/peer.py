"""PyTorch's side of the benchmark: channels-last, fused SGD, photos already on the device, leafjax's allocator."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from leafjax.cli.process import prepare_process

prepare_process()

import torch
from torch import Tensor, nn
from torch.nn import functional

from scripts.benchmark.peer_networks import build
from scripts.benchmark.timing import CLASSES, images_per_second

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True


def normalised(photos: Tensor, *, augment: bool = False) -> Tensor:
    """From uint8 NHWC, with paper B's augmentation if asked."""
    x = photos.permute(0, 3, 1, 2).float()
    if augment:
        draws = torch.rand(len(x), 5, device=DEVICE)
        zoom = 0.9 + 0.2 * draws[:, :2]
        zoom[:, 0] *= torch.where(draws[:, 2] < 0.5, -1, 1)
        shift = (2 * draws[:, 3:, None] - 1) * 60 / x.shape[2]
        grid = functional.affine_grid(
            torch.cat([torch.diag_embed(zoom), shift], 2), x.shape, align_corners=False
        )
        x = functional.grid_sample(x, grid, align_corners=False)
    return ((x - 114) / 58).contiguous(memory_format=torch.channels_last)


class Bench:
    def __init__(self, task: dict[str, Any]):
        self.task = task
        self.model = build(task["network"]).to(DEVICE, memory_format=torch.channels_last)
        self.photos = torch.randint(256, (task["batch"], task["size"], task["size"], 3), device=DEVICE).byte()
        self.labels = torch.arange(task["batch"], device=DEVICE) % CLASSES

    def rate(self, module: nn.Module, inputs: Callable[[], Tensor], *, train: bool) -> tuple[float, float]:
        module.train(train)
        forward = torch.compile(module) if self.task["peer"] == "compiled" else module
        decay = 1e-4 if self.task["recipe"] == "transfer" else 0
        optimizer = torch.optim.SGD(module.parameters(), 1e-6, 0.9, weight_decay=decay, fused=True)
        steps = 50 if DEVICE == "cuda" else 1

        def call() -> int:
            for _ in range(steps):
                with torch.inference_mode(not train):
                    x = inputs()
                    with torch.autocast(DEVICE, torch.bfloat16, enabled=self.task["peer"] != "float32"):
                        result = forward(x)
                if train:
                    functional.cross_entropy(result.flatten(1).float(), self.labels).backward()
                    optimizer.step()
                    optimizer.zero_grad()
            result.sum().item()  # waits for the device
            return steps * len(result)

        return images_per_second(call)

    def fine_tuning(self) -> dict[str, float]:
        figures = {"start": time.time() - self.task["started"]}
        figures["train"], figures["compile"] = self.rate(
            self.model, lambda: normalised(self.photos, augment=True), train=True
        )
        figures["inference"], _ = self.rate(self.model, lambda: normalised(self.photos), train=False)
        return figures

    def frozen(self) -> dict[str, float]:
        """Masks cost the peer nothing here."""
        name = next(name for name in ("classifier", "fc", "head") if hasattr(self.model, name))
        head, kept = getattr(self.model, name), []
        if self.task["recipe"] == "vgg19_hsv":
            head = nn.Sequential(*(nn.Tanh() if isinstance(layer, nn.ReLU) else layer for layer in head))
        setattr(self.model, name, nn.Identity())
        with torch.no_grad(), getattr(self.model, name).register_forward_hook(lambda _, x, y: kept.append(y)):
            self.model.eval()(normalised(self.photos[:1]))
        features = kept[0].repeat_interleave(len(self.photos), 0)
        if self.task["network"] == "darknet53":  # its head begins with the pooling
            head, features = head.fc, features.mean((2, 3))
        return {
            "trunk": self.rate(
                self.model,
                lambda: normalised(self.photos if DEVICE == "cuda" else self.photos[:16]),
                train=False,
            )[0],
            "head": self.rate(head, lambda: features, train=True)[0],
            "head_forward": self.rate(head, lambda: features, train=False)[0],
        }


def main(task: dict[str, Any]) -> dict[str, float]:
    if "save" in task:
        torch.save(build(task["network"]).state_dict(), task["save"])
        return {}
    bench = Bench(task)
    return (bench.fine_tuning() if task["recipe"] == "transfer" else {}) | bench.frozen()


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]))))
