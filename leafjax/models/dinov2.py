"""DINOv2-small (Oquab et al. 2024): a vision transformer on patches of 14 pixels.

Between stages the tokens travel as a feature map, as in any other network: each position holds the class
token and then its own patch token. Averaging that map gives what DINOv2's own linear classifier reads.
"""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from leafjax.models.compiling import reshaped, stored
from leafjax.models.conversion import Layout
from leafjax.models.layers import Conv, Dense, FeatureMap
from leafjax.models.network import Head, Network

Tokens = Float[Array, "batch tokens width"]

_WIDTH, _HEADS, _PATCH = 384, 6, 14
_GRID = 37  # patches a side in the published position embedding


def _layer_norm(rngs: nnx.Rngs) -> nnx.LayerNorm:
    return nnx.LayerNorm(_WIDTH, epsilon=1e-6, use_fast_variance=False, rngs=rngs)


def _gelu(x: Array) -> Array:
    """The exact GELU. JAX's own goes through erfc, which is several times slower on the CPU."""
    return 0.5 * x * (1 + jax.lax.erf(x * 0.5**0.5))


def _as_map(tokens: Tokens, rows: int, columns: int) -> FeatureMap:
    patches = tokens[:, 1:].reshape(tokens.shape[0], rows, columns, _WIDTH)
    return jnp.concatenate([jnp.broadcast_to(tokens[:, :1, None], patches.shape), patches], axis=-1)


def _as_tokens(x: FeatureMap) -> Tokens:
    batch, rows, columns, _ = x.shape
    return jnp.concatenate(
        [x[:, 0, :1, :_WIDTH], x[..., _WIDTH:].reshape(batch, rows * columns, _WIDTH)], axis=1
    )


def _bicubic(size: int) -> Float[np.ndarray, "size grid"]:
    """PyTorch's bicubic resizing along one axis. `jax.image.resize` has another cubic, and other edges."""
    centres = (np.arange(size)[:, None] + 0.5) * _GRID / size - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(taps - centres)
    weights = np.where(d <= 1, (1.25 * d - 2.25) * d**2 + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return np.einsum("st,stg->sg", weights, np.eye(_GRID)[taps.clip(0, _GRID - 1)]).astype(np.float32)


class Embedding(nnx.Module):
    """Patches and the class token, with their positions. Pixels beyond the last whole patch are dropped."""

    def __init__(self, *, rngs: nnx.Rngs):
        self.patches = Conv(3, _WIDTH, kernel=_PATCH, stride=_PATCH, padding=0, bias=True, rngs=rngs)
        self.class_token = nnx.Param(jnp.zeros((1, 1, _WIDTH)))
        self.positions = nnx.Param(jnp.zeros((1, 1 + _GRID**2, _WIDTH)))

    def __call__(self, x: FeatureMap) -> FeatureMap:
        patches = self.patches(x)
        _, rows, columns, _ = patches.shape
        grid = self.positions[0, 1:].reshape(_GRID, _GRID, _WIDTH)
        patches += jnp.einsum("hwc,ih,jw->ijc", grid, _bicubic(rows), _bicubic(columns), precision="highest")
        class_token = self.class_token[0, 0] + self.positions[0, 0]
        return jnp.concatenate([jnp.broadcast_to(class_token, patches.shape), patches], axis=-1)


class Block(nnx.Module):
    """Attention and a two-layer perceptron, each scaled and added to the tokens, which stay float32."""

    def __init__(self, *, rngs: nnx.Rngs):
        self.norm1, self.norm2 = _layer_norm(rngs), _layer_norm(rngs)
        self.qkv = Dense(_WIDTH, 3 * _WIDTH, rngs=rngs)
        self.mix = Dense(_WIDTH, _WIDTH, rngs=rngs)
        self.fc1 = Dense(_WIDTH, 4 * _WIDTH, rngs=rngs)
        self.fc2 = Dense(4 * _WIDTH, _WIDTH, rngs=rngs)
        self.gain1 = nnx.Param(jnp.ones(_WIDTH))
        self.gain2 = nnx.Param(jnp.ones(_WIDTH))

    def attend(self, x: Tokens) -> Tokens:
        qkv = reshaped(self.qkv(x), *x.shape[:2], 3, _HEADS, _WIDTH // _HEADS)
        query, key, value = (stored(part.swapaxes(1, 2)) for part in jnp.unstack(qkv, axis=2))
        scores = jnp.einsum("bhqc,bhkc->bhqk", query * (_WIDTH // _HEADS) ** -0.5, key, precision="highest")
        weights = stored(jax.nn.softmax(stored(scores).astype(jnp.float32)).astype(value.dtype))
        heads = stored(jnp.matmul(weights, value, precision="highest"))
        return self.mix(reshaped(heads.swapaxes(1, 2), *x.shape))

    def __call__(self, x: Tokens) -> Tokens:
        x = stored(x + self.gain1[...] * self.attend(self.norm1(x)))
        return stored(x + self.gain2[...] * self.fc2(_gelu(self.fc1(self.norm2(x)))))


class Stage(nnx.Sequential):
    """Layers that work on tokens, between two feature maps."""

    def __call__(self, x: FeatureMap) -> FeatureMap:  # type: ignore[override]
        return _as_map(super().__call__(_as_tokens(x)), *x.shape[1:3])


def dinov2_small(num_classes: int, *, rngs: nnx.Rngs) -> Network:
    def blocks() -> list[Block]:
        return [Block(rngs=rngs) for _ in range(3)]

    stages = {
        "stem": Embedding(rngs=rngs),
        "stage1": Stage(*blocks()),
        "stage2": Stage(*blocks()),
        "stage3": Stage(*blocks()),
        "stage4": Stage(*blocks(), _layer_norm(rngs)),
    }
    network = Network(stages, Head(2 * _WIDTH, num_classes, rngs=rngs))
    network.attends = True
    return network


_SHARED = {
    "stage4.3": "norm",
    **{f"stage{n // 3 + 1}.{n % 3}": f"blocks.{n}" for n in range(12)},
    "fc": "mlp.fc",
    "head.classifier": "classifier",
}
_TIMM = _SHARED | {
    "stem.patches": "patch_embed.proj",
    "stem.class_token": "cls_token",
    "stem.positions": "pos_embed",
    "qkv": "attn.qkv",
    "mix": "attn.proj",
    r"gain(\d)": r"ls\1.gamma",
}
_TRANSFORMERS = _SHARED | {
    "stem.patches": "embeddings.patch_embeddings.projection",
    "stem.class_token": "embeddings.cls_token",
    "stem.positions": "embeddings.position_embeddings",
    "blocks": "encoder.layer",
    "^norm": "layernorm",
    r"gain(\d)": r"layer_scale\1.lambda1",
}
# transformers publishes attention under one set of names, and holds it under another.
_ATTENTION = (
    {"qkv": "attention.attention.{query,key,value}", "mix": "attention.output.dense"},
    {"qkv": "attention.{q,k,v}_proj", "mix": "attention.o_proj"},
)
_WITH_CLASSIFIER = {"^(?!classifier)": "dinov2."}
LAYOUTS = (
    *(
        Layout(_TRANSFORMERS | attention | outer, unused=".*mask_token")
        for attention in _ATTENTION
        for outer in ({}, _WITH_CLASSIFIER)
    ),
    Layout(_TIMM, unused=r"mask_token|head\."),
)
