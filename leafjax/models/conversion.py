"""From a published checkpoint's names and axis order to ours, accounting for every tensor."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from leafjax.models.weights import Shape, Tensors, require_no_faults, wrong_shape

CLASSIFIER = ("head/classifier/kernel", "head/classifier/bias")
_ROLES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
# What data-parallel training, torch.compile and Lightning put before every name.
_WRAPPERS = re.compile(r"^((module|_orig_mod|model)\.)+")


@dataclass(frozen=True)
class Layout:
    """How one library names a family's tensors.

    A variable's path is first written as PyTorch would: `stages/stage1/layers/0/first/conv/kernel`
    becomes `stage1.0.first.conv.weight`. Then each pattern in `renames` is replaced in turn. A name with
    `{a,b}` in it stands for several tensors, joined along their outputs. `unused` matches the tensors that
    serve only pretraining.
    """

    renames: Mapping[str, str]
    unused: str = "$^"

    def names(self, path: str) -> list[str]:
        *modules, role = (part for part in path.split("/") if part not in ("stages", "layers", "branches"))
        name = ".".join([*modules, _ROLES.get(role, role)])
        for pattern, replacement in self.renames.items():
            name = re.sub(pattern, replacement, name)
        if several := re.fullmatch(r"(.*)\{(.*)\}(.*)", name):
            return [several[1] + part + several[3] for part in several[2].split(",")]
        return [name]


def convert(
    checkpoint: Tensors, shapes: Mapping[str, Shape], layouts: Sequence[Layout], problem: str
) -> Tensors:
    """Our tensors, by whichever layout fits best. Faults are named together, by the checkpoint's names.

    The classifier may have any number of classes, or be absent.
    """
    if all(map(_WRAPPERS.match, checkpoint)):
        checkpoint = {_WRAPPERS.sub("", name): tensor for name, tensor in checkpoint.items()}
    plans = [({path: layout.names(path) for path in shapes}, layout.unused) for layout in layouts]
    own = {path: [path] for path in shapes}
    plan, unused = max(
        [*plans, (own, "$^")], key=lambda pair: sum(n[0] in checkpoint for n in pair[0].values())
    )

    shapes = dict(shapes)
    classifier = [checkpoint[plan[path][0]] for path in CLASSIFIER if plan[path][0] in checkpoint]
    for path in CLASSIFIER:
        if not classifier:
            del shapes[path]
        elif classifier[-1].ndim == 1:
            shapes[path] = (*shapes[path][:-1], len(classifier[-1]))

    converted, missing, misshapen, not_finite = {}, [], [], []
    for path, shape in shapes.items():
        is_kernel = path.endswith("/kernel") and plan is not own
        part_shape = (*shape[:-1], shape[-1] // len(plan[path])) if shape else shape
        parts = []
        for name in plan[path]:
            if name not in checkpoint:
                missing.append(name)
            elif (part := _arrange(checkpoint[name], part_shape, is_kernel)) is None:
                wanted = _outputs_first(part_shape) if is_kernel else part_shape
                misshapen.append(wrong_shape(name, checkpoint[name].shape, wanted))
            elif not np.isfinite(part).all():
                not_finite.append(name)
            else:
                parts.append(part)
        if parts:
            joined = np.concatenate(parts, axis=-1) if len(parts) > 1 else parts[0]
            converted[path] = np.asarray(joined, np.float32, order="C")

    used = {name for path in shapes for name in plan[path]}
    spare = re.compile(f"{unused}|.*num_batches_tracked$")
    left_over = [name for name in checkpoint if name not in used and not spare.match(name)]
    require_no_faults(
        problem, missing=missing, left_over=left_over, misshapen=misshapen, not_finite=not_finite
    )
    return converted


def _outputs_first(shape: Shape) -> Shape:
    """The shape that PyTorch gives a kernel: [out, in, *window]."""
    return (shape[-1], shape[-2], *shape[:-2])


def _arrange(tensor: np.ndarray, shape: Shape, is_kernel: bool) -> np.ndarray | None:
    """`tensor` with its axes in our order, or None if it has another shape."""
    if is_kernel and tensor.ndim == 4 and len(shape) == 2:
        # A dense layer that was stored as a convolution over its whole input.
        tensor = tensor.reshape(len(tensor), np.prod(tensor.shape[1:]))
    if is_kernel and tensor.ndim >= 2:
        tensor = np.moveaxis(tensor, (0, 1), (-1, -2))
    return tensor if tensor.shape == shape else None
