"""Small pieces that several families are put together from."""

import jax.numpy as jnp
from flax import nnx

from leafjax.models.layers import ConvNorm, FeatureMap
from leafjax.models.pooling import average_pool, max_pool


class MaxPool(nnx.Module):
    def __init__(self, kernel: int, stride: int, padding: int = 0, *, ceil: bool = False):
        self.window = (kernel, stride, padding)
        self.ceil = ceil

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return max_pool(x, *self.window, ceil=self.ceil)


class AveragePool(nnx.Module):
    def __init__(self, kernel: int, stride: int, padding: int = 0):
        self.window = (kernel, stride, padding)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return average_pool(x, *self.window)


class Identity(nnx.Module):
    def __call__(self, x: FeatureMap) -> FeatureMap:
        return x


class Relu(nnx.Module):
    def __call__(self, x: FeatureMap) -> FeatureMap:
        return nnx.relu(x)


class Branches(nnx.Module):
    """Branches that read one input, with their channels joined in the order given."""

    def __init__(self, **branches: nnx.Module):
        self.order = tuple(branches)
        self.branches = nnx.Dict(branches)

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return jnp.concatenate([self.branches[name](x) for name in self.order], axis=-1)


def shortcut(width_in: int, width: int, stride: int, *, rngs: nnx.Rngs) -> nnx.Module:
    """The way round a residual block: a projection only where the shape changes."""
    if stride == 1 and width_in == width:
        return Identity()
    return ConvNorm(width_in, width, kernel=1, stride=stride, activation=None, rngs=rngs)
