import io
import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from leafjax.data.decoding import UnreadablePhoto, decode, network_input
from leafjax.data.synthetic import draw_leaf

LEAF = draw_leaf(0, 0, 96)[0][:64]
GREY = LEAF[..., 1]


def saved(pixels, format, mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    (image.convert(mode) if mode else image).save(file, format, **options)
    return file.getvalue()


def distance(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(int) - other).mean()


@pytest.mark.parametrize(
    ("content", "tolerance"),
    [
        (saved(LEAF, "JPEG", quality=95), 3),
        (saved(LEAF, "JPEG", quality=95, progressive=True), 3),
        (saved(LEAF, "JPEG", "CMYK", quality=95), 3),
        (saved(LEAF, "JPEG", quality=95, exif=b"Exif\0\0nonsense", icc_profile=b"nonsense"), 3),
        (saved(LEAF, "PNG", "RGBA"), 0),
        (cv2.imencode(".png", LEAF[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), 0),
        (cv2.imencode(".tiff", LEAF[..., ::-1].astype(np.uint16) * 257)[1].tobytes(), 0),
        (saved(LEAF, "WEBP", lossless=True), 0),
        (saved(LEAF, "TIFF"), 0),
        (saved(LEAF, "BMP"), 0),
    ],
    ids="jpeg progressive cmyk bad-tags alpha png16 tiff16 webp tiff bmp".split(),  # noqa: SIM905
)
def test_formats_give_the_same_picture_under_any_extension(tmp_path, content, tolerance):
    (tmp_path / "leaf.GIF").write_bytes(content)
    assert distance(decode(tmp_path / "leaf.GIF"), LEAF) <= tolerance


def test_a_palette_is_looked_up():
    image, file = Image.fromarray(LEAF).quantize(), io.BytesIO()
    image.save(file, "PNG")
    assert distance(decode(file.getvalue()), LEAF) < 2


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_as_opencv_applies_it(format, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = cv2.imdecode(
        np.frombuffer(saved(LEAF, "JPEG", exif=exif, quality=95), np.uint8), cv2.IMREAD_COLOR
    )
    options = {} if format == "TIFF" else {"quality": 90}
    assert distance(decode(saved(LEAF, format, exif=exif.tobytes(), **options)), upright[..., ::-1]) < 4


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
@pytest.mark.parametrize("pixels", [GREY, GREY.astype(np.uint16) * 257], ids=["8", "16"])
def test_grey_reads_as_grey(format, pixels):
    np.testing.assert_array_equal(decode(saved(pixels, format)), np.dstack([GREY] * 3))


def test_what_is_transparent_is_white():
    alpha = np.full_like(GREY, 255)
    alpha[:10] = 0
    decoded = decode(saved(np.dstack([LEAF, alpha]), "PNG"))
    assert (decoded[:10] == 255).all()
    np.testing.assert_array_equal(decoded[10:], LEAF[10:])


def test_an_embedded_profile_is_converted_to_srgb():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sGRB".encode("utf-16-be"))
    assert distance(decode(saved(LEAF[..., [1, 0, 2]], "PNG", icc_profile=swapped)), LEAF) < 1


@pytest.mark.parametrize(
    "given_as",
    [
        LEAF,
        LEAF.astype(np.uint16) * 257,
        LEAF / 255,
        LEAF.astype(np.float32),
        LEAF.tolist(),
        Image.fromarray(LEAF),
    ],
    ids=["uint8", "uint16", "unit", "float", "list", "pil"],
)
def test_arrays_and_images_give_the_same_input_as_the_file(given_as):
    np.testing.assert_array_equal(network_input(given_as, 32), network_input(saved(LEAF, "PNG"), 32))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (LEAF / 64 - 2, "values run"),
        (LEAF * np.nan, "nan"),
        (LEAF.transpose(2, 0, 1), "shape"),
        (LEAF[:0], "shape"),
    ],
)
def test_an_ambiguous_array_is_refused(array, cause):
    with pytest.raises(UnreadablePhoto, match=cause):
        decode(array)


def test_shrinking_is_antialiased():
    stripes = np.tile(np.array([0, 255], np.uint8), (301, 151))
    assert np.abs(network_input(stripes, 32)[:, 2:-2].astype(int) - 128).max() < 4


def test_48_megapixels_give_the_same_input():
    large = cv2.imencode(".jpg", cv2.resize(LEAF[..., ::-1], (8000, 6000)))[1].tobytes()
    assert distance(network_input(large, 32), network_input(LEAF, 32)) < 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_photo_past_the_limit_is_refused_by_its_header(side):
    content = bytearray(saved(LEAF, "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(UnreadablePhoto, match="limit of 120 megapixels"):
        decode(bytes(content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "not a JPEG"),
        (saved(LEAF, "JPEG")[:900], "truncated"),
        (None, "No such file"),
    ],
    ids=["empty", "text", "truncated", "missing"],
)
def test_an_unreadable_file_is_named_with_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "leaf.jpg").write_bytes(content)
    with pytest.raises(UnreadablePhoto, match=rf"leaf\.jpg: .*{cause}"):
        decode(tmp_path / "leaf.jpg")


@pytest.mark.filterwarnings("ignore")
@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "BMP"]), st.floats(0, 0.95))
def test_a_photo_cut_short_is_never_taken_for_a_whole_one(format, kept):
    content = saved(LEAF, format)
    with pytest.raises(UnreadablePhoto):
        decode(content[: int(kept * len(content))])


def test_the_decoder_imports_nothing_heavy():
    code = "import sys, leafjax.data.decoding, leafjax.data.folders; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"jax", "sklearn", "cv2"} & set(modules)
