"""Imitations of field photos, made of laboratory ones: leaves cut out and strewn over a made-up background."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Bool, Float, Int, Key, Shaped

from leafjax.imaging.augmentation import Augmentation, Photo, recolour
from leafjax.imaging.backgrounds import background

Sprite = Float[Array, "side side 4"]  # colour times opacity, then opacity
Points = Float[Array, "2 height width"]


class Leaves(NamedTuple):
    """A batch of photos, with what it takes to put several in one scene."""

    images: Shaped[Array, "batch side side 3"]
    masks: Bool[Array, "batch side side"]  # all true where no leaf could be cut out
    labels: Int[Array, " batch"]
    healthy: Bool[Array, " batch"]


def blurred(picture: Float[Array, "side side c"], sigma: Array | float) -> Float[Array, "side side c"]:
    """A Gaussian blur, as two matrix products so that `sigma` may differ from photo to photo."""
    distance = jnp.arange(len(picture))[:, None] - jnp.arange(len(picture))
    taps = jnp.maximum(jnp.exp(-0.5 * (distance / jnp.maximum(sigma, 0.1)) ** 2) - 1e-4, 0)
    taps /= taps.sum(1, keepdims=True)
    return jnp.einsum("yi,cij,xj->yxc", taps, picture.transpose(2, 0, 1), taps)


def _sprite(image: Photo, mask: Bool[Array, "side side"]) -> Sprite:
    opacity = mask[..., None].astype(jnp.float32)
    return jnp.concatenate([image * opacity, opacity], axis=-1)


def _tinted(sprite: Sprite, draws: Float[Array, "3"], strength: Array) -> Sprite:
    """Move the colour of the leaf's green tissue towards a green of the outdoors. Its lesions keep their contrast."""
    colour, opacity = sprite[..., :3], sprite[..., 3:]
    greenness = opacity * jnp.exp((colour[..., 1:2] - colour[..., :1]) / 20)
    own = (jnp.sum(colour * greenness, (0, 1)) + 1) / (greenness.sum() + 1e-2)
    wanted = (90 + 100 * draws[0]) * jnp.array([0.55 + 0.35 * draws[1], 1, 0.3 + 0.55 * draws[2]])
    gain = jnp.clip(wanted / own, 0.4, 2.5) ** strength
    return jnp.concatenate([jnp.minimum(colour * gain, 255 * opacity), opacity], axis=-1)


def _sampled(sprite: Sprite, points: Points, pixels: Array) -> Sprite:
    """The sprite at `points`, which run from -0.5 to 0.5 across it, when it is to be drawn `pixels` wide."""
    side = len(sprite)
    sprite = blurred(sprite, 0.4 * jnp.sqrt(jnp.maximum((side / pixels) ** 2 - 1, 0)))
    sample = partial(map_coordinates, coordinates=list(points * side + (side - 1) / 2), order=1)
    return jax.vmap(sample, 2, 2)(sprite)


def _turned(points: Points, turns: Array, stretch: Array | float = 1.0) -> Points:
    cos, sin = jnp.cos(2 * jnp.pi * turns), jnp.sin(2 * jnp.pi * turns)
    return jnp.stack([cos * points[0] - sin * points[1], (sin * points[0] + cos * points[1]) * stretch])


def _over(layer: Sprite, scene: Photo) -> Photo:
    return layer[..., :3] + (1 - layer[..., 3:]) * scene


def _strewn(sprite: Sprite, key: Key[Array, ""], grid: Points, pixels: Array, density: Array) -> Sprite:
    """Copies of a leaf, one in each of a share of the cells of a slanted lattice, each at its own angle."""
    lattice_key, cell_key = jax.random.split(key)
    turns, *offset = jax.random.uniform(lattice_key, (3,))
    points = _turned(grid, turns) / pixels + jnp.array(offset)[:, None, None]
    cells = jnp.floor(points).astype(int)
    angle, presence, light, narrowness = jax.random.uniform(cell_key, (4, 8, 8))[
        :, cells[0] % 8, cells[1] % 8
    ]
    layer = _sampled(sprite, _turned(points - cells - 0.5, angle, 1 + 0.7 * narrowness**2), pixels)
    layer = layer.at[..., :3].multiply((0.65 + 0.6 * light)[..., None])
    return layer * (presence < density)[..., None]


def _companion(leaves: Leaves, own: Array, key: Key[Array, ""]) -> Sprite:
    """A leaf that may share a scene with photo `own` without changing its class, at half size."""
    cut_out = ~leaves.masks.all((1, 2))
    fits = cut_out & ((leaves.labels == own) | leaves.healthy)
    chosen = jnp.argmax(jax.random.uniform(key, fits.shape, minval=1, maxval=2) * fits)
    sprite = _sprite(leaves.images[chosen], leaves.masks[chosen]) * fits[chosen]
    return jax.image.resize(sprite, (len(sprite) // 2, len(sprite) // 2, 4), "linear")


def _photographed(scene: Photo, key: Key[Array, ""], settings: Augmentation) -> Photo:
    """Other light and another camera: uneven shade, white balance, tone, and blur or sharpening."""
    shade_key, colour_key, draw_key = jax.random.split(key, 3)
    *balance, gamma, focus = jax.random.uniform(draw_key, (5,), minval=-1)
    shade = jax.image.resize(jax.random.normal(shade_key, (4, 4, 1)), (*scene.shape[:2], 1), "cubic")
    scene = jnp.clip(scene * jnp.exp(settings.colour * (0.3 * shade + 0.4 * jnp.array(balance))), 0, 255)
    scene = recolour(
        255 * (scene / 255) ** jnp.exp(0.6 * settings.colour * gamma), colour_key, settings.colour
    )
    soft = blurred(scene, settings.blur * jnp.abs(focus))
    return jnp.clip(jnp.where(focus < 0, soft, 2 * scene - soft), 0, 255)


def _scene(leaves: Leaves, settings: Augmentation, size: int, photo: Leaves, key: Key[Array, ""]) -> Photo:
    draw_key, ground_key, camera_key, layers_key, tint_key = jax.random.split(key, 5)
    uncut, zoom, turns, mirror, narrowness, crowd, camera, *shift = jax.random.uniform(draw_key, (9,))
    side = round(settings.crop * size)
    grid = jnp.mgrid[:side, :side] - (side - 1) / 2
    low, high = settings.scale
    pixels = size * low * (high / low) ** zoom
    whole = (uncut >= settings.pasted) | photo.masks.all()

    # The smaller the leaves, the more of them it takes to fill a photo.
    density = 1.3 * crowd - 0.3 + 0.5 * jnp.maximum(1 - pixels / side, 0)
    *tint, greening = jax.random.uniform(tint_key, (4,))
    tinted = partial(
        _tinted, draws=jnp.array(tint), strength=settings.tint * jnp.minimum(2 * greening, 1) * ~whole
    )

    def add_layer(scene: Photo, keys: Key[Array, "2"]) -> tuple[Photo, None]:
        sprite = tinted(_companion(leaves, photo.labels, keys[0]))
        return _over(_strewn(sprite, keys[1], grid, pixels, density), scene), None

    scene, _ = jax.lax.scan(
        add_layer, background(ground_key, side), jax.random.split(layers_key, (settings.layers, 2))
    )

    # A photo that keeps its background covers the scene, and is turned by quarters only.
    pixels = jnp.where(whole, side + (size - side) * zoom, pixels)
    room = jnp.abs(pixels - side) + jnp.where(whole, 0, 0.2 * side)
    points = (grid - room * (jnp.array(shift)[:, None, None] - 0.5)) / pixels
    stretch = jnp.where(mirror < 0.5, -1, 1) * jnp.where(whole, 1, 1 + 0.5 * narrowness**2)
    points = _turned(points, jnp.where(whole, jnp.floor(4 * turns) / 4, turns), stretch)
    scene = _over(_sampled(tinted(_sprite(photo.images, photo.masks | whole)), points, pixels), scene)
    return jnp.where(whole & (camera < 0.5), scene, _photographed(scene, camera_key, settings))


@partial(jax.jit, static_argnames=("settings", "size", "rows"))
def scenes(
    leaves: Leaves, keys: Key[Array, " batch"], settings: Augmentation, size: int, rows: int
) -> Float[Array, "batch side side 3"]:
    """A scene for each photo, `settings.crop` of `size` wide, from 0 to 255. Only the first `rows` are real."""
    companions = Leaves(*(column[:rows] for column in leaves))
    return jax.vmap(partial(_scene, companions, settings, size))(leaves, keys)
