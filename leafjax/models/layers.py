"""The layers that every family is built from. Arrays are NHWC."""

from math import prod

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from leafjax.models.convolution import convolve, matmul
from leafjax.models.normalisation import Activation, normalise

FeatureMap = Float[Array, "batch height width channels"]
Pair = int | tuple[int, int]


def _pair(value: Pair) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else value


def _activate(x: Array, activation: Activation | None) -> Array:
    return activation(x) if activation else x


class Dense(nnx.Module):
    """A matrix product over the last axis, plus a bias. `kernel` is [in, out]."""

    def __init__(self, width_in: int, width: int, *, rngs: nnx.Rngs):
        self.kernel = nnx.Param(nnx.initializers.lecun_normal()(rngs.params(), (width_in, width)))
        self.bias = nnx.Param(jnp.zeros(width))
        self.precision = "float32"

    def __call__(self, x: Float[Array, "... width_in"]) -> Float[Array, "... width"]:
        y = matmul(x, self.kernel[...], precision=self.precision)
        return y + self.bias[...].astype(y.dtype)


class Conv(nnx.Module):
    """The one convolution layer. `kernel` is HWIO; padding is symmetric, by default half the kernel."""

    def __init__(
        self,
        width_in: int,
        width: int,
        *,
        kernel: Pair,
        stride: int = 1,
        padding: Pair | None = None,
        groups: int = 1,
        bias: bool = False,
        rngs: nnx.Rngs,
    ):
        rows, columns = _pair(kernel)
        shape = (rows, columns, width_in // groups, width)
        self.kernel = nnx.Param(nnx.initializers.he_normal()(rngs.params(), shape))
        self.bias = nnx.Param(jnp.zeros(width)) if bias else None
        self.stride = stride
        self.padding = (rows // 2, columns // 2) if padding is None else _pair(padding)
        self.groups = groups
        self.precision = "float32"

    def __call__(self, x: FeatureMap) -> FeatureMap:
        return self.with_weights(x, self.kernel[...], None if self.bias is None else self.bias[...])

    def with_weights(self, x: FeatureMap, kernel: Array, bias: Array | None) -> FeatureMap:
        y = convolve(
            x, kernel, stride=self.stride, padding=self.padding, groups=self.groups, precision=self.precision
        )
        return y if bias is None else y + bias.astype(y.dtype)


class BatchNorm(nnx.Module):
    """Batch normalisation as PyTorch does it: momentum 0.1, and an unbiased running variance.

    `rows`, when set, is how many leading rows of the batch are real; the rest are padding and are ignored.
    """

    def __init__(self, width: int, *, epsilon: float = 1e-5):
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width))
        self.mean = nnx.BatchStat(jnp.zeros(width))
        self.var = nnx.BatchStat(jnp.ones(width))
        self.epsilon = epsilon
        self.use_running_average = True
        self.rows: int | None = None

    def __call__(self, x: FeatureMap, activation: Activation | None = None) -> FeatureMap:
        """An elementwise `activation` is cheaper to train through when given here than when applied afterwards."""
        if self.use_running_average:
            gain, offset = self.frozen()
            return _activate((x * gain + offset).astype(x.dtype), activation)
        y, mean, var = normalise(x, self.scale[...], self.bias[...], self.epsilon, self.rows, activation)
        count = (self.rows or x.shape[0]) * x.shape[1] * x.shape[2]
        self.mean[...] += 0.1 * (mean - self.mean[...])
        self.var[...] += 0.1 * (var * (count / max(count - 1, 1)) - self.var[...])
        return y

    def frozen(self) -> tuple[Array, Array]:
        """The gain and offset that the layer amounts to under its running statistics."""
        gain = self.scale[...] * jax.lax.rsqrt(self.var[...] + self.epsilon)
        return gain, self.bias[...] - self.mean[...] * gain


class ConvNorm(nnx.Module):
    """A convolution, BatchNorm and an activation."""

    def __init__(
        self,
        width_in: int,
        width: int,
        *,
        kernel: Pair,
        stride: int = 1,
        padding: Pair | None = None,
        groups: int = 1,
        activation: Activation | None = nnx.relu,
        epsilon: float = 1e-5,
        rngs: nnx.Rngs,
    ):
        self.conv = Conv(
            width_in, width, kernel=kernel, stride=stride, padding=padding, groups=groups, rngs=rngs
        )
        self.norm = BatchNorm(width, epsilon=epsilon)
        self.activation = activation

    def __call__(self, x: FeatureMap) -> FeatureMap:
        kernel = self.conv.kernel[...]
        # A frozen gain can multiply either the kernel or the output: it goes to the smaller.
        if self.norm.use_running_average and prod(kernel.shape[:3]) * self.conv.stride**2 < prod(x.shape[:3]):
            gain, offset = self.norm.frozen()
            return _activate(self.conv.with_weights(x, kernel * gain, offset), self.activation)
        return self.norm(self.conv(x), self.activation)
