"""What happens to a photo between the decoder and the network. It is saved with the model."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Shaped, UInt8

from leafjax.data.decoding import RESIZE_RULE
from leafjax.imaging.augmentation import warp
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
    crops: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Preprocessing":
        thresholds = Thresholds(**{name: tuple(pair) for name, pair in record["thresholds"].items()})
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in record.items()}
        return cls(**fields)._replace(thresholds=thresholds)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"thresholds": self.thresholds._asdict()}

    def masks(self, images: Images) -> Bool[Array, "batch size size"]:
        return leaf_mask(images, self.segmentation, self.thresholds)

    def masked(self, images: Images) -> Images:
        return images if self.segmentation == "none" else apply_mask(images, self.masks(images))

    def views(self, images: Shaped[Array, "batch size size 3"]) -> Float[Array, "batch views size size 3"]:
        """Each photo whole, then its middle at each share of the side in `crops`, enlarged again."""
        enlarged = (
            jax.vmap(partial(warp, zoom=jnp.full(2, 1 / share), shift=jnp.zeros(2), size=images.shape[1]))(
                images
            )
            for share in self.crops
        )
        return jnp.stack([images.astype(jnp.float32), *enlarged], axis=1)

    def normalised(self, images: Shaped[Array, "... 3"]) -> Float[Array, "... 3"]:
        """From pixels of 0 to 255 to what the network's weights expect."""
        return (images.astype(jnp.float32) / 255 - jnp.array(self.mean)) / jnp.array(self.std)
