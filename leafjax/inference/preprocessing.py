"""What happens to a photo between the decoder and the network. It is saved with the model."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped, UInt8

from leafjax.data.decoding import RESIZE_RULE
from leafjax.imaging.masks import MASK_VERSION, Thresholds, apply_mask, leaf_mask

Images = UInt8[Array, "batch size size 3"]


class Preprocessing(NamedTuple):
    image_size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    segmentation: str = "none"
    thresholds: Thresholds = Thresholds()
    resize_rule: str = RESIZE_RULE
    mask_version: int = MASK_VERSION

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Preprocessing":
        thresholds = Thresholds(**{name: tuple(pair) for name, pair in record["thresholds"].items()})
        return cls(**record)._replace(
            mean=tuple(record["mean"]), std=tuple(record["std"]), thresholds=thresholds
        )

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"thresholds": self.thresholds._asdict()}

    def masks(self, images: Images) -> Bool[Array, "batch size size"]:
        return leaf_mask(images, self.segmentation, self.thresholds)

    def masked(self, images: Images) -> Images:
        return images if self.segmentation == "none" else apply_mask(images, self.masks(images))

    def normalised(self, images: Shaped[Array, "... 3"]) -> Float[Array, "... 3"]:
        """From pixels of 0 to 255 to what the network's weights expect."""
        return (images.astype(jnp.float32) / 255 - jnp.array(self.mean)) / jnp.array(self.std)
