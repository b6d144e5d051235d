"""The one path from a photo, in whatever form it comes, to upright sRGB pixels and a network's input."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageCms

from leafjax.errors import LeafjaxError

Photo = str | Path | bytes | Image.Image | np.ndarray

RESIZE_RULE = "stretch-bicubic-antialiased"
MAX_MEGAPIXELS = 120
# Content decides the format. Pillow's other readers, one of which runs Ghostscript, stay off.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF", "HEIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadablePhoto(LeafjaxError):
    """A photo that is missing, empty, cut short, too large or no photo at all."""

    def __init__(self, name: str, cause: str):
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"cannot read {self.name}: {self.cause}."


def decode(photo: Photo) -> UInt8[np.ndarray, "h w 3"]:
    """The photo at full size, as a viewer shows it: upright, in sRGB, with any transparency over white."""
    with opened(photo) as image:
        return np.array(as_seen(image))


def network_input(photo: Photo, size: int) -> UInt8[np.ndarray, "size size 3"]:
    """The decoded photo, stretched to a square."""
    with opened(photo) as image:
        return np.array(stretched(as_seen(image), size))


def stretched(seen: Image.Image, size: int) -> Image.Image:
    return seen.resize((size, size), Image.Resampling.BICUBIC)


@contextmanager
def opened(photo: Photo) -> Iterator[Image.Image]:
    """The photo with its header read. Whatever fails inside the block becomes an `UnreadablePhoto`."""
    if not isinstance(photo, Photo):
        photo = np.asarray(photo)  # a JAX array, say
    name = (
        str(photo)
        if isinstance(photo, str | Path)
        else "the array"
        if isinstance(photo, np.ndarray)
        else "the photo"
    )
    too_large = f"it is over the limit of {MAX_MEGAPIXELS} megapixels"
    try:
        with _open(photo) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                raise ValueError(too_large)
            yield image
    except Image.DecompressionBombError:
        raise UnreadablePhoto(name, too_large) from None
    except Image.UnidentifiedImageError:
        raise UnreadablePhoto(
            name, "it is damaged, or not a JPEG, PNG, WebP, TIFF, BMP or HEIC photo"
        ) from None
    except (MemoryError, UnreadablePhoto):
        raise
    except Exception as error:
        # Pillow's readers raise anything from SyntaxError to struct.error on a damaged file.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise UnreadablePhoto(name, " ".join(cause.split()).rstrip(".")) from error


@contextmanager
def _open(photo: Photo) -> Iterator[Image.Image]:
    if isinstance(photo, Image.Image):
        yield photo
    elif isinstance(photo, np.ndarray):
        yield _from_array(photo)
    else:
        with io.BytesIO(photo) if isinstance(photo, bytes) else Path(photo).expanduser().open("rb") as file:
            if not file.read(1):
                raise ValueError("the file is empty")
            yield Image.open(file, formats=_readers())


@cache
def _readers() -> list[str]:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False)
    Image.init()
    # Pillow warns from 89 megapixels, fewer than phones take. MAX_MEGAPIXELS is the guard here.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    return [name for name in _FORMATS if name in Image.OPEN]


def _from_array(array: np.ndarray) -> Image.Image:
    if array.ndim == 3 and array.shape[-1] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (3, 4))):
        raise ValueError(f"its shape is {array.shape}, not (height, width) with 1, 3 or 4 channels last")
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return (array >> 8).astype(np.uint8)  # as Pillow reads 16-bit colour
    if array.dtype.kind in "fiu":
        low, high = array.min(), array.max()
        if array.dtype.kind == "f" and low >= 0 and high <= 1:
            return np.rint(array * 255).astype(np.uint8)
        # A peak just over 1 is more likely an overshoot, or a standardised image, than a nearly black photo.
        if low >= 0 and 8 <= high <= 255:
            return np.rint(array).astype(np.uint8)
        raise ValueError(
            f"its {array.dtype} values run from {low:g} to {high:g}; give uint8, or floats from 0 to 1"
        )
    raise ValueError(f"its values are {array.dtype}; give uint8, or floats from 0 to 1")


def as_seen(image: Image.Image) -> Image.Image:
    """An `opened` photo, upright and in sRGB."""
    image.load()  # first, since Pillow turns a TIFF upright as it loads it
    turn = _UPRIGHT.get(exif_of(image).get(ExifTags.Base.Orientation, 1))
    profile = image.info.get("icc_profile")
    if image.mode == "F" or (image.mode == "I" and np.asarray(image).max() <= 255):
        image = _from_array(np.asarray(image))
    elif image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha, image = image.getchannel("A"), _in_srgb(image.convert("RGB"), profile)
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    else:
        image = _in_srgb(image if image.mode in ("RGB", "CMYK") else image.convert("RGB"), profile)
    return image if turn is None else image.transpose(turn)


def exif_of(image: Image.Image) -> Image.Exif:
    """The photo's EXIF tags. Damaged ones count as none, as they do in a viewer."""
    with suppress(Exception):
        return image.getexif()
    return Image.Exif()


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile and (transform := _to_srgb(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=8)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion from a profile such as an iPhone's Display P3, unless it is sRGB or does not fit."""
    with suppress(OSError, ImageCms.PyCMSError):
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if "sRGB" not in (source.profile.profile_description or ""):
            srgb = ImageCms.createProfile("sRGB")
            # Without its one-pixel cache a transform can be shared by threads.
            return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=ImageCms.Flags.NOCACHE)
    return None
