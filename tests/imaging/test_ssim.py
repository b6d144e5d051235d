import numpy as np
import pytest
from skimage.metrics import structural_similarity

from leafjax.data.synthetic import draw_leaf
from leafjax.imaging.canvas import on_canvas
from leafjax.imaging.ssim import whole_image_ssim, windowed_ssim


def equation_13(x, y):
    (variance_x, covariance), (_, variance_y) = np.cov(x.ravel(), y.ravel())
    c1, c2 = 2.55**2, 7.65**2
    brightness = (2 * x.mean() * y.mean() + c1) / (x.mean() ** 2 + y.mean() ** 2 + c1)
    return brightness * (2 * covariance + c2) / (variance_x + variance_y + c2)


@pytest.mark.parametrize(
    ("ssim", "reference"),
    [
        (whole_image_ssim, equation_13),
        (windowed_ssim, lambda x, y: structural_similarity(x, y, channel_axis=2)),
    ],
)
def test_ssim_matches_its_reference_with_and_without_padding(ssim, reference):
    photo, mask = (array[:, :70] for array in draw_leaf(0, 0, 96))
    white = np.full_like(photo, 255)
    for x, y in ((photo, photo * mask[..., None]), (photo, photo), (white, white - 1), (white, 255 - photo)):
        assert ssim(x, y) == pytest.approx(reference(x, y), abs=1e-5)
        assert ssim(on_canvas(x), on_canvas(y), mask.shape) == pytest.approx(reference(x, y), abs=1e-5)
